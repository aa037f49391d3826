"""The demo's scenes about an operator's commands. These run in real time, on an account of their own."""

import asyncio
import shlex
import sys
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import tomlkit

from deployments.demo.stage import Prices, Stage
from deployments.output import terminal
from deployments.output.progress import TerminalProgress
from sellerflow.core.clock import Clock
from sellerflow.sandbox import Sandbox
from sellerflow.settings import parse_settings

_ACCOUNT = "outlet"
_STORES = ("DE", "FR")
_SKUS = 10


async def bad_price_file(stage: Stage) -> bool:
    with Sandbox(accounts={_ACCOUNT: _STORES}) as amazon:
        amazon.sp_api.catalogue.size = _SKUS
        values = {"home": str(stage.settings.home), **amazon.settings(ads=False, sp_api=True)}
        Path("sellerflow.toml").write_text(tomlkit.dumps(values), encoding="utf-8")
        outlet = replace(stage, amazon=amazon, clock=Clock(), settings=parse_settings(values))
        before = outlet.live_prices(_ACCOUNT)
        stage.announce("A price file has every price 45% too low")
        if not await _held(outlet, before):
            return False
        stage.announce("Somebody releases it by mistake, then pauses the sender and undoes the prices")
        return await _paused_and_undone(outlet, before)


async def _held(stage: Stage, before: Prices) -> bool:
    rows = (f"{sku},{code},{price * Decimal('0.55'):.2f}\n" for (sku, code), price in before.items())
    Path("prices.csv").write_text("sku,marketplace,price\n" + "".join(rows), encoding="utf-8")
    if not (await _command("enqueue", "price", "prices.csv", "--account", _ACCOUNT) and await _send(stage)):
        return False
    if stage.live_prices(_ACCOUNT) != before:
        return False
    terminal.show("No live price changed.", "green")
    return True


async def _paused_and_undone(stage: Stage, before: Prices) -> bool:
    if not await _command("release"):
        return False

    async def pause_once_prices_go() -> bool:
        while not stage.amazon.count("patch_listing"):
            await asyncio.sleep(0.02)
        return await _command("pause")

    pausing = asyncio.create_task(pause_once_prices_go())
    if not (await _send(stage) and stage.amazon.count("patch_listing") and await pausing):
        return False
    wrong = sum(price != before[key] for key, price in stage.live_prices(_ACCOUNT).items())
    terminal.show(f"{wrong} of the {len(before)} wrong prices are live.", "yellow")
    if not (await _command("undo", "price", "--account", _ACCOUNT, "--yes") and await _command("resume")):
        return False
    if not await _send(stage) or stage.live_prices(_ACCOUNT) != before:
        return False
    terminal.show("Every price is back where it was.", "green")
    return True


async def _send(stage: Stage) -> bool:
    terminal.show("A sender runs:", "dim")
    return await stage.run("flows.feeds.feeds", TerminalProgress())


async def _command(*arguments: str) -> bool:
    """Run `sellerflow feeds ...` as a process of its own, and say whether it succeeded."""
    terminal.show(f"$ sellerflow feeds {shlex.join(arguments)}", "cyan")
    program = (sys.executable, "-c", "from deployments.cli import main; main()")
    process = await asyncio.create_subprocess_exec(
        *program, "feeds", *arguments, stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    terminal.show(output.decode(errors="replace").rstrip())
    return not process.returncode

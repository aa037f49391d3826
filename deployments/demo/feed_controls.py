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


async def bad_price_file(demo: Stage) -> bool:
    with Sandbox(accounts={_ACCOUNT: _STORES}) as amazon:
        amazon.sp_api.catalogue.size = _SKUS
        values = {"home": str(demo.settings.home), **amazon.settings(ads=False, sp_api=True)}
        Path("sellerflow.toml").write_text(tomlkit.dumps(values), encoding="utf-8")
        outlet = replace(demo, amazon=amazon, clock=Clock(), settings=parse_settings(values))
        before = outlet.live_prices(_ACCOUNT)
        demo.announce("A price file has every price 45% too low")
        if not await _bad_prices_are_held(outlet, before):
            return False
        demo.announce("Somebody releases it by mistake, then pauses the sender and undoes the prices")
        return await _release_pause_and_undo(outlet, before)


async def _bad_prices_are_held(demo: Stage, before: Prices) -> bool:
    rows = (f"{sku},{code},{price * Decimal('0.55'):.2f}\n" for (sku, code), price in before.items())
    Path("prices.csv").write_text("sku,marketplace,price\n" + "".join(rows), encoding="utf-8")
    if not (
        await _run_feeds_command("enqueue", "price", "prices.csv", "--account", _ACCOUNT)
        and await _send(demo)
    ):
        return False
    if demo.live_prices(_ACCOUNT) != before:
        return False
    terminal.show("No live price changed.", "green")
    return True


async def _release_pause_and_undo(demo: Stage, before: Prices) -> bool:
    if not await _run_feeds_command("release"):
        return False

    async def pause_after_first_patch() -> bool:
        while not demo.amazon.count("patch_listing"):
            await asyncio.sleep(0.02)
        return await _run_feeds_command("pause")

    pausing = asyncio.create_task(pause_after_first_patch())
    if not (await _send(demo) and demo.amazon.count("patch_listing") and await pausing):
        return False
    wrong = sum(price != before[key] for key, price in demo.live_prices(_ACCOUNT).items())
    terminal.show(f"{wrong} of the {len(before)} wrong prices are live.", "yellow")
    if not (
        await _run_feeds_command("undo", "price", "--account", _ACCOUNT, "--yes")
        and await _run_feeds_command("resume")
    ):
        return False
    if not await _send(demo) or demo.live_prices(_ACCOUNT) != before:
        return False
    terminal.show("Every price is back where it was.", "green")
    return True


async def _send(demo: Stage) -> bool:
    terminal.show("A sender runs:", "dim")
    return await demo.run("flows.feeds.feeds", TerminalProgress())


async def _run_feeds_command(*arguments: str) -> bool:
    """Run `sellerflow feeds ...` as a process of its own, and say whether it succeeded."""
    terminal.show(f"$ sellerflow feeds {shlex.join(arguments)}", "cyan")
    program = (sys.executable, "-c", "from deployments.cli import main; main()")
    process = await asyncio.create_subprocess_exec(
        *program, "feeds", *arguments, stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    terminal.show(output.decode(errors="replace").rstrip())
    return not process.returncode

"""The demo's steps about an operator's commands. These run in real time, on an account of their own."""

import asyncio
import shlex
import sys
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import tomlkit

from deployments.demo.stage import Prices, Stage, expect
from deployments.output import terminal
from sellerflow.core.clock import Clock
from sellerflow.sandbox import Sandbox
from sellerflow.settings import parse_settings

_ACCOUNT = "outlet"
_STORES = ("DE", "FR")
_SKUS = 10


async def bad_price_file(demo: Stage) -> None:
    with Sandbox(accounts={_ACCOUNT: _STORES}) as amazon:
        amazon.sp_api.catalogue.size = _SKUS
        values = {"home": str(demo.settings.home), **amazon.settings(ads=False, sp_api=True)}
        Path("sellerflow.toml").write_text(tomlkit.dumps(values), encoding="utf-8")
        outlet = replace(demo, amazon=amazon, clock=Clock(), settings=parse_settings(values))
        before = outlet.live_prices(_ACCOUNT)
        demo.announce("A price file has every price 45% too low")
        await _enqueue_bad_prices(outlet, before)
        demo.announce("Somebody releases it by mistake, then pauses the sender and undoes the prices")
        await _release_pause_and_undo(outlet, before)


async def _enqueue_bad_prices(demo: Stage, before: Prices) -> None:
    rows = (f"{sku},{code},{price * Decimal('0.55'):.2f}\n" for (sku, code), price in before.items())
    Path("prices.csv").write_text("sku,marketplace,price\n" + "".join(rows), encoding="utf-8")
    await _run_feeds_command("enqueue", "price", "prices.csv", "--account", _ACCOUNT)
    await _send(demo)
    expect(demo.live_prices(_ACCOUNT) == before)
    terminal.show("No live price changed.", "green")


async def _release_pause_and_undo(demo: Stage, before: Prices) -> None:
    await _run_feeds_command("release")

    async def pause_after_first_patch() -> None:
        while not demo.amazon.count("patch_listing"):
            await asyncio.sleep(0.02)
        await _run_feeds_command("pause")

    pausing = asyncio.create_task(pause_after_first_patch())
    await _send(demo)
    expect(demo.amazon.count("patch_listing"))
    await pausing
    wrong = sum(price != before[key] for key, price in demo.live_prices(_ACCOUNT).items())
    terminal.show(f"{wrong} of the {len(before)} wrong prices are live.", "yellow")
    await _run_feeds_command("undo", "price", "--account", _ACCOUNT, "--yes")
    await _run_feeds_command("resume")
    await _send(demo)
    expect(demo.live_prices(_ACCOUNT) == before)
    terminal.show("Every price is back where it was.", "green")


async def _send(demo: Stage) -> None:
    terminal.show("A sender runs:", "dim")
    await demo.run("flows.feeds.feeds")


async def _run_feeds_command(*arguments: str) -> None:
    """Run `sellerflow feeds ...` as a process of its own. It must succeed."""
    terminal.show(f"$ sellerflow feeds {shlex.join(arguments)}", "cyan")
    program = (sys.executable, "-c", "from deployments.cli import main; main()")
    process = await asyncio.create_subprocess_exec(
        *program, "feeds", *arguments, stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    terminal.show(output.decode(errors="replace").rstrip())
    expect(process.returncode == 0)

"""The demo's steps about feeds."""

import asyncio
import shlex
import sys
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import tomlkit

from deployments.demo.scratch import Demo, Prices, expect
from deployments.output import terminal
from sellerflow.core.clock import Clock
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from sellerflow.sandbox import Sandbox
from sellerflow.settings import parse_settings

_ACCOUNT = "eu"
_SKUS = 120
_OUTLET = "outlet"
_OUTLET_STORES = ("DE", "FR")
_OUTLET_SKUS = 10


async def shared_quota(demo: Demo) -> None:
    demo.announce("New prices for nine marketplaces, which share a quota of five feeds in five minutes")
    demo.amazon.sp_api.catalogue.size = _SKUS
    wanted = {key: price + 1 for key, price in demo.live_prices(_ACCOUNT).items()}
    rows = ({"sku": sku, "marketplace": code, "price": price} for (sku, code), price in wanted.items())
    async with demo.runtime() as runtime:
        recorded = await record(runtime, _ACCOUNT, "price", read_input(runtime, _ACCOUNT, "price", rows))
    terminal.show(str(recorded))
    await demo.run("flows.feeds.feeds", account=_ACCOUNT)
    feeds = demo.amazon.sp_api.feeds.all(_ACCOUNT)
    waits = (f"{feed.marketplace} {_minutes(feed.created_at - feeds[0].created_at)}" for feed in feeds)
    terminal.show(f"Submitted at: {'  '.join(waits)}")
    expect(demo.live_prices(_ACCOUNT) == wanted and not demo.amazon.count("create_feed", 429))
    terminal.show("All nine marketplaces show the new prices, and Amazon refused no feed.", "green")


def _minutes(wait: timedelta) -> str:
    return "{}:{:02}".format(*divmod(round(wait.total_seconds()), 60))


async def bad_price_file(demo: Demo) -> None:
    """The commands use the real clock, so this step runs in real time, on an account of its own."""
    with Sandbox(accounts={_OUTLET: _OUTLET_STORES}) as amazon:
        amazon.sp_api.catalogue.size = _OUTLET_SKUS
        values = {"home": str(demo.settings.home), **amazon.settings(ads=False, sp_api=True)}
        Path("sellerflow.toml").write_text(tomlkit.dumps(values), encoding="utf-8")
        outlet = replace(demo, amazon=amazon, clock=Clock(), settings=parse_settings(values))
        before = outlet.live_prices(_OUTLET)
        demo.announce("A price file has every price 45% too low")
        await _enqueue_bad_prices(outlet, before)
        demo.announce("Somebody releases it by mistake, then pauses the sender and undoes the prices")
        await _release_pause_and_undo(outlet, before)


async def _enqueue_bad_prices(demo: Demo, before: Prices) -> None:
    rows = (f"{sku},{code},{price * Decimal('0.55'):.2f}\n" for (sku, code), price in before.items())
    Path("prices.csv").write_text("sku,marketplace,price\n" + "".join(rows), encoding="utf-8")
    await _run_feeds_command("enqueue", "price", "prices.csv", "--account", _OUTLET)
    await _send(demo)
    expect(demo.live_prices(_OUTLET) == before)
    terminal.show("No live price changed.", "green")


async def _release_pause_and_undo(demo: Demo, before: Prices) -> None:
    await _run_feeds_command("release")

    async def pause_after_first_patch() -> None:
        while not demo.amazon.count("patch_listing"):
            await asyncio.sleep(0.02)
        await _run_feeds_command("pause")

    pausing = asyncio.create_task(pause_after_first_patch())
    await _send(demo)
    expect(demo.amazon.count("patch_listing"))
    await pausing
    wrong = sum(price != before[key] for key, price in demo.live_prices(_OUTLET).items())
    terminal.show(f"{wrong} of the {len(before)} wrong prices are live.", "yellow")
    await _run_feeds_command("undo", "price", "--account", _OUTLET, "--yes")
    await _run_feeds_command("resume")
    await _send(demo)
    expect(demo.live_prices(_OUTLET) == before)
    terminal.show("Every price is back where it was.", "green")


async def _send(demo: Demo) -> None:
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

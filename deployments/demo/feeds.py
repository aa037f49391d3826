"""The demo's steps about feeds."""

import asyncio
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

from deployments.demo.scratch import ACCOUNT, Demo, Prices, expect, run_command
from deployments.output import terminal
from sellerflow.core.clock import Clock
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from sellerflow.sandbox import Sandbox

_SKUS = 120
_OUTLET = "outlet"
_OUTLET_STORES = ("DE", "FR")
_OUTLET_SKUS = 10


async def shared_quota(demo: Demo) -> None:
    demo.announce("New prices for nine marketplaces, which share a quota of five feeds in five minutes")
    demo.amazon.sp_api.catalogue.size = _SKUS
    wanted = {key: price + 1 for key, price in demo.live_prices(ACCOUNT).items()}
    rows = ({"sku": sku, "marketplace": code, "price": price} for (sku, code), price in wanted.items())
    async with demo.runtime() as runtime:
        recorded = await record(runtime, ACCOUNT, "price", read_input(runtime, ACCOUNT, "price", rows))
    terminal.show(str(recorded))
    await demo.run("flows.feeds.feeds", account=ACCOUNT)
    feeds = demo.amazon.sp_api.feeds.all(ACCOUNT)
    waits = (f"{feed.marketplace} {_minutes(feed.created_at - feeds[0].created_at)}" for feed in feeds)
    terminal.show(f"Submitted at: {'  '.join(waits)}")
    expect(demo.live_prices(ACCOUNT) == wanted and not demo.amazon.count("create_feed", 429))
    terminal.show("All nine marketplaces show the new prices, and Amazon refused no feed.", "green")


def _minutes(wait: timedelta) -> str:
    return "{}:{:02}".format(*divmod(round(wait.total_seconds()), 60))


async def bad_price_file(demo: Demo) -> None:
    """The commands use the real clock, so this step runs in real time, on an account of its own."""
    with Sandbox(accounts={_OUTLET: _OUTLET_STORES}) as amazon:
        amazon.sp_api.catalogue.size = _OUTLET_SKUS
        values = {"home": demo.values["home"], **amazon.settings(ads=False, sp_api=True)}
        outlet = replace(demo, amazon=amazon, clock=Clock(), values=values)
        outlet.write_settings()
        before = outlet.live_prices(_OUTLET)
        demo.announce("A price file has every price 45% too low")
        await _enqueue_bad_prices(outlet, before)
        demo.announce("Somebody releases it by mistake, then pauses the sender and undoes the prices")
        await _release_pause_and_undo(outlet, before)


async def _enqueue_bad_prices(demo: Demo, before: Prices) -> None:
    rows = (f"{sku},{code},{price * Decimal('0.55'):.2f}\n" for (sku, code), price in before.items())
    Path("prices.csv").write_text("sku,marketplace,price\n" + "".join(rows), encoding="utf-8")
    await run_command("feeds", "enqueue", "price", "prices.csv", "--account", _OUTLET)
    await _send(demo)
    expect(demo.live_prices(_OUTLET) == before)
    terminal.show("No live price changed.", "green")


async def _release_pause_and_undo(demo: Demo, before: Prices) -> None:
    await run_command("feeds", "release")

    async def pause_after_first_patch() -> None:
        while not demo.amazon.count("patch_listing"):
            await asyncio.sleep(0.02)
        await run_command("feeds", "pause")

    pausing = asyncio.create_task(pause_after_first_patch())
    await _send(demo)
    expect(demo.amazon.count("patch_listing"))
    await pausing
    wrong = sum(price != before[key] for key, price in demo.live_prices(_OUTLET).items())
    terminal.show(f"{wrong} of the {len(before)} wrong prices are live.", "yellow")
    await run_command("feeds", "undo", "price", "--account", _OUTLET, "--yes")
    await run_command("feeds", "resume")
    await _send(demo)
    expect(demo.live_prices(_OUTLET) == before)
    terminal.show("Every price is back where it was.", "green")


async def _send(demo: Demo) -> None:
    terminal.show("A sender runs:", "dim")
    await demo.run("flows.feeds.feeds")

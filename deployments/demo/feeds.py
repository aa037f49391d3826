"""The demo's step about the feed quota."""

from datetime import timedelta

from deployments.demo.stage import Prices, Stage, expect
from deployments.output import terminal
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read

_ACCOUNT = "eu"
_SKUS = 120


async def shared_quota(demo: Stage) -> None:
    demo.announce("New prices for nine marketplaces, which share a quota of five feeds in five minutes")
    demo.amazon.sp_api.catalogue.size = _SKUS
    wanted = {key: price + 1 for key, price in demo.live_prices(_ACCOUNT).items()}
    await _enqueue(demo, wanted)
    await demo.run("flows.feeds.feeds", account=_ACCOUNT)
    feeds = demo.amazon.sp_api.feeds.all(_ACCOUNT)
    waits = (f"{feed.marketplace} {_minutes(feed.created_at - feeds[0].created_at)}" for feed in feeds)
    terminal.show(f"Submitted at: {'  '.join(waits)}")
    expect(demo.live_prices(_ACCOUNT) == wanted and not demo.amazon.count("create_feed", 429))
    terminal.show("All nine marketplaces show the new prices, and Amazon refused no feed.", "green")


async def _enqueue(demo: Stage, prices: Prices) -> None:
    rows = ({"sku": sku, "marketplace": code, "price": price} for (sku, code), price in prices.items())
    async with demo.runtime() as runtime:
        terminal.show(str(await record(runtime, _ACCOUNT, "price", read(runtime, _ACCOUNT, "price", rows))))


def _minutes(wait: timedelta) -> str:
    return "{}:{:02}".format(*divmod(round(wait.total_seconds()), 60))

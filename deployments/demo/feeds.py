"""The demo's scenes about feeds."""

from datetime import timedelta

from deployments.demo.stage import Prices, Stage
from deployments.output import terminal
from deployments.output.progress import TerminalProgress
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read
from sellerflow.runtime import open_runtime

_ACCOUNT = "eu"
_SKUS = 120


async def shared_quota(demo: Stage) -> bool:
    demo.announce("New prices for nine marketplaces, which share a quota of five feeds in five minutes")
    demo.amazon.sp_api.catalogue.size = _SKUS
    wanted = {key: price + 1 for key, price in demo.live_prices(_ACCOUNT).items()}
    await _enqueue(demo, wanted)
    if not await demo.run("flows.feeds.feeds", TerminalProgress(), account=_ACCOUNT):
        return False
    feeds = demo.amazon.sp_api.feeds.all(_ACCOUNT)
    waits = (f"{feed.marketplace} {_minutes(feed.created_at - feeds[0].created_at)}" for feed in feeds)
    terminal.show(f"Submitted at: {'  '.join(waits)}")
    if demo.live_prices(_ACCOUNT) != wanted or demo.amazon.count("create_feed", 429):
        return False
    terminal.show("All nine marketplaces show the new prices, and Amazon refused no feed.", "green")
    return True


async def _enqueue(demo: Stage, prices: Prices) -> None:
    rows = ({"sku": sku, "marketplace": code, "price": price} for (sku, code), price in prices.items())
    async with open_runtime(demo.settings, demo.clock) as runtime:
        terminal.show(str(await record(runtime, _ACCOUNT, "price", read(runtime, _ACCOUNT, "price", rows))))


def _minutes(wait: timedelta) -> str:
    return "{}:{:02}".format(*divmod(round(wait.total_seconds()), 60))

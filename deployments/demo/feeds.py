"""The demo's scenes about feeds."""

from datetime import timedelta
from decimal import Decimal

from deployments import terminal
from deployments.demo.stage import Stage
from deployments.progress import TerminalWatcher
from sellerflow.feeds.record import record
from sellerflow.feeds.sources import read
from sellerflow.feeds.status import feed_status
from sellerflow.runtime import open_runtime

_ACCOUNT = "eu"
_SKUS = 120

Prices = dict[tuple[str, str], Decimal]


async def shared_quota(stage: Stage) -> bool:
    stage.announce("New prices for nine marketplaces, which share a quota of five feeds in five minutes")
    stage.amazon.sp_api.catalogue.size = _SKUS
    wanted = {key: price + 1 for key, price in _live_prices(stage).items()}
    await _enqueue(stage, wanted)
    if not await stage.run("flows.feeds.feeds", TerminalWatcher(), account=_ACCOUNT):
        return False
    feeds = stage.amazon.sp_api.feeds.all(_ACCOUNT)
    waits = (f"{feed.marketplace} {_minutes(feed.created_at - feeds[0].created_at)}" for feed in feeds)
    terminal.show(f"Submitted at: {'  '.join(waits)}")
    if _live_prices(stage) != wanted or stage.amazon.count("create_feed", 429):
        return False
    terminal.show("All nine marketplaces show the new prices, and Amazon refused no feed.", "green")
    return True


async def lost_decimal_point(stage: Stage) -> bool:
    stage.announce("The next price file has lost its decimal point")
    before = _live_prices(stage)
    await _enqueue(stage, {key: price * 100 for key, price in before.items()})
    if not await stage.run("flows.feeds.feeds", TerminalWatcher(), account=_ACCOUNT):
        return False
    async with open_runtime(stage.settings, stage.clock) as runtime:
        (status,) = await feed_status(runtime, _ACCOUNT, most=1)
    if _live_prices(stage) != before or not status.holds:
        return False
    hold = status.holds[0]
    terminal.show(
        f"No live price changed. For example, {hold.sku} in {hold.marketplace}: {hold.reason}.", "green"
    )
    terminal.show("A corrected file replaces the held prices:")
    await _enqueue(stage, before)
    return True


def _live_prices(stage: Stage) -> Prices:
    catalogue = stage.amazon.sp_api.catalogue
    return {
        (sku, code): price
        for sku in catalogue.skus(_ACCOUNT)
        for code in stage.settings.accounts[_ACCOUNT].marketplaces
        if (price := catalogue.price(_ACCOUNT, sku, code))
    }


async def _enqueue(stage: Stage, prices: Prices) -> None:
    rows = ({"sku": sku, "marketplace": code, "price": price} for (sku, code), price in prices.items())
    async with open_runtime(stage.settings, stage.clock) as runtime:
        terminal.show(str(await record(runtime, _ACCOUNT, "price", read(runtime, _ACCOUNT, "price", rows))))


def _minutes(wait: timedelta) -> str:
    return "{}:{:02}".format(*divmod(round(wait.total_seconds()), 60))

"""What a live shop meets at Amazon and in its database. Any of these can happen in the same round."""

import asyncio
from datetime import timedelta
from decimal import Decimal

from sellerflow.sandbox import Issue
from tests.campaign.desired_state import FBA_ONLY, HELD, UNLISTED, Key

_PRICE = Decimal("30.00")


def _keys(story, account, name):
    """The stock and price keys of a SKU that the product has not heard of."""
    sku, marketplace = story.snapshots.new_sku(name), story.trial.accounts[account][0]
    return Key(account, "inventory", "", sku), Key(account, "price", marketplace, sku)


def _listed(story, account, name, **fields):
    stock, price = _keys(story, account, name)
    story.catalogue.add_listing(account, stock.sku, **{"quantity": 50, "price": _PRICE} | fields)
    return stock, price


def _listing(story, price):
    return story.catalogue.listing(price.account, price.sku, price.marketplace)


async def _change(story, *keys):
    """Give keys a new value, and let ordinary changes have them from now on."""
    for key in keys:
        await story.snapshots.want(story.snapshots.new_values([key]))
    story.snapshots.in_range += keys


async def _mistype(story, price, factor):
    await story.snapshots.want(story.snapshots.prices_times([price], factor), HELD)
    story.operator.expect_hold({price: _PRICE})


async def refused_field(story, account):
    stock, _ = _listed(story, account, "SLOW")
    story.snapshots.other_fields[stock] = {"lead_time_days": 45}
    await _change(story, stock)
    yield
    await story.snapshots.want({stock: 0})
    yield
    story.struck["refused field"] += sum("days': 45" in text for text in story.messages(stock.sku))


async def cleared_field(story, account):
    restock = story.trial.clock.now().date() + timedelta(days=90)
    stock, price = _listed(story, account, "CLEAR", lead_time_days=5, restock_date=restock)
    story.snapshots.other_fields[stock] = {"lead_time_days": "clear"}
    await _change(story, stock)
    yield
    await story.snapshots.want({stock: 0})
    yield
    live = _listing(story, price)
    assert (live.lead_time_days, live.restock_date) == (None, restock), (
        f"not only one field was cleared: {live}"
    )
    story.struck["cleared field"] += 1


async def fba_channels(story, account):
    both, _ = _listed(story, account, "BOTH", fba=True)
    only, price = _listed(story, account, "FBA", fba=True, quantity=None)
    moved, _ = _listed(story, account, "MOVED", fba=True, quantity=None)
    await story.snapshots.want({only: 7, moved: 7}, FBA_ONLY)
    await _change(story, both, price)
    yield
    await story.snapshots.want({both: 0})
    # Only a reading can show that a SKU has gained stock of the seller's own.
    if story.amazon_is_readable:
        story.catalogue.add_listing(account, moved.sku, quantity=7)
        await story.snapshots.want({moved: 0})
        story.struck["SKU that left FBA"] += 1
    yield
    story.struck.update(["SKU with DEFAULT and FBA", "SKU with FBA only"])


async def internal_error(story, account):
    stock, price = _listed(story, account, "ERROR")
    story.catalogue.fail_internally(stock.sku, times := story.dice.randint(1, 4))
    await story.snapshots.want({stock: 0})
    await _change(story, price)
    yield
    yield
    story.struck["code 4000000"] += min(times, len(story.messages(stock.sku)))


async def issue_without_code(story, account):
    stock, price = _listed(story, account, "NOCODE")

    def reject(_marketplace, message):
        if message["sku"] != stock.sku:
            return None
        story.struck["issue with no code"] += 1
        if "minimum_seller_allowed_price" in str(message):
            return Issue(None, "This listing cannot have a minimum price.")
        return Issue(None, "This listing has no main image.", "WARNING")

    story.catalogue.reject = reject
    story.snapshots.other_fields[price] = {"min_price": "1.00"}
    await _change(story, stock, price)
    yield
    yield


async def ended_sale(story, account):
    _, price = _listed(story, account, "SALE")
    today = story.trial.clock.now().date()
    story.snapshots.other_fields[price] = {
        "sale_price": "27.00",
        "sale_start": str(today - timedelta(days=9)),
        "sale_end": str(today - timedelta(days=2)),
    }
    await _change(story, price)
    yield
    yield
    sent = story.messages(price.sku)
    assert not any("end_at" in text for text in sent), f"a sale that had ended went out: {sent}"
    story.struck["ended sale"] += 1


async def other_audience(story, account):
    """Measured against the Amazon Haul price, the first of these would be held and the second would pass."""
    (_, harmless), (_, mistyped) = (_listed(story, account, "HAUL", haul_price=_PRICE / 10) for _ in range(2))
    await _change(story, harmless)
    await _mistype(story, mistyped, "0.1")
    yield
    yield
    story.struck["offer for another audience"] += 1


async def listed_later(story, account):
    stock, price = _keys(story, account, "NEW")
    await story.snapshots.want({stock: 7}, UNLISTED)
    await story.snapshots.want({price: _PRICE + 1}, UNLISTED)
    yield
    story.desired.allow([stock, price])
    story.catalogue.add_listing(account, stock.sku, price=_PRICE)
    yield
    story.struck["SKU listed later"] += 1


async def unreadable_amazon(story, account):
    stock, price = _listed(story, account, "UNREAD")
    status, faults = story.dice.choice([403, 500, 503]), []

    def refuse_readings(troubled):
        for operation in ("search_listings", "get_listing"):
            faults.append(story.amazon.faults.add(operation, "error", account=account, status=status))

    story.before_each_run.append(refuse_readings)
    story.amazon_is_readable = False
    await story.snapshots.want({stock: 0})
    await _mistype(story, price, "0.01")
    yield
    await story.calm()
    story.invariants.check_zeros()
    story.before_each_run.remove(refuse_readings)
    story.amazon_is_readable = True
    story.struck["reading refused"] += sum(fault.hits for fault in faults)
    yield


async def stuck_feed(story, account):
    status = story.dice.choice(["IN_QUEUE", "IN_PROGRESS"])
    spoiler = story.feeds.spoil(status, when=lambda feed: feed.account == account)
    await story.snapshots.change(["listing"])
    yield
    if not spoiler.hits:
        await story.snapshots.change(["listing"])
        await story.calm()
    story.feeds.spoilers.remove(spoiler)
    story.amazon_needs = story.trial.runtime.settings.feeds.feed_timeout
    yield
    story.struck["feed never finished"] += spoiler.hits
    for feed in story.feeds.all(account):
        if feed.status in ("IN_QUEUE", "IN_PROGRESS"):
            story.feeds.unstick(feed)


async def publication(story, _account):
    story.trial.publish_all_tables()
    yield
    yield


async def pause(story, account):
    """The operator pauses a sender that is at work, or else before the next run."""
    operator, begun = story.operator, []

    async def pause_now():
        if begun:
            return
        story.struck["pause during a run"] += story.trial.is_running()
        begun.append(asyncio.create_task(operator.pause(account)))
        story.meanwhile += begun
        await asyncio.sleep(0.02)

    def arm(troubled):
        if troubled and not begun:
            for operations in (["*"], ["patch_listing", "upload", "create_feed"]):
                story.trial.injector.arm(operations, pause_now, hold=True)

    story.before_each_run.append(arm)
    await story.snapshots.change(everything=True)
    yield
    story.before_each_run.remove(arm)
    if not begun:
        await operator.pause(account)
    await story.snapshots.change()
    await story.calm()
    await operator.resume(account)
    story.struck["pause"] += 1
    yield


IN_REAL_TIME = [
    *(refused_field, cleared_field, fba_channels, internal_error, issue_without_code, ended_sale),
    *(other_audience, listed_later, unreadable_amazon, publication, pause),
]
ON_THE_INJECTED_CLOCK = [*IN_REAL_TIME, stuck_feed, pause, pause]

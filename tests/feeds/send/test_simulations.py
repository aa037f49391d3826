"""Hours, days and weeks of scheduled runs."""

import random
from collections import defaultdict
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise

import pytest

from tests.support.merchant import EUROPE

pytestmark = pytest.mark.slow
MINUTE = timedelta(minutes=1)


async def busy_hours(merchant, hours):
    """Stock changes at :00 and every price at :30. Yields after each sender run."""
    start = merchant.clock.now()
    for hour in range(hours):
        for minute in (0, 30):
            merchant.clock.advance_to(start + timedelta(hours=hour, minutes=minute))
            for name, account in merchant.values["accounts"].items():
                if minute == 0:
                    await merchant.stock(dict.fromkeys(merchant.skus[:2], 100 - hour), account=name)
                if minute == 30:
                    await merchant.prices(30 + hour, account["marketplaces"], merchant.skus[:2], name)
            yield await merchant.send_all()


async def test_busy_hours_get_no_429_and_every_feed_leaves_as_soon_as_the_quota_allows(merchant):
    # The quota recovers within each hour, so a longer run would only repeat itself. This one passes midnight.
    merchant.clock.advance_to(merchant.clock.now().replace(hour=22))
    start = merchant.clock.now()
    async for outcomes in busy_hours(merchant, 3):
        assert not any(outcome.failures or outcome.pending or outcome.in_flight for outcome in outcomes)
    assert not merchant.amazon.count("*", 429) and not await merchant.alarms()
    for name, account in merchant.values["accounts"].items():
        hours = defaultdict(list)
        for feed in merchant.feeds.all(name):
            hours[(feed.created_at - start) // timedelta(hours=1)].append(feed)
        assert len(hours) == 3
        for hour, (stock, *prices) in hours.items():
            top = start + timedelta(hours=hour)
            assert stock.kind == "inventory" and stock.created_at - top < MINUTE
            assert sorted(feed.marketplace for feed in prices) == sorted(account["marketplaces"])
            for place, feed in enumerate(prices):
                assert feed.created_at - (top + (30 + place // 5 * 5) * MINUTE) < MINUTE


async def test_with_half_an_hour_a_feed_the_backlog_is_bounded_and_every_marketplace_is_served(merchant):
    del merchant.values["accounts"]["na"]
    merchant.set(max_wait=0)
    merchant.feeds.processing_time = timedelta(minutes=30)
    async for (outcome,) in busy_hours(merchant, 24):
        assert outcome.in_flight <= 5 and outcome.pending <= 2 * 10
    for batch in ["inventory", *EUROPE]:
        feeds = [
            feed
            for feed in merchant.feeds.all()
            if batch == (feed.marketplace if feed.kind == "price" else feed.kind)
        ]
        moments = [*(feed.created_at for feed in feeds), merchant.clock.now()]
        assert len(feeds) >= 4
        assert max(later - earlier for earlier, later in pairwise(moments)) < timedelta(hours=7)


@pytest.mark.parametrize("mode", ["live", "shadow"])
async def test_a_week_in_which_the_stock_export_freezes_and_a_price_file_loses_its_decimal_point(
    merchant, mode
):
    merchant.set(patch_below=4, read_first=True)
    merchant.set_account(feed_mode=mode)
    catalogue, orders, start = merchant.catalogue, random.Random(1), merchant.clock.now()
    prices = {sku: merchant.price(sku) + 1 for sku in merchant.skus}
    alarms = {}
    # Two runs a day, and one each hour around the freeze.
    for hour in sorted({*range(0, 7 * 24, 24), *range(18, 7 * 24, 24), *range(40, 45)}):
        merchant.clock.advance_to(start + timedelta(hours=hour))
        # The last export is at 23:00 on the second day, so it is still fresh when the daily resend falls due.
        if hour <= 41:
            export, exported = (
                {sku: catalogue.on_hand("eu", sku) for sku in merchant.skus},
                merchant.clock.now(),
            )
        await merchant.stock(export, as_of=exported)
        scale = 100 if hour // 24 == 4 else 1
        if hour % 6 == 0:
            await merchant.enqueue(
                "price", [{"sku": s, "marketplace": "DE", "price": p * scale} for s, p in prices.items()]
            )
        if hour % 24 == 18:
            await merchant.audit()
        await merchant.send()
        if mode == "live":
            assert all(merchant.quantity(sku) == catalogue.on_hand("eu", sku) for sku in merchant.skus)
            assert {sku: merchant.price(sku) for sku in merchant.skus} == prices
        for name in await merchant.alarms():
            alarms.setdefault(name, hour)
        for sku in orders.sample(merchant.skus, 6):
            catalogue.order("eu", sku, 2)
    assert sum(catalogue.sold.values()) > 100 and not catalogue.oversold
    if mode == "live":
        assert alarms == {"feeds eu inventory source": 43, "feeds eu DE price hold": 96}
    else:
        assert not merchant.writes() and not alarms


@pytest.mark.parametrize("seed", range(3))
async def test_after_random_faults_amazon_equals_what_is_wanted_and_nothing_older_went_later(merchant, seed):
    rng = random.Random(seed)
    merchant.set(patch_below=4, max_wait="3m", poll_interval="1m", max_attempts=100)
    for kind in ("throttle", "error", "drop", "lose_answer", "truncate"):
        merchant.amazon.faults.add("*", kind, probability=0.04)
    merchant.feeds.add_fault("FATAL", times=None, when=lambda _: rng.random() < 0.2)
    merchant.feeds.processing_time = lambda _: timedelta(seconds=rng.choice([5, 100, 600]))
    wanted = {}
    for step in range(1, 13):
        skus = rng.sample(merchant.skus, rng.randint(1, 8))
        await merchant.stock(dict.fromkeys(skus, step))
        await merchant.prices(20 + Decimal(step) / 10, skus=skus)
        wanted |= dict.fromkeys(skus, step)
        await merchant.send()
    merchant.amazon.faults.clear()
    merchant.feeds.feed_faults.clear()
    for _ in range(4):
        merchant.clock.advance(minutes=15)
        await merchant.stock(wanted)
        outcome = await merchant.send()
    assert (outcome.pending, outcome.in_flight, outcome.failures) == (0, 0, [])
    writes = sorted(
        [*merchant.catalogue.history, *merchant.catalogue.ignored], key=lambda write: write.sequence
    )
    for sku, step in wanted.items():
        assert (merchant.quantity(sku), merchant.price(sku)) == (step, 20 + Decimal(step) / 10)
        for field in ("quantity", "price"):
            sent = [write.values[field] for write in writes if write.sku == sku and field in write.values]
            assert sent == sorted(sent)

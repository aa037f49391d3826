import asyncio
from contextlib import aclosing
from datetime import timedelta
from unittest.mock import patch

import pytest

from sellerflow.amazon.rates import Operation, Rates
from sellerflow.core.clock import Clock
from sellerflow.core.counters import SharedCounters
from sellerflow.errors import Throttled
from tests.support.merchant import EUROPE

QUICK = Operation("quick", 5, 5)
SLOW = Operation("slow", 0.0222, 10)


async def test_calls_never_outrun_the_bucket(clock):
    rates, start = Rates(clock), clock.now()
    for made in range(1, 41):
        await rates.take("eu", QUICK)
        assert made <= 5 + 5 * (clock.now() - start).total_seconds()
    assert clock.now() - start < timedelta(seconds=8)


async def test_many_callers_go_in_order_at_the_full_rate_and_each_asks_redis_at_most_twice(
    clock, redis_server
):
    start, served = clock.now(), []

    async def call(number):
        await rates.take("eu", QUICK)
        served.append(number)

    async with aclosing(SharedCounters(redis_server.url, clock)) as shared:
        rates = Rates(clock, shared)
        with patch.object(shared, "take_token", wraps=shared.take_token) as asked:
            await asyncio.gather(*map(call, range(40)))

    assert served == list(range(40))
    assert 40 < asked.call_count <= 80
    assert timedelta(seconds=7) < clock.now() - start < timedelta(seconds=8)


async def test_after_a_burst_the_next_call_waits_for_one_token_and_not_for_ten(clock):
    rates = Rates(clock)
    for _ in range(10):
        await rates.take("eu", SLOW)
    for _ in range(3):
        with pytest.raises(Throttled) as refusal:
            await rates.take("eu", SLOW)
        assert 45 < refusal.value.retry_after.total_seconds() < 47
        await clock.sleep(refusal.value.retry_after)
        await rates.take("eu", SLOW)


@pytest.mark.slow
async def test_the_eleventh_report_is_read_when_amazon_allows_and_no_sell_out_waits_for_it(merchant):
    merchant.amazon.sp_api.quotas.feed_limit = None
    merchant.set(quota_limit=0, max_in_flight=20, max_wait="0s")
    await merchant.stock({merchant.sku: 5})
    await merchant.prices(20, EUROPE)
    await merchant.listing("patch", item_name="Mat")
    await merchant.send()
    assert len(merchant.feeds.all("eu")) == 11

    merchant.clock.advance(minutes=5)
    merchant.set(patch_below=100)
    await merchant.stock({merchant.skus[1]: 0})
    began = merchant.clock.now()
    await merchant.send()
    assert (merchant.quantity(merchant.skus[1]), merchant.clock.now()) == (0, began)
    assert merchant.amazon.count("get_feed_document") == 10

    merchant.set(max_wait="6m")
    await merchant.send()
    assert merchant.amazon.count("get_feed_document", 200) == merchant.amazon.count("get_feed_document") == 11
    assert merchant.clock.now() - began <= timedelta(minutes=1)


async def test_workers_share_a_rate_through_redis_and_count_alone_without_it(redis_server):
    clock = Clock()
    async with (
        aclosing(SharedCounters(redis_server.url, clock)) as one,
        aclosing(SharedCounters(redis_server.url, clock)) as other,
    ):
        for _ in range(10):
            await Rates(clock, one).take("eu", SLOW)
        with pytest.raises(Throttled) as refusal:
            await Rates(clock, other).take("eu", SLOW)
        assert 20 < refusal.value.retry_after.total_seconds() <= 47
        await Rates(clock, other).take("na", SLOW)

        redis_server.kill()
        alone = Rates(clock, other)
        for _ in range(10):
            await alone.take("eu", SLOW)
        with pytest.raises(Throttled):
            await alone.take("eu", SLOW)

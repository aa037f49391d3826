from contextlib import aclosing
from datetime import timedelta

import pytest

from sellerflow.amazon.rates import Operation, Rates
from sellerflow.clock import Clock
from sellerflow.counters import SharedCounters
from sellerflow.errors import Throttled

QUICK = Operation("quick", 5, 5)
SLOW = Operation("slow", 0.0222, 10)


async def test_calls_never_outrun_the_bucket(clock):
    rates, start = Rates(clock), clock.now()
    for made in range(1, 41):
        await rates.take("eu", QUICK)
        assert made <= 5 + 5 * (clock.now() - start).total_seconds()
    assert clock.now() - start < timedelta(seconds=8)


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
        assert 400 < refusal.value.retry_after.total_seconds() <= 451
        await Rates(clock, other).take("na", SLOW)

        redis_server.kill()
        alone = Rates(clock, other)
        for _ in range(10):
            await alone.take("eu", SLOW)
        with pytest.raises(Throttled):
            await alone.take("eu", SLOW)

import asyncio
from contextlib import aclosing
from datetime import timedelta

import pytest

from sellerflow.amazon.rates import Operation, Rates
from sellerflow.core.clock import Clock
from sellerflow.core.counters import CounterUnavailable, SharedCounters
from sellerflow.errors import Throttled


async def test_a_frozen_redis_stops_no_call_and_its_count_stands(redis_server):
    clock, slow = Clock(), Operation("slow", 0.0222, 2)
    async with aclosing(SharedCounters(redis_server.url, clock)) as shared:
        rates = Rates(clock, shared)
        await rates.take("eu", slow)
        redis_server.freeze()

        await rates.take("eu", slow)
        with pytest.raises(Throttled):
            await rates.take("eu", slow)
        with pytest.raises(CounterUnavailable):
            await shared.fixed_window("eu", 10, timedelta(minutes=5))


async def test_the_calls_of_a_hundred_accounts_at_once_are_all_counted_in_redis(redis_server):
    async with aclosing(SharedCounters(redis_server.url, Clock())) as shared:
        rate = Operation("slow", 0.0222, 5).rate
        decisions = await asyncio.gather(
            *(shared.take_token(f"shop{number % 100}", rate, 10**12) for number in range(1000))
        )
    assert sum(each.allowed for each in decisions) == 500

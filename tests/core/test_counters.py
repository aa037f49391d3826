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

"""Rate-limit counters that workers share through Redis. If Redis is down, the caller falls back to its own count."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from pyrate_limiter import Decision, Rate, RedisStateStore, TokenBucket
from redis import RedisError
from redis.asyncio import Redis

from sellerflow.core.clock import Clock
from sellerflow.errors import Transient

log = logging.getLogger(__name__)

_MAX_CONNECTIONS = 8
_TIMEOUT_SECONDS = 2
_RETRY_DELAY = timedelta(minutes=1)


class CounterUnavailable(Transient):
    """A shared counter did not answer."""


class SharedCounters:
    def __init__(self, url: str, clock: Clock) -> None:
        self._clock = clock
        self._redis = Redis.from_url(url)
        self._connections = asyncio.Semaphore(_MAX_CONNECTIONS)
        """The client's own pool raises when it is full, which would look as if Redis were down."""
        self._retry_at = clock.now()

    async def take_token(self, name: str, rate: Rate, now: int) -> Decision:
        """Take a token at `now`, in Unix milliseconds, or learn when the next one is available.

        A bucket's key expires after twice its refill time. That limits the harm of a worker whose clock is ahead.
        """
        bucket = RedisStateStore(self._redis, f"sellerflow:bucket:{name}")
        async with self._redis_errors():
            decision: Decision = await bucket.check(TokenBucket(), [rate], now, 1)  # type: ignore[no-untyped-call]
        return decision

    async def fixed_window(self, name: str, limit: int, period: timedelta) -> bool:
        """Count one use, and return whether it is within `limit`. Around a window's end, twice that can pass."""
        key = f"sellerflow:window:{name}:{self._clock.now().timestamp() // period.total_seconds():.0f}"
        async with self._redis_errors(), self._redis.pipeline() as pipeline:
            pipeline.incr(key)
            pipeline.pexpire(key, 2 * period)
            count, _ = await pipeline.execute()
        return bool(count <= limit)

    async def aclose(self) -> None:
        with suppress(RedisError, OSError):
            await asyncio.wait_for(self._redis.aclose(), _TIMEOUT_SECONDS)

    @asynccontextmanager
    async def _redis_errors(self) -> AsyncIterator[None]:
        async with self._connections:
            # After a failure Redis is left alone for a while. If it hangs, every call would wait for the timeout.
            if self._clock.now() < self._retry_at:
                raise CounterUnavailable("Redis does not answer")
            try:
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    yield
            except (RedisError, OSError) as error:
                self._retry_at = self._clock.now() + _RETRY_DELAY
                log.warning("Redis does not answer (%s), so this worker counts alone", type(error).__name__)
                raise CounterUnavailable("Redis does not answer") from None

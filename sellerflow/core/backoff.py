"""Exponential backoff after a 429, shared by all the tasks that call the same operation."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import TypeVar

from sellerflow.core.clock import Clock
from sellerflow.errors import Throttled

T = TypeVar("T")

_MAX_PAUSE_FACTOR = 20


class Backoff:
    """Lets calls through one at a time. Each 429 in a row doubles the pause, up to 20 times the first."""

    def __init__(self, clock: Clock, first_pause: timedelta) -> None:
        self._clock = clock
        self._first_pause = first_pause
        self._lock = asyncio.Lock()
        self._pause = timedelta()
        self._not_before = clock.now()
        self._reason = ""

    async def call(self, attempt: Callable[[], Awaitable[T]], deadline: datetime) -> T:
        """Call until Amazon stops throttling. Raises `Throttled` at the deadline."""
        while True:
            async with self._lock:
                if not self._pause or self._not_before <= self._clock.now():
                    try:
                        result = await attempt()
                    except Throttled as error:
                        self._slow_down(error)
                    else:
                        self._pause = timedelta()
                        return result
            if (now := self._clock.now()) >= deadline:
                raise Throttled(self._reason)
            await self._clock.sleep(min(self._not_before, deadline) - now)

    def _slow_down(self, error: Throttled) -> None:
        self._pause = min(self._pause * 2 or self._first_pause, self._first_pause * _MAX_PAUSE_FACTOR)
        self._not_before = self._clock.now() + max(self._pause, error.retry_after or timedelta())
        self._reason = str(error)

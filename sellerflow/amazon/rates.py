"""Amazon's request rates, kept for each account and operation."""

import math
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from datetime import datetime, timedelta

from sellerflow.clock import Clock
from sellerflow.counters import CannotCount, SharedCounters
from sellerflow.errors import Throttled

_MARGIN = 1.05
"""Calls do not reach Amazon as evenly as they leave."""
_LONGEST_WAIT = timedelta(minutes=1)


@dataclass(frozen=True)
class Operation:
    """One of Amazon's operations, with the token bucket that meters it."""

    name: str
    per_second: float
    burst: int

    @property
    def window(self) -> timedelta:
        """At most `burst` calls in any span of this length never empty the bucket."""
        return timedelta(seconds=self.burst / self.per_second)


class Rates:
    """Counts in this process by the clock, and across workers too when Redis answers."""

    def __init__(self, clock: Clock, shared: SharedCounters | None = None) -> None:
        self._clock = clock
        self._shared = shared
        self._calls: defaultdict[tuple[str, Operation], deque[datetime]] = defaultdict(deque)

    async def take(self, account: str, operation: Operation) -> None:
        """Wait for a turn to call `operation`.

        Raises:
            Throttled: if the turn is more than a minute away, so that the caller can do other work first.
        """
        while pause := self._take_here(account, operation):
            await self._wait(pause, operation)
        while pause := await self._take_shared(account, operation):
            await self._wait(pause, operation)

    async def _wait(self, pause: timedelta, operation: Operation) -> None:
        if pause > _LONGEST_WAIT:
            raise Throttled(f"Amazon's rate for {operation.name} is used up for now", pause)
        await self._clock.sleep(pause)

    def _take_here(self, account: str, operation: Operation) -> timedelta | None:
        calls, now = self._calls[account, operation], self._clock.now()
        if len(calls) == operation.burst:
            if (pause := calls[0] + operation.window * _MARGIN - now) > timedelta():
                return pause
            calls.popleft()
        calls.append(now)
        return None

    async def _take_shared(self, account: str, operation: Operation) -> timedelta | None:
        if self._shared is None:
            return None
        seconds = math.ceil(operation.window.total_seconds())
        try:
            free_at = await self._shared.moving_window(
                f"{account}/{operation.name}", operation.burst, seconds
            )
        except CannotCount:
            return None
        return None if free_at is None else timedelta(seconds=max(free_at - time.time(), 0.05))

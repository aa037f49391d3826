"""Amazon's request rates: a token bucket for each seller and operation."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from pyrate_limiter import Decision, InMemoryStateStore, Rate, TokenBucket

from sellerflow.core.clock import Clock
from sellerflow.core.counters import CounterUnavailable, SharedCounters
from sellerflow.errors import Throttled

_CLOCK_MARGIN = 1.02
"""We call 2% slower than allowed, because Amazon's clock and ours drift apart."""
_EXTRA_WAIT = timedelta(milliseconds=100)
"""The first calls of a burst have to connect, so Amazon counts them later than we do."""
_MAX_WAIT = timedelta(seconds=5)
"""Short, because a feed sender that waits here sends nothing meanwhile, not even a stock of zero."""


@dataclass(frozen=True)
class Operation:
    """One of Amazon's operations, with the token bucket that meters it."""

    name: str
    per_second: float
    burst: int
    role: str = ""
    """The role that the app needs for it. A refusal names it, or else the roles for feeds and settlements."""

    @property
    def rate(self) -> Rate:
        return Rate(1, round(1000 * _CLOCK_MARGIN / self.per_second), self.burst)


class Rates:
    """Counts calls in this process, and also across workers while Redis answers."""

    def __init__(self, clock: Clock, shared: SharedCounters | None = None) -> None:
        self._clock = clock
        self._shared = shared
        self._buckets: defaultdict[str, InMemoryStateStore] = defaultdict(InMemoryStateStore)
        self._queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """Callers wait in line, or every one of them would ask Redis again for each token."""

    async def take(self, seller: str, operation: Operation) -> None:
        """Wait until the rate allows one call of `operation`, and count that call.

        Raises:
            Throttled: if the wait is longer than a few seconds, so that the caller can do other work first.
        """
        name = f"{seller}/{operation.name}"
        async with self._queues[name]:
            while wait := (await self._try_take(name, operation.rate)).retry_after_ms:
                pause = timedelta(milliseconds=wait) + _EXTRA_WAIT
                if pause > _MAX_WAIT:
                    raise Throttled(f"Amazon's rate for {operation.name} is used up for now", pause)
                await self._clock.sleep(pause)

    async def _try_take(self, name: str, rate: Rate) -> Decision:
        """Count the call in this process as well, so that the limit holds if Redis stops or loses its data."""
        with suppress(CounterUnavailable):
            if (
                self._shared
                and not (shared := await self._shared.take_token(name, rate, self._now())).allowed
            ):
                return shared
        decision: Decision = self._buckets[name].check(TokenBucket(), [rate], self._now(), 1)  # type: ignore[no-untyped-call]
        return decision

    def _now(self) -> int:
        return int(self._clock.now().timestamp() * 1000)

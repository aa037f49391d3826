"""Amazon's request rates: a token bucket for each seller and operation."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from pyrate_limiter import Decision, InMemoryStateStore, Rate, TokenBucket

from sellerflow.core.clock import Clock
from sellerflow.core.counters import CannotCount, SharedCounters
from sellerflow.errors import Throttled

_CLOCK_MARGIN = 1.02
"""Amazon's clock and ours do not tick together."""
_EXTRA_WAIT = timedelta(milliseconds=100)
"""Added to a wait, because the first calls of a burst reach Amazon late: they have to connect."""
_MAX_WAIT = timedelta(seconds=5)
"""A sender that waits here sends nothing meanwhile, not even a sell-out."""


@dataclass(frozen=True)
class Operation:
    """One of Amazon's operations, with the token bucket that meters it."""

    name: str
    per_second: float
    burst: int

    @property
    def rate(self) -> Rate:
        return Rate(1, round(1000 * _CLOCK_MARGIN / self.per_second), self.burst)


class Rates:
    """Counts in this process by the clock, and across workers too when Redis answers."""

    def __init__(self, clock: Clock, shared: SharedCounters | None = None) -> None:
        self._clock = clock
        self._shared = shared
        self._buckets: defaultdict[str, InMemoryStateStore] = defaultdict(InMemoryStateStore)

    async def take(self, seller: str, operation: Operation) -> None:
        """Wait for a turn to call `operation`.

        Raises:
            Throttled: if the turn is more than a few seconds away, so that the caller can do other work first.
        """
        while wait := (await self._try_take(f"{seller}/{operation.name}", operation.rate)).retry_after_ms:
            pause = timedelta(milliseconds=wait) + _EXTRA_WAIT
            if pause > _MAX_WAIT:
                raise Throttled(f"Amazon's rate for {operation.name} is used up for now", pause)
            await self._clock.sleep(pause)

    async def _try_take(self, name: str, rate: Rate) -> Decision:
        """A call is counted here as well, so that the count stands if Redis stops or forgets."""
        with suppress(CannotCount):
            if (
                self._shared
                and not (shared := await self._shared.take_token(name, rate, self._now())).allowed
            ):
                return shared
        decision: Decision = self._buckets[name].check(TokenBucket(), [rate], self._now(), 1)  # type: ignore[no-untyped-call]
        return decision

    def _now(self) -> int:
        return int(self._clock.now().timestamp() * 1000)

"""The unit of work that a flow turns into one task, whatever it pulls."""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Protocol

from sellerflow.core.text import name_some
from sellerflow.errors import ReportPending, SellerflowError, error_message
from sellerflow.runtime import Runtime
from sellerflow.warehouse.coverage import record_error

log = logging.getLogger(__name__)
"""A pull's progress. A run's page mixes the lines of all its pulls, so start each line with the pull's name."""


@dataclass(frozen=True)
class RetryPolicy:
    """How often a pull is attempted, and how long one attempt may take."""

    retries: int
    retry_delay: timedelta
    timeout: timedelta


@dataclass(frozen=True)
class PullResult:
    rows: int = 0
    """Rows read from Amazon."""
    days: int = 0
    note: str = ""
    changed: int = 0
    """Stored rows that were added, rewritten or removed."""
    unread_reason: str = ""
    """Why none of the days could be read, if that does not count as a failure."""
    refused: bool = False
    """The seller seems not to be eligible for the product."""
    waiting: bool = False
    """The request is stored and waits for a free slot at Amazon. A later backfill finishes it, so it has not failed."""


class Pull(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def policy(self) -> RetryPolicy: ...

    @property
    def result(self) -> PullResult:
        """What is stored so far, which counts even if the pull fails."""

    async def run(self) -> PullResult:
        """One attempt. It may be repeated, cancelled or run by two workers at once."""


@dataclass
class Plan:
    pulls: list[Pull] = field(default_factory=list)
    early_requests: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    """Reports to request while the pulls run. The backfill loads them, and deals with any that failed."""
    notes: list[str] = field(default_factory=list)

    def __add__(self, other: "Plan") -> "Plan":
        return Plan(
            self.pulls + other.pulls, self.early_requests + other.early_requests, self.notes + other.notes
        )


@dataclass(frozen=True)
class Outcome:
    """How a pull ended, after all its attempts."""

    name: str
    result: PullResult = field(default_factory=PullResult)
    error: BaseException | None = None

    @property
    def queued(self) -> bool:
        return isinstance(self.error, ReportPending)

    @property
    def cause(self) -> str:
        if isinstance(self.error, TimeoutError):
            return "an attempt ran past its timeout"
        return error_message(self.error) if self.error else ""


async def record_failure(runtime: Runtime, source_ids: Sequence[int], error: SellerflowError) -> None:
    """Store why an attempt failed, so that the freshness check can name the cause."""
    message = runtime.settings.origin.add_block_hints(str(error))
    await record_error(runtime.warehouse, source_ids, message, runtime.clock.now())


def describe_failures(outcomes: Sequence[Outcome], max_names: int = 12) -> list[str]:
    """A line for each cause, which names only some of the pulls that it stopped, because alerts cut long text."""
    names: dict[str, list[str]] = defaultdict(list)
    for outcome in sorted(outcomes, key=lambda outcome: outcome.queued):
        if outcome.error:
            names[outcome.cause].append(outcome.name)
    return [
        f"{cause} [{name_some(pulls, max(max_names // len(names), 2))}]" for cause, pulls in names.items()
    ]

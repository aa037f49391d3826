"""What a snapshot source declares, and the streams that follow from it."""

from collections.abc import Awaitable, Callable, Sized
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol, TypeVar

from sellerflow.core.days import Window
from sellerflow.health.verdict import Verdict
from sellerflow.ingest.connector import nothing
from sellerflow.ingest.scope import Scope
from sellerflow.ingest.streams import Stream as Stream
from sellerflow.ingest.streams import open_streams
from sellerflow.runtime import Runtime
from sellerflow.settings import Account, Settings
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.coverage import Coverage, SourceKey

Rows = TypeVar("Rows", bound=Sized)


@dataclass(frozen=True, kw_only=True)
class SnapshotPolicy:
    """How often a pull is tried, and when the lack of a good one is stale."""

    stale_after: timedelta = timedelta(hours=26)
    timeout: timedelta = timedelta(minutes=30)
    retries: int = 2
    retry_delay: timedelta = timedelta(minutes=1)


class SnapshotLoader(Protocol[Rows]):
    """Fetches and stores one stream. Each pull makes its own, and keeps it across attempts."""

    async def fetch(self, asked: Window | None) -> Rows:
        """The whole answer. `asked` holds the days of a `backfill --start --end`."""

    async def has_rows(self, session: Session) -> bool:
        """Whether stored rows contradict an empty answer."""

    async def replace(self, session: Session, rows: Rows, requested_at: datetime) -> int:
        """Store the answer, and leave equal rows untouched. Return how many were added, rewritten or removed."""


def account_keys(report: str, is_on: Callable[[Account], bool]) -> Callable[[Settings], list[SourceKey]]:
    """The `keys` of a source that has one stream for each account."""
    return lambda settings: [
        SourceKey(name, account.stored_seller_key, report)
        for name, account in settings.accounts.items()
        if is_on(account)
    ]


@dataclass(frozen=True, kw_only=True)
class SnapshotSource:
    name: str
    origin: str
    """The API that it reads. It is stored with each day on which it was read."""
    keys: Callable[[Settings], list[SourceKey]]
    """The streams that the settings ask for. One that belongs to no account has an empty owner and product."""
    policy: Callable[[Settings], SnapshotPolicy]
    loader: Callable[[Runtime, Stream], SnapshotLoader[Any]]
    extra_verdicts: Callable[[Runtime, Verdict, Coverage], Awaitable[list[Verdict]]] = nothing
    """Judges a stream on more than its last good pull. It is given a verdict that only names the stream."""

    async def streams(self, runtime: Runtime, now: datetime, scope: Scope) -> list[Stream]:
        """The streams to pull. New ones are registered."""
        keys = [key for key in self.keys(runtime.settings) if scope.covers(self.name, key.owner)]
        return await open_streams(runtime.warehouse, self.name, keys, now.astimezone(UTC).date(), now)

"""The record of which days each source has loaded, kept apart from the rows themselves."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import NamedTuple

from sellerflow.core.days import DAY, Window
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)

IMPORTED_AT = datetime(1970, 1, 1, tzinfo=UTC)
"""The request time that imported days get. Any report therefore replaces them, and so does a later import."""
ANY_TIME = datetime.min.replace(tzinfo=UTC)


class SourceKey(NamedTuple):
    owner: str
    """An ad profile's id, or the account's name for a daily source."""
    product: str
    """An ad product, or the seller's region and id for a daily source."""
    report: str


@dataclass(frozen=True)
class Coverage:
    """The stored state of one source."""

    source_id: int
    first_seen_at: datetime
    tracked_from: date
    lost_reported_through: date | None
    last_good_at: datetime | None
    last_error: str
    """The latest error since the last good pull was requested."""
    covered: tuple[Window, ...]
    doubted_from: date | None = None
    """The first day of a suspiciously empty report. It stays set until a report with rows clears it."""
    retention_days: int | None = None
    """How many days Amazon has said or shown that it keeps, if fewer than it documents."""
    last_error_at: datetime | None = None
    refused_at: datetime | None = None
    """When Amazon last refused a product that had never had rows. Earlier days count as having no spend."""

    @property
    def first_day(self) -> date:
        """The oldest day that is tracked or loaded."""
        return min([self.tracked_from, *(run.start for run in self.covered)])

    @property
    def first_unreported_day(self) -> date:
        """The oldest tracked day that has never been reported as lost."""
        return max(self.tracked_from, (self.lost_reported_through or date.min) + DAY)

    def missing(self, window: Window) -> list[date]:
        """The days of `window` that were never loaded, oldest first."""
        days: list[date] = []
        start = window.start
        for run in self.covered:
            days += Window(start, run.start - DAY) & window
            start = run.end + DAY
        return [*days, *Window(start, window.end) & window]

    def newly_lost(self, backfill_window: Window) -> list[date]:
        """The days that became older than `backfill_window` without being loaded, and have not been reported."""
        return self.missing(Window(self.first_unreported_day, backfill_window.start - DAY))


async def register(warehouse: Warehouse, kind: str, oldest: dict[SourceKey, date], now: datetime) -> None:
    """Add the sources that are new. `oldest` gives each one's first day that counts as lost if it never loads."""
    keys = sorted(oldest)
    await warehouse.execute(
        _SQL["register"],
        kind=kind,
        owners=[key.owner for key in keys],
        products=[key.product for key in keys],
        reports=[key.report for key in keys],
        days=[oldest[key] for key in keys],
        now=now,
    )


async def read_coverage(warehouse: Warehouse, kind: str) -> dict[SourceKey, Coverage]:
    found = {}
    for row in await warehouse.fetch(_SQL["read"], kind=kind):
        fields = row._asdict() | {"covered": tuple(Window(run.lower, run.upper - DAY) for run in row.covered)}
        key = SourceKey._make(map(fields.pop, SourceKey._fields))
        found[key] = Coverage(**fields)
    return found


async def claim_days(
    session: Session, source_id: int, window: Window, requested_at: datetime, origin: str
) -> list[date]:
    """Record `window` as covered, and return the days whose rows the caller must now replace.

    Days that a newer report has loaded are left out. Call it in the transaction that writes the rows: it locks
    the source against other loads until that ends.
    """
    await lock_source(session, source_id)
    rows = await session.fetch(
        _SQL["claim"], source_id=source_id, days=list(window), requested_at=requested_at, origin=origin
    )
    return sorted(row.day for row in rows)


async def lock_source(session: Session, source_id: int) -> None:
    """Keep other loads of the source out until the transaction ends. Call it to read before a claim."""
    await session.lock(f"sellerflow source {source_id}")


async def days_read_since(
    db: Session | Warehouse, source_id: int, window: Window, since: datetime
) -> set[date]:
    """The days of `window` whose report was requested at `since` or later."""
    rows = await db.fetch(
        _SQL["read_since"], source_id=source_id, start=window.start, end=window.end, since=since
    )
    return {row.day for row in rows}


async def read_request_times(warehouse: Warehouse, kind: str, age: int) -> dict[int, dict[date, datetime]]:
    """By source, when each day was last requested. Days that were then well over `age` days old are left out."""
    request_times: dict[int, dict[date, datetime]] = defaultdict(dict)
    for row in await warehouse.fetch(_SQL["request_times"], kind=kind, age=age):
        request_times[row.source_id][row.day] = row.requested_at
    return request_times


async def record_good_pull(session: Session, source_id: int, requested_at: datetime) -> None:
    await session.execute(_SQL["good_pull"], source_id=source_id, requested_at=requested_at)


async def record_error(warehouse: Warehouse, source_ids: Sequence[int], error: str, now: datetime) -> None:
    # One statement each. Locking several sources at once could deadlock with a load.
    for source_id in source_ids:
        await warehouse.execute(_SQL["error"], source_id=source_id, error=error, now=now)


async def record_retention(warehouse: Warehouse, source_id: int, days: int | None) -> None:
    await warehouse.execute(_SQL["retention"], source_id=source_id, days=days)


async def record_lost_reported(warehouse: Warehouse, source_id: int, through: date) -> None:
    await warehouse.execute(_SQL["lost_reported"], source_id=source_id, through=through)

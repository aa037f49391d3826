"""The stored report requests. Any attempt, run or worker can resume one that another left open.

All sources share the table. Each API has its own value in the column `api`, and source ids are unique.
"""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, Generic, Literal, Protocol, TypeVar

import msgspec

from sellerflow.core.days import DAY, Window
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)

RequestOutcome = Literal["loaded", "failed", "gone", "stuck", "damaged", "too large", "superseded"]


class ReportSource(Protocol):
    """A row of `sellerflow.sources`."""

    @property
    def id(self) -> int: ...

    def available(self, now: datetime) -> Window:
        """The days that Amazon can give."""


S = TypeVar("S", bound=ReportSource)


@dataclass(frozen=True, eq=False)
class ReportSpec(Generic[S]):
    """A report that is wanted: a window of days, for the sources that one request can cover."""

    name: str
    api: str
    account: str
    """The account whose credentials make the request."""
    sources: tuple[S, ...]
    window: Window
    planned_at: datetime
    explicit: bool = False
    """A person asked for exactly these dates."""
    purpose: Literal["load", "compare"] = "load"

    @property
    def source_ids(self) -> list[int]:
        return sorted(source.id for source in self.sources)

    def within_retention(self, now: datetime) -> Window:
        """The part of the window that Amazon still keeps."""
        oldest = min(source.available(now).start for source in self.sources)
        return self.window & Window(oldest, date.max)


@dataclass(frozen=True)
class Request:
    id: int
    api: str
    account: str
    report_id: str
    """Amazon's id. It is empty while the request is stored but not yet sent."""
    source_ids: list[int]
    window: Window
    planned_at: datetime
    requested_at: datetime
    explicit: bool
    replacements: int
    """How many stuck reports in a row came before this one."""
    purpose: str
    queue_time: timedelta | None
    """None until Amazon is seen to have finished the report."""

    def is_stuck(self, stuck_after: timedelta, now: datetime) -> bool:
        """The limit doubles with each replacement, up to a day, so that a slow queue is waited out in the end."""
        doubled = stuck_after * 2 ** min(self.replacements, 20)
        return bool(now - self.requested_at >= min(doubled, max(DAY, stuck_after)))


def _request(row: Any) -> Request:
    window = Window(row.start_date, row.end_date)
    fields = row._asdict() | {"report_id": row.report_id or "", "window": window, "explicit": row.overrule}
    return msgspec.convert(fields, Request)


def _values(spec: ReportSpec[S], window: Window) -> dict[str, object]:
    return vars(spec) | {"source_ids": spec.source_ids, "start": window.start, "end": window.end}


async def store_request(
    db: Session | Warehouse, spec: ReportSpec[S], window: Window, report_id: str | None, at: datetime
) -> Request:
    values = _values(spec, window) | {"report_id": report_id, "requested_at": at}
    return _request(await db.fetch_one(_SQL["store"], **values))


async def resume_request(db: Session | Warehouse, spec: ReportSpec[S], window: Window) -> Request | None:
    """The open request, if any, that ends on the last day of `window` and covers all of it."""
    row = await db.fetch_one(_SQL["resume"], **_values(spec, window))
    return _request(row) if row else None


async def open_requests(db: Session | Warehouse, *apis: str) -> list[Request]:
    return [_request(row) for row in await db.fetch(_SQL["open"], apis=list(apis))]


async def record_sent(db: Session, request: Request, start: date, report_id: str, now: datetime) -> Request:
    row = await db.fetch_one(_SQL["sent"], id=request.id, start=start, report_id=report_id, now=now)
    return _request(row)


async def record_still_queued(warehouse: Warehouse, request: Request, now: datetime) -> None:
    await warehouse.execute(_SQL["still_queued"], id=request.id, now=now)


async def record_queue_time(warehouse: Warehouse, request: Request, queue_time: timedelta) -> None:
    await warehouse.execute(_SQL["queue_time"], id=request.id, queue_time=queue_time)


async def count_bad_download(warehouse: Warehouse, request: Request) -> int:
    return int((await warehouse.fetch_one(_SQL["bad_download"], id=request.id)).bad_downloads)


async def close_request(
    db: Session | Warehouse, request: Request, outcome: RequestOutcome, now: datetime
) -> None:
    await db.execute(_SQL["close"], id=request.id, outcome=outcome, now=now)


async def failing_days(warehouse: Warehouse, now: datetime) -> dict[int, list[date]]:
    """By source, the missing days whose reports have failed six times within a day."""
    return dict(await warehouse.fetch(_SQL["failing_days"], since=now - DAY))


async def too_large_sizes(warehouse: Warehouse, now: datetime) -> dict[int, int]:
    """By source, the length in days of the shortest report that Amazon found too large in the last month."""
    return dict(await warehouse.fetch(_SQL["too_large"], since=now - DAY * 30))

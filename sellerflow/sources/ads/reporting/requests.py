"""The ledger of reports asked of Amazon, through which any attempt, run or worker resumes another's wait."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, Literal

from sellerflow.core.days import Window
from sellerflow.sources.ads.reports import ReportType
from sellerflow.sources.ads.sources import AdsSource
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_MAX_STUCK_AFTER = timedelta(hours=24)

STILL_QUEUED = "the report is still in Amazon's queue; a later run will collect it"

RequestOutcome = Literal["loaded", "failed", "gone", "stuck", "damaged", "too large", "superseded"]


@dataclass(frozen=True, eq=False)
class ReportSpec:
    """The days of one report, for the sources that one request can cover."""

    api: str
    account: str
    """Whose credentials ask."""
    sources: tuple[AdsSource, ...]
    window: Window
    planned_at: datetime
    overrule: bool = False
    """A person asked for these dates, so an empty report is believed."""
    purpose: Literal["load", "compare"] = "load"

    def within_retention(self, now: datetime) -> Window:
        """The part of the window that Amazon still keeps."""
        return self.window & Window(
            min(source.available(now).start for source in self.sources), self.window.end
        )

    @property
    def report(self) -> ReportType:
        return self.sources[0].report

    @property
    def source_ids(self) -> list[int]:
        return sorted(source.id for source in self.sources)

    @property
    def name(self) -> str:
        marketplaces = "+".join(dict.fromkeys(source.profile.marketplace for source in self.sources))
        products = "+".join(dict.fromkeys(source.product for source in self.sources))
        return f"{self.account} {marketplaces} {products} {self.report.name} {self.window}"


@dataclass(frozen=True)
class Request:
    id: int
    api: str
    account: str
    report_id: str
    """Empty while the request waits its turn."""
    source_ids: list[int]
    window: Window
    planned_at: datetime
    requested_at: datetime
    overrule: bool
    replacements: int

    def is_stuck(self, stuck_after: timedelta, now: datetime) -> bool:
        """Patience doubles with each replacement, so that a queue that is merely slow is waited out."""
        doubled = stuck_after * 2 ** min(self.replacements, 20)
        return bool(now - self.requested_at >= min(doubled, max(_MAX_STUCK_AFTER, stuck_after)))


def _request(row: Any) -> Request:
    return Request(
        row.id,
        row.api,
        row.account,
        row.report_id or "",
        row.source_ids,
        Window(row.start_date, row.end_date),
        row.planned_at,
        row.requested_at,
        row.overrule,
        row.replacements,
    )


async def open_requests(warehouse: Warehouse, api: str) -> list[Request]:
    return [_request(row) for row in await warehouse.fetch(_SQL["open"], api=api)]


async def running_requests(db: Session | Warehouse, accounts: list[str]) -> list[Request]:
    """The v1 reports of these accounts that Amazon is not known to have finished."""
    return [_request(row) for row in await db.fetch(_SQL["running"], accounts=accounts)]


async def reread_request(session: Session, request: Request) -> Request | None:
    """The request as it is now. None if it has been closed."""
    row = await session.fetch_one(_SQL["reread"], id=request.id)
    return _request(row) if row else None


async def start_request(
    session: Session, request: Request, window: Window, report_id: str, now: datetime
) -> Request:
    return _request(
        await session.fetch_one(
            _SQL["start"], id=request.id, start=window.start, report_id=report_id, now=now
        )
    )


async def failing_days(warehouse: Warehouse, now: datetime) -> dict[int, list[date]]:
    """By source, the missing days whose reports have failed six times within a day."""
    return {
        row.id: row.days for row in await warehouse.fetch(_SQL["failing_days"], since=now - timedelta(days=1))
    }


async def too_large(warehouse: Warehouse, now: datetime) -> dict[int, int]:
    """By source, the fewest days that Amazon refused for their size in the last month."""
    return {
        row.id: row.days for row in await warehouse.fetch(_SQL["too_large"], since=now - timedelta(days=30))
    }


async def resume_request(db: Session | Warehouse, spec: ReportSpec, window: Window) -> Request | None:
    """The open request, if any, that ends with `window` and holds all of it."""
    row = await db.fetch_one(
        _SQL["resume"],
        purpose=spec.purpose,
        api=spec.api,
        source_ids=spec.source_ids,
        start=window.start,
        end=window.end,
        overrule=spec.overrule,
    )
    return _request(row) if row else None


async def store_request(
    db: Session | Warehouse, spec: ReportSpec, window: Window, report_id: str | None, requested_at: datetime
) -> Request:
    row = await db.fetch_one(
        _SQL["store"],
        purpose=spec.purpose,
        api=spec.api,
        account=spec.account,
        report_id=report_id,
        source_ids=spec.source_ids,
        start=window.start,
        end=window.end,
        planned_at=min(spec.planned_at, requested_at),
        requested_at=requested_at,
        overrule=spec.overrule,
    )
    return _request(row)


async def close_request(
    db: Session | Warehouse, request: Request, outcome: RequestOutcome, now: datetime
) -> None:
    await db.execute(_SQL["close"], id=request.id, outcome=outcome, now=now)


async def record_queue_time(warehouse: Warehouse, request: Request, queue_time: timedelta) -> None:
    await warehouse.execute(_SQL["queue_time"], id=request.id, queue_time=queue_time)


async def count_bad_download(warehouse: Warehouse, request: Request) -> int:
    return int((await warehouse.fetch_one(_SQL["bad_download"], id=request.id)).bad_downloads)


async def record_suspect_empty(session: Session, request: Request, source_id: int) -> None:
    await session.execute(_SQL["record_suspect_empty"], id=request.id, source_id=source_id)


async def sources_empty_twice(warehouse: Warehouse, now: datetime) -> set[int]:
    """The sources still in doubt that have had two disbelieved reports within a day."""
    return {row.id for row in await warehouse.fetch(_SQL["empty_twice"], since=now - timedelta(days=1))}

"""Replace stored days with a report's rows, in one transaction with their coverage. An older report never wins.

Amazon sometimes returns an empty report by mistake. One that would erase stored spend is "suspect": it changes no
row, and sets the source's `doubted_from` until a report with rows is loaded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from sellerflow.core.days import DAY, Window
from sellerflow.core.text import quote
from sellerflow.errors import EmptyReport, MalformedReport
from sellerflow.ingest.reports.requests import Request, close_request
from sellerflow.sources.ads.eligibility import drop_disproved_refusal, drop_unconfirmed_refusals
from sellerflow.sources.ads.reporting.columns import for_report
from sellerflow.sources.ads.reporting.specs import AdsSpec
from sellerflow.sources.ads.reporting.staging import Rows, stage_rows
from sellerflow.sources.ads.sources import AdsSource
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.coverage import claim_days, days_read_since, lock_source, record_good_pull
from sellerflow.warehouse.driver_errors import BadValue
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


@dataclass
class LoadResult:
    rows: int = 0
    changed: int = 0
    days: int = 0
    suspect_empty: tuple[AdsSource, ...] = ()
    """The sources for which the report was empty and suspect."""
    removed_by_empty: int = 0
    """Stored rows that an empty report removed, because a person asked for its dates."""


async def load_report(
    warehouse: Warehouse, spec: AdsSpec, request: Request, rows: Rows, now: datetime
) -> LoadResult:
    loaded = LoadResult()
    try:
        async with warehouse.transaction() as session:
            counts = await stage_rows(session, spec.sources[0].report, rows, request.window)
            # Lock the sources in the order of their ids, so that two loads cannot deadlock.
            for source in sorted(spec.sources, key=lambda source: source.id):
                await _load_source(session, source, request, counts.get(source.id, 0), loaded)
            await close_request(session, request, "loaded", now)
    except BadValue as error:
        raise MalformedReport(f"the downloaded report is damaged ({quote(error.cause)})") from None
    return loaded


async def _load_source(
    session: Session, source: AdsSource, request: Request, count: int, loaded: LoadResult
) -> None:
    requested_at = request.requested_at
    window = request.window & Window(date.min, source.profile.yesterday(requested_at))
    await lock_source(session, source.id)
    if not (count or request.explicit) and await _is_suspect_empty(session, source, window, requested_at):
        await session.execute(
            _SQL["flag_suspect_empty"], source_id=source.id, start=window.start, request_id=request.id
        )
        loaded.suspect_empty += (source,)
        return
    loaded.rows += count
    if days := await claim_days(session, source.id, window, requested_at, request.api):
        changed = await replace_days(session, source, days, requested_at)
        await session.execute(_SQL["clear_suspect_empty"], source_id=source.id, end=days[-1])
        await drop_unconfirmed_refusals(session, source, request.planned_at)
        loaded.changed += changed
        loaded.days += len(days)
        loaded.removed_by_empty += changed if request.explicit and not count else 0
    if window.end >= source.profile.yesterday(request.planned_at):
        await record_good_pull(session, source.id, requested_at)


async def _is_suspect_empty(
    session: Session, source: AdsSource, window: Window, requested_at: datetime
) -> bool:
    """Whether an empty report contradicts stored rows, or follows one that did.

    Without the second test, an empty report of yesterday alone would be stored as a day of no spend.
    """
    days = set(window) - await days_read_since(session, source.id, window, requested_at)
    statement = for_report(_SQL["suspect"], source.report)
    return bool(days and (await session.fetch_one(statement, **source.sql_values, days=sorted(days))).suspect)


async def refuse_if_empty_twice(warehouse: Warehouse, spec: AdsSpec, now: datetime) -> None:
    """Allow no new request if every source of `spec` has had two suspect empty reports within a day."""
    empty_twice = {row.id for row in await warehouse.fetch(_SQL["empty_twice"], since=now - DAY)}
    if not spec.explicit and empty_twice.issuperset(spec.source_ids):
        raise empty_report_error(())


def empty_report_error(named: Sequence[AdsSource]) -> EmptyReport:
    which = f" ({', '.join(f'{s.profile.marketplace} {s.product}' for s in named)})" if named else ""
    return EmptyReport(
        f"Amazon's report is empty where the warehouse holds spend{which}, so the stored rows were kept. It is asked "
        "for at most twice a day. If the spend is really gone, run `sellerflow backfill --start DATE --end DATE`"
    )


async def replace_days(session: Session, source: AdsSource, days: list[date], read_at: datetime) -> int:
    """Make a source's stored rows for `days` equal its staged ones. Return how many were added, changed or removed."""
    report, read_on = source.report, source.profile.yesterday(read_at) + DAY
    bound = vars(source.profile) | source.sql_values | {"days": days, "read_on": read_on}
    parts = {"old_rows": _SQL["old_rows"], "new_rows": for_report(_SQL["new_rows"], report)}

    async def run(name: str) -> int:
        return await session.execute(for_report(_SQL[name], report, **parts), **bound)

    # This coverage was read while planning, so it only says whether the quicker statement is worth a try.
    seem_new = source.coverage.missing(Window(days[0], days[-1])) == days
    if not (seem_new and (changed := await run("insert_if_none_stored"))):
        changed = await run("merge") + await run("delete_vanished")
    await drop_disproved_refusal(session, source)
    return changed

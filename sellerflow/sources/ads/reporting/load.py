"""Replace stored days with a report's rows, in one transaction with their coverage. An older report never wins.

Amazon sometimes returns an empty report by mistake. One that would erase stored spend is "suspect": it changes no
row, and sets the source's `doubted_from` until a report with rows is loaded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from psycopg.sql import SQL, Identifier

from sellerflow.core.days import DAY, Window
from sellerflow.core.text import quote
from sellerflow.errors import EmptyReport, MalformedReport
from sellerflow.ingest.reports.requests import Request, close_request
from sellerflow.sources.ads.eligibility import drop_disproved_refusal, drop_unconfirmed_refusals
from sellerflow.sources.ads.reporting.specs import AdsSpec
from sellerflow.sources.ads.reporting.staging import Rows, sql_for_columns, stage_rows
from sellerflow.sources.ads.sources import AdsSource
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.coverage import claim_days, days_read_since, lock_source, record_good_pull
from sellerflow.warehouse.driver_errors import BadValue
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
# A key column may be null, and a search term may be too long for an index entry.
_KEY = "left(coalesce(staged.{0}, ''), 500)"
_POSITIVE = r"^(?=.*[1-9])[0-9]{1,20}(\.[0-9]{1,20})?(E[0-9])?$"
# A report may give today's budget for a past day, so the first one that is stored for a day stays.
_FIRST_BUDGET = "CASE WHEN old.budget IS NULL THEN new.{0} ELSE old.{0} END"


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
    table, metric = Identifier("raw", source.report.table), Identifier(source.report.main_metric)
    statement = _SQL["suspect"].format(table=table, main_metric=metric)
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
    report = source.report
    kept = (*report.budget, "budget_read_on") if report.budget else ()
    values = (*report.labels, *report.metrics, *kept)
    parts = {
        "table": Identifier("raw", report.table),
        "keys": sql_for_columns("{0}", report.keys),
        "staged_keys": sql_for_columns(f"{_KEY} AS {{0}}", report.keys),
        "grouped_keys": sql_for_columns(_KEY, report.keys),
        "same_keys": sql_for_columns("old.{0} = new.{0}", report.keys, " AND "),
        "labels": sql_for_columns("max({0}) AS {0}", report.labels),
        "metrics": sql_for_columns("sum({0}) AS {0}", report.metrics),
        "budget": _SQL["budget"] if kept else SQL(""),
        "values": sql_for_columns("{0}", values),
        "old_values": sql_for_columns("old.{0}", values),
        "new_values": sql_for_columns("new.{0}", values),
        "updated_values": SQL(", ").join(
            SQL(_FIRST_BUDGET if column in kept else "new.{0}").format(Identifier(column))
            for column in values
        ),
        "new_keys": sql_for_columns("new.{0}", report.keys),
    }
    read_on = source.profile.yesterday(read_at) + DAY
    bound = (
        vars(source.profile) | source.sql_values | {"days": days, "read_on": read_on, "positive": _POSITIVE}
    )
    await session.execute(_SQL["plan_for_bulk"])
    removed = await session.execute(_SQL["delete_vanished"].format(**parts), **bound)
    written = await session.execute(_SQL["merge"].format(**parts), **bound)
    await drop_disproved_refusal(session, source)
    return removed + written

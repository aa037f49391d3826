"""Replace stored days with a report's rows: in one transaction with their coverage, and never with older figures."""

from dataclasses import dataclass
from datetime import date, datetime

from psycopg.sql import Identifier

from sellerflow.core.days import Window
from sellerflow.core.text import quote
from sellerflow.errors import MalformedReport
from sellerflow.sources.ads.eligibility import drop_disproved_refusal, drop_unconfirmed_refusals
from sellerflow.sources.ads.reporting.requests import ReportSpec, Request, close_request, record_doubt
from sellerflow.sources.ads.reporting.staging import Rows, listed, stage
from sellerflow.sources.ads.reports import ReportType
from sellerflow.sources.ads.sources import AdsSource
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.coverage import claim_days, days_read_since, lock_source, record_good_pull
from sellerflow.warehouse.driver_errors import BadValue
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
# A part of a key may be absent, and a shopper's search may be longer than an index entry can be.
_KEY = "left(coalesce(staged.{0}, ''), 500)"


@dataclass
class Loaded:
    rows: int = 0
    changed: int = 0
    days: int = 0
    doubted: tuple[AdsSource, ...] = ()
    """Sources for which the report was empty and was not believed."""
    overruled: int = 0
    """Stored rows that an empty report removed, because a person asked for its dates."""


async def load_report(
    warehouse: Warehouse, order: ReportSpec, request: Request, rows: Rows, now: datetime
) -> Loaded:
    loaded = Loaded()
    try:
        async with warehouse.transaction() as session:
            counts = await stage(session, order.report, rows, request.window)
            # Always in the order of their ids, so that two loads cannot wait for each other.
            for source in sorted(order.sources, key=lambda source: source.id):
                await _load_source(session, source, request, counts.get(source.id, 0), loaded)
            await close_request(session, request, "loaded", now)
    except BadValue as error:
        raise MalformedReport(f"the downloaded report is damaged ({quote(error.cause)})") from None
    return loaded


async def _load_source(
    session: Session, source: AdsSource, request: Request, count: int, loaded: Loaded
) -> None:
    stamp = request.requested_at
    window = request.window & Window(date.min, source.profile.yesterday(stamp))
    await lock_source(session, source.id)
    if not (count or request.overrule) and await _is_doubtful(session, source, window, stamp):
        await session.execute(_SQL["raise_doubt"], source_id=source.id, start=window.start)
        await record_doubt(session, request, source.id)
        loaded.doubted += (source,)
        return
    loaded.rows += count
    if days := await claim_days(session, source.id, window, stamp, request.api):
        changed = await replace_days(session, source, days)
        await session.execute(_SQL["end_doubt"], source_id=source.id, end=days[-1])
        await drop_unconfirmed_refusals(session, source, request.planned_at)
        loaded.changed += changed
        loaded.days += len(days)
        loaded.overruled += changed if request.overrule and not count else 0
    if window.end >= source.profile.yesterday(request.planned_at):
        await record_good_pull(session, source.id, stamp)


async def _is_doubtful(session: Session, source: AdsSource, window: Window, stamp: datetime) -> bool:
    """Whether an empty report contradicts stored rows, or follows one that did.

    Without the second, a request for yesterday alone would meet no stored row and pass as a day of no spend.
    """
    days = set(window) - await days_read_since(session, source.id, window, stamp)
    report = source.report
    statement = _SQL["doubtful"].format(table=_table(report), evidence=Identifier(report.evidence))
    return bool(days and (await session.fetch_one(statement, **_scope(source, sorted(days)))).doubtful)


async def replace_days(session: Session, source: AdsSource, days: list[date]) -> int:
    """Make a source's stored rows for `days` equal its staged ones. Return how many were added, changed or removed."""
    report, profile = source.report, source.profile
    values = (*report.labels, *report.metrics)
    parts = {
        "table": _table(report),
        "keys": listed("{0}", report.keys),
        "staged_keys": listed(f"{_KEY} AS {{0}}", report.keys),
        "grouped_keys": listed(_KEY, report.keys),
        "same_keys": listed("old.{0} = new.{0}", report.keys, " AND "),
        "labels": listed("max({0}) AS {0}", report.labels),
        "metrics": listed("sum({0}) AS {0}", report.metrics),
        "values": listed("{0}", values),
        "old_values": listed("old.{0}", values),
        "new_values": listed("new.{0}", values),
        "new_keys": listed("new.{0}", report.keys),
    }
    scope = _scope(source, days)
    await session.execute(_SQL["plan_for_bulk"])
    removed = await session.execute(_SQL["delete_vanished"].format(**parts), **scope)
    written = await session.execute(
        _SQL["merge"].format(**parts),
        **scope,
        account=profile.account,
        marketplace=profile.marketplace,
        currency=profile.currency,
    )
    await drop_disproved_refusal(session, source)
    return removed + written


def _table(report: ReportType) -> Identifier:
    return Identifier("raw", report.table)


def _scope(source: AdsSource, days: list[date]) -> dict[str, object]:
    return {
        "source_id": source.id,
        "profile_id": source.profile.profile_id,
        "product": source.product,
        "days": days,
    }

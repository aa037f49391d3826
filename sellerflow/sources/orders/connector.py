"""Orders as the rest of the product sees them.

The planner and the API's client are imported only when they are needed, because they load httpx.
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sellerflow.core.days import describe_days
from sellerflow.health.coverage import judge_coverage, lost_days, never_loaded
from sellerflow.health.verdict import State, Verdict
from sellerflow.ingest.connector import Connector, SourcePlanner, run_pruning
from sellerflow.ingest.probes import Findings, Probe, skipped
from sellerflow.ingest.scope import Scope
from sellerflow.pictures.calendar import LEGEND, Calendar, DayState, calendar_window, draw_calendars
from sellerflow.pictures.drawing import Section
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.sources.orders.streams import (
    API,
    BY_DATE,
    NAME,
    ROLE,
    Stream,
    is_on,
    read_streams,
    wanted_keys,
)
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_REPORTS_KEPT = timedelta(days=30)


def _planner(runtime: Runtime, scope: Scope) -> SourcePlanner:
    from sellerflow.sources.orders.planner import OrdersPlanner

    return OrdersPlanner(runtime, scope)


async def _freshness(runtime: Runtime, now: datetime) -> list[Verdict]:
    settings, streams, verdicts = runtime.settings, await read_streams(runtime), []
    for key in wanted_keys(settings):
        blank = Verdict(kind=NAME, account=key.owner, subject=key.report, state=State.STALE)
        if stream := streams.get(key):
            due, limit = stream.due(settings, now), settings.freshness.orders.stale_after
            verdicts.append(judge_coverage(blank, stream.coverage, due, UTC, limit, now))
            verdicts += lost_days(blank, stream.coverage, due)
            verdicts += _waiting_days(blank, stream, settings, now)
        else:
            verdicts.append(never_loaded(blank))
    return verdicts


def _waiting_days(blank: Verdict, stream: Stream, settings: Settings, now: datetime) -> list[Verdict]:
    missing, due = stream.coverage.missing(stream.history(settings, now)), stream.due(settings, now)
    if not (days := [day for day in missing if day not in due]):
        return []
    reason = f"{describe_days(days)} not read yet, as Amazon limits reports"
    fix = "Each run of `sellerflow backfill` reads up to a year more."
    return [replace(blank, subject="older orders", state=State.NOTICE, reason=reason, fix=fix)]


async def _sections(runtime: Runtime, now: datetime) -> list[Section]:
    settings, pictures = runtime.settings, []
    for stream in (await read_streams(runtime)).values():
        due = stream.due(settings, now)
        days, limit = calendar_window([stream.coverage], due.end), settings.freshness.orders.stale_after
        calendar = Calendar.of(stream.coverage, days, due, UTC, limit, now)
        pictures.append(draw_calendars(f"{stream.account} {stream.report.name}", [("", calendar, "")]))
    about = "Each UTC day on which orders were placed or changed. `sellerflow backfill` heals missing days."
    legend = tuple(entry for entry in LEGEND.items() if entry[0] is not DayState.NO_SPEND)
    return [Section(NAME, "Coverage of orders", about, tuple(pictures), legend)] if pictures else []


async def _doctor(probe: Probe) -> Findings:
    from sellerflow.amazon.reports import ReportsClient

    if not is_on(probe.runtime.settings.accounts[name := probe.account]):
        return {f"{name} SP-API orders": skipped(f"accounts.{name}.pull does not list orders")}
    call = ReportsClient(probe.sp_api, ROLE).check_access(BY_DATE.type)
    return await probe.check_role("orders", ROLE, call, "order reports can be read")


async def _close_expired_requests(runtime: Runtime) -> None:
    """A request stays open if its account stops pulling orders. Once Amazon has dropped the report, it is closed."""
    await run_pruning(runtime, _SQL["close"], api=API, before=runtime.clock.now() - _REPORTS_KEPT)


CONNECTOR = Connector(
    name=NAME,
    title="Orders",
    noun="order",
    credentials="sp_api",
    is_on=is_on,
    has_retention=True,
    planner=_planner,
    freshness=_freshness,
    doctor=_doctor,
    prune=_close_expired_requests,
    sections=_sections,
)

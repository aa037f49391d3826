"""Make a daily source's `Connector`, which judges each stream from its coverage and draws that as a calendar."""

from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

from sellerflow.core.days import DAY, Window, describe_days
from sellerflow.health.coverage import judge_coverage, lost_days, never_loaded
from sellerflow.health.verdict import State, Verdict
from sellerflow.ingest.connector import Connector
from sellerflow.ingest.daily.planner import DailyPlanner
from sellerflow.ingest.daily.source import DailySource
from sellerflow.pictures.calendar import LEGEND, Calendar, DayState, calendar_window, draw_calendars
from sellerflow.pictures.drawing import Section
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.warehouse.coverage import Coverage, read_coverage

_LOST_FIX = "Each nightly run asks for them again. Until Amazon gives them, totals over those days read low."


def daily_connector(source: DailySource, **fields: Any) -> Connector:
    """`fields` are those of `Connector`. Give `title`, `noun` and `doctor`, and any other to replace its default."""
    defaults: dict[str, Any] = {
        "credentials": "sp_api",
        "planner": partial(DailyPlanner, source),
        "freshness": partial(_judge_streams, source),
        "sections": partial(calendar_sections, source),
    }
    return Connector(name=source.name, is_on=source.is_on, **defaults | fields)


async def _judge_streams(source: DailySource, runtime: Runtime, now: datetime) -> list[Verdict]:
    if not (keys := source.keys(runtime.settings)):
        return []
    known = await read_coverage(runtime.warehouse, source.name)
    verdicts: list[Verdict] = []
    for account, key in keys.items():
        blank = Verdict(kind=source.name, account=account, subject=source.report, state=State.STALE)
        if not (coverage := known.get(key)):
            verdicts.append(never_loaded(blank))
            continue
        verdicts += _judge_days(source, runtime.settings, blank, coverage, now)
        verdicts += await source.extra_verdicts(runtime, blank, coverage)
    return verdicts


def _judge_days(
    source: DailySource, settings: Settings, blank: Verdict, coverage: Coverage, now: datetime
) -> list[Verdict]:
    """Every gap that can be healed is stale, unless no pull missed it or it has already been reported as lost.

    Otherwise an upgrade, or a person who reads some old days, would set off an alarm.
    """
    healable = source.healable_window(settings, now, coverage)
    first_due = min(source.history(settings, now).start, coverage.first_unreported_day)
    due = healable & Window(first_due, date.max)
    verdicts = [judge_coverage(blank, coverage, due, UTC, source.policy(settings).pull_stale_after, now)]
    if older := coverage.missing(Window(healable.start, due.start - DAY)):
        reason = f"missing {describe_days(older)}, which the next nightly runs will read"
        subject, fix = f"{blank.subject} backlog", "To read them sooner, run `sellerflow backfill`."
        verdicts.append(replace(blank, subject=subject, state=State.NOTICE, reason=reason, fix=fix))
    return verdicts + [replace(notice, fix=_LOST_FIX) for notice in lost_days(blank, coverage, healable)]


async def calendar_sections(
    source: DailySource, runtime: Runtime, now: datetime, *, only_gaps: bool = False
) -> list[Section]:
    """With `only_gaps`, a stream that lacks no day is left out."""
    limit = source.policy(runtime.settings).pull_stale_after
    known = await read_coverage(runtime.warehouse, source.name)
    streams = {account: known[key] for account, key in source.keys(runtime.settings).items() if key in known}
    if not streams:
        return []
    days, pictures = calendar_window(streams.values(), source.today(now) - DAY), []
    for account, coverage in streams.items():
        healable = source.healable_window(runtime.settings, now, coverage)
        calendar = Calendar.of(coverage, days, healable, UTC, limit, now)
        if calendar.gap_lines or not only_gaps:
            pictures.append(draw_calendars(account, [("", calendar, "")]))
    about = f"Each day from {days}. Missing days can still be healed with `sellerflow backfill`."
    legend = tuple(entry for entry in LEGEND.items() if entry[0] is not DayState.NO_SPEND)
    return (
        [Section(source.name, f"Coverage of {source.report}", about, tuple(pictures), legend)]
        if pictures
        else []
    )

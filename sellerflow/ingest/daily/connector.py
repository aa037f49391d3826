"""Make a daily source's `Connector`, which judges each stream from its coverage and draws that as a calendar."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from sellerflow.health.coverage import judge_coverage, lost_days, never_loaded
from sellerflow.health.verdict import State, Verdict
from sellerflow.ingest.connector import Connector
from sellerflow.ingest.daily.planner import DailyPlanner
from sellerflow.ingest.daily.source import DailySource
from sellerflow.pictures.calendar import LEGEND, Calendar, DayState, calendar_window, draw_calendars
from sellerflow.pictures.drawing import Section
from sellerflow.runtime import Runtime
from sellerflow.warehouse.coverage import read_coverage

_REREAD_FIX = "Amazon may still have them: run `sellerflow backfill --start DATE --end DATE`."


def daily_connector(source: DailySource, **fields: Any) -> Connector:
    """`fields` are those of `Connector`. Give `title`, `noun` and `doctor`, and any other to replace its default."""
    defaults: dict[str, Any] = {
        "credentials": "sp_api",
        "planner": partial(DailyPlanner, source),
        "freshness": partial(_judge_streams, source),
        "sections": partial(_calendar_sections, source),
    }
    return Connector(name=source.name, is_on=source.is_on, has_data=source.has_data, **defaults | fields)


async def _judge_streams(source: DailySource, runtime: Runtime, now: datetime) -> list[Verdict]:
    limit = source.policy(runtime.settings).pull_stale_after
    window = source.backfill_window(runtime.settings, now)
    known = await read_coverage(runtime.warehouse, source.name)
    verdicts: list[Verdict] = []
    for account, key in source.keys(runtime.settings).items():
        blank = Verdict(kind=source.name, account=account, subject=source.report, state=State.STALE)
        if not (coverage := known.get(key)):
            verdicts.append(never_loaded(blank))
            continue
        verdicts.append(judge_coverage(blank, coverage, window, UTC, limit, now))
        verdicts += [replace(notice, fix=_REREAD_FIX) for notice in lost_days(blank, coverage, window)]
        verdicts += await source.extra_verdicts(runtime, blank, coverage)
    return verdicts


async def _calendar_sections(source: DailySource, runtime: Runtime, now: datetime) -> list[Section]:
    limit = source.policy(runtime.settings).pull_stale_after
    window = source.backfill_window(runtime.settings, now)
    known = await read_coverage(runtime.warehouse, source.name)
    streams = {account: known[key] for account, key in source.keys(runtime.settings).items() if key in known}
    if not streams:
        return []
    days = calendar_window(streams.values(), window.end)
    pictures = tuple(
        draw_calendars(account, [("", Calendar.of(coverage, days, window, UTC, limit, now), "")])
        for account, coverage in streams.items()
    )
    about = f"Each day from {days}. Missing days can still be healed with `sellerflow backfill`."
    legend = tuple(entry for entry in LEGEND.items() if entry[0] is not DayState.NO_SPEND)
    return [Section(source.name, f"Coverage of {source.report}", about, pictures, legend)]

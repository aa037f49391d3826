"""Judge each stream of a daily source from its coverage, and draw that coverage as a calendar."""

from dataclasses import replace
from datetime import UTC, datetime

from sellerflow.health.coverage import judge_coverage, lost_days, never_loaded
from sellerflow.health.verdict import State, Verdict
from sellerflow.ingest.daily.source import DailySource
from sellerflow.pictures.calendar import LEGEND, Calendar, DayState, calendar_window, draw_calendar
from sellerflow.pictures.drawing import Section
from sellerflow.runtime import Runtime
from sellerflow.warehouse.coverage import read_coverage

_REREAD_FIX = "Amazon may still have them: run `sellerflow backfill --start DATE --end DATE`."


async def judge_streams(source: DailySource, runtime: Runtime, now: datetime) -> list[Verdict]:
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


async def calendar_sections(source: DailySource, runtime: Runtime, now: datetime) -> list[Section]:
    limit = source.policy(runtime.settings).pull_stale_after
    window = source.backfill_window(runtime.settings, now)
    known = await read_coverage(runtime.warehouse, source.name)
    streams = {account: known[key] for account, key in source.keys(runtime.settings).items() if key in known}
    if not streams:
        return []
    days = calendar_window(streams.values(), window.end)
    pictures = tuple(
        draw_calendar(account, Calendar.of(coverage, days, window, UTC, limit, now), days)
        for account, coverage in streams.items()
    )
    about = f"Each day from {days}. Missing days can still be healed with `sellerflow backfill`."
    legend = tuple(entry for entry in LEGEND.items() if entry[0] is not DayState.NO_SPEND)
    return [Section(source.name, f"Coverage of {source.report}", about, pictures, legend)]

"""Make a snapshot source's `Connector`, which judges each stream by its last good pull."""

from datetime import UTC, datetime
from functools import partial
from typing import Any

from sellerflow.core.days import DAY, Window
from sellerflow.health.coverage import judge_coverage, never_loaded
from sellerflow.health.verdict import State, Verdict
from sellerflow.ingest.connector import Connector
from sellerflow.ingest.snapshot.pull import SnapshotPlanner
from sellerflow.ingest.snapshot.source import SnapshotSource
from sellerflow.pictures.calendar import Calendar, DayState, calendar_window, draw_calendars
from sellerflow.pictures.drawing import Section
from sellerflow.runtime import Runtime
from sellerflow.warehouse.coverage import read_coverage


def snapshot_connector(source: SnapshotSource, **fields: Any) -> Connector:
    """`fields` are those of `Connector`. Give `title`, `noun`, `is_on` and `doctor`. Others replace defaults."""
    defaults: dict[str, Any] = {
        "credentials": "sp_api",
        "planner": partial(SnapshotPlanner, source),
        "freshness": partial(_judge_streams, source),
        "sections": partial(pull_sections, source, fields["title"]),
    }
    return Connector(name=source.name, **defaults | fields)


async def _judge_streams(source: SnapshotSource, runtime: Runtime, now: datetime) -> list[Verdict]:
    if not (keys := source.keys(runtime.settings)):
        return []
    limit = source.policy(runtime.settings).stale_after
    known = await read_coverage(runtime.warehouse, source.name)
    no_days = Window(now.date(), now.date() - DAY)
    verdicts: list[Verdict] = []
    for key in keys:
        blank = Verdict(kind=source.name, account=key.owner, subject=key.report, state=State.STALE)
        if coverage := known.get(key):
            verdicts.append(judge_coverage(blank, coverage, no_days, UTC, limit, now))
            verdicts += await source.extra_verdicts(runtime, blank, coverage)
        else:
            verdicts.append(never_loaded(blank))
    return verdicts


async def pull_sections(source: SnapshotSource, title: str, runtime: Runtime, now: datetime) -> list[Section]:
    """A calendar of the days on which each stream was read."""
    known = await read_coverage(runtime.warehouse, source.name)
    if not (streams := {key: known[key] for key in source.keys(runtime.settings) if key in known}):
        return []
    days, pictures = calendar_window(streams.values(), now.astimezone(UTC).date()), []
    for key, coverage in streams.items():
        states = dict.fromkeys(days, DayState.LOADED) | dict.fromkeys(
            coverage.missing(days), DayState.NOT_DUE
        )
        last = coverage.last_good_at
        caption = f"Last read on {last.astimezone(UTC):%Y-%m-%d at %H:%M} UTC" if last else "Never read"
        rows = [("", Calendar(states, (), ()), "")]
        pictures.append(draw_calendars(f"{key.owner} {key.report}".strip(), rows, caption))
    about = f"Each day from {days}. Every pull reads the source whole, so a day without one is no gap."
    legend = ((DayState.LOADED, "read"), (DayState.NOT_DUE, "not read"))
    return [Section(source.name, f"{title}: days read", about, tuple(pictures), legend)]

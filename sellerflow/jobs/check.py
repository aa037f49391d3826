"""Judge every source, the feeds and the settings."""

from datetime import datetime
from functools import partial

from sellerflow.accounts.names import refuse_renamed_accounts
from sellerflow.alerts.store import read_problems
from sellerflow.core.summary import Grid
from sellerflow.feeds.status.freshness import judge_feeds
from sellerflow.health.advice import put_action_first
from sellerflow.health.verdict import Health, State, Verdict
from sellerflow.ingest.connector import Judge, Measurement, catch_fault
from sellerflow.ingest.probes import REPORT_FIX
from sellerflow.jobs.judges import empty_shelf
from sellerflow.jobs.judges.lost_tables import add_unusable_blocks, judge_lost_tables
from sellerflow.jobs.judges.notices import judge_expiry, judge_taken_names
from sellerflow.runtime import Runtime
from sellerflow.sources import load_connectors

_FRESHNESS, _EARLY_WARNINGS = "freshness check", "early warnings"


async def check_health(runtime: Runtime, *, record: bool = False) -> Health:
    """This makes no call to Amazon. It writes only with `record`, which a check that sends alerts passes."""
    await refuse_renamed_accounts(runtime.warehouse, runtime.settings)
    now, connectors = runtime.clock.now(), load_connectors()
    verdicts = await judge_lost_tables(runtime, now)
    for each in connectors:
        verdicts += await _judge_source(runtime, now, each.name, _FRESHNESS, each.freshness)
    verdicts += await judge_feeds(runtime, now)
    for each in connectors:
        verdicts += await _judge_source(runtime, now, each.name, _EARLY_WARNINGS, each.early_warnings)
    verdicts += await _judge_source(
        runtime, now, empty_shelf.KIND, _EARLY_WARNINGS, partial(empty_shelf.judge_shelves, record=record)
    )
    verdicts += await judge_expiry(runtime, now) + await judge_taken_names(runtime, now)
    return Health(now, await add_unusable_blocks(runtime, now, [put_action_first(each) for each in verdicts]))


async def _judge_source(
    runtime: Runtime, now: datetime, name: str, subject: str, judge: Judge
) -> list[Verdict]:
    """If the judge raises, the source is stale. Its open problems stay open, since nothing shows that they ended."""
    with catch_fault() as faults:
        return await judge(runtime, now)
    fault = Verdict(
        kind=name,
        subject=subject,
        state=State.STALE,
        reason="it failed",
        last_error=faults[0],
        fix=REPORT_FIX,
    )
    problems = (await read_problems(runtime.warehouse)).values() if subject == _FRESHNESS else ()
    still_open = [each.verdict for each in problems if each.verdict.kind == name]
    return [fault, *(each for each in still_open if each.subject not in (_FRESHNESS, _EARLY_WARNINGS))]


async def read_measurements(runtime: Runtime) -> list[Measurement]:
    """The figures that the sources add to `status`. A source that raises gets one row with the cause."""
    measurements: list[Measurement] = []
    for each in load_connectors():
        with catch_fault() as faults:
            measurements += await each.measurements(runtime)
        if faults:
            grid = Grid(f"{each.title} could not be measured:", ("Cause",), (tuple(faults),))
            measurements.append(Measurement(f"{each.name}_errors", faults, grid))
    return measurements

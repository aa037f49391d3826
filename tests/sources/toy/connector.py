"""A toy source, to copy for a real one: each SKU's visits by day, from a made-up operation of the SP-API.

`status` imports this module and must not load httpx, so `load` is imported only inside functions.
"""

from functools import partial
from typing import Any

from sellerflow.ingest.connector import Connector
from sellerflow.ingest.daily.health import calendar_sections, judge_streams
from sellerflow.ingest.daily.planner import DailyPlanner
from sellerflow.ingest.daily.source import DailyPolicy, DailySource, DayLoader, Stream
from sellerflow.ingest.probes import Findings, Probe
from sellerflow.ingest.pruning import run_pruning
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


def _loader(runtime: Runtime, stream: Stream) -> DayLoader[Any]:
    from .load import VisitsLoader

    return VisitsLoader(runtime, stream)


async def _doctor(probe: Probe) -> Findings:
    from .load import list_visits

    call = list_visits(probe.sp_api, probe.runtime.clock.now().date())
    return await probe.check_role("visits", "Brand Analytics", call, "visits can be read")


async def _prune(runtime: Runtime) -> None:
    await run_pruning(runtime, _SQL["prune"])


SOURCE = DailySource(
    name="toy",
    report="visits",
    origin="toy",
    is_on=lambda account: bool(account.sp_api),
    policy=lambda settings: DailyPolicy(lookback_days=3, history_days=7),
    loader=_loader,
)
CONNECTOR = Connector(
    name=SOURCE.name,
    title="Visits",
    noun="visit",
    credentials="sp_api",
    is_on=SOURCE.is_on,
    planner=partial(DailyPlanner, SOURCE),
    freshness=partial(judge_streams, SOURCE),
    has_data=SOURCE.has_data,
    doctor=_doctor,
    prune=_prune,
    sections=partial(calendar_sections, SOURCE),
)

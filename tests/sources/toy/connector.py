"""A toy source, to copy for a real one: each SKU's visits by day, from a made-up operation of the SP-API.

`status` imports this module and must not load httpx, so `load` is imported only inside functions.
"""

from typing import Any

from sellerflow.ingest.connector import run_pruning
from sellerflow.ingest.daily.connector import daily_connector
from sellerflow.ingest.daily.source import DailyPolicy, DailySource, DayLoader, Stream
from sellerflow.ingest.probes import Findings, Probe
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
    # A real source also has a setting that is off by default: `account.sp_api and account.visits`.
    is_on=lambda account: bool(account.sp_api),
    policy=lambda settings: DailyPolicy(lookback_days=3, history_days=7),
    loader=_loader,
)
CONNECTOR = daily_connector(SOURCE, title="Visits", noun="visit", doctor=_doctor, prune=_prune)

"""Settlements as the rest of the product sees them.

The loader and the API's client are imported only when they are needed, because they load httpx.
"""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from sellerflow.ingest.daily.connector import calendar_sections, daily_connector
from sellerflow.ingest.daily.source import DailySource, DayLoader, Stream
from sellerflow.ingest.probes import Findings, Probe, skipped
from sellerflow.pictures.drawing import Section
from sellerflow.runtime import Runtime
from sellerflow.sources.settlements import days
from sellerflow.sources.settlements.lag import judge_data_age, lag_measurements, prune_lags
from sellerflow.sources.settlements.page import lag_sections


def _loader(runtime: Runtime, stream: Stream) -> DayLoader[Any]:
    from sellerflow.sources.settlements.load import SettlementsLoader

    return SettlementsLoader(runtime, stream)


async def _doctor(probe: Probe) -> Findings:
    from sellerflow.amazon.finances import list_transactions

    if not probe.runtime.settings.accounts[name := probe.account].settlements:
        return {f"{name} SP-API settlements": skipped(f"accounts.{name}.settlements is false")}
    before = probe.runtime.clock.now() - timedelta(hours=1)
    call = list_transactions(probe.sp_api, before - timedelta(minutes=1), before, None)
    return await probe.check_role("settlements", "Finance and Accounting", call, "transactions can be read")


async def _sections(runtime: Runtime, now: datetime) -> list[Section]:
    gaps = await calendar_sections(SOURCE, runtime, now, only_gaps=True)
    return [*(replace(each, key="settlement-gaps") for each in gaps), *await lag_sections(runtime, now)]


SOURCE = DailySource(
    name="settlements",
    report="transactions",
    origin="finances",
    is_on=lambda account: account.pulls_settlements,
    policy=days.policy,
    loader=_loader,
    delay=days.MIN_AGE,
    reads_today=True,
    unsettled_days=days.unsettled_days,
    outdated_days=days.outdated_days,
    keep_outdated=days.keep_outdated,
    extra_verdicts=judge_data_age,
)
CONNECTOR = daily_connector(
    SOURCE,
    title="Settlements",
    noun="settlement",
    doctor=_doctor,
    prune=prune_lags,
    sections=_sections,
    measurements=lag_measurements,
)

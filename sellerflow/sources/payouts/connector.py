"""Payouts as the rest of the product sees them.

The loader and the API's client are imported only when they are needed, because they load httpx.
"""

from datetime import datetime, timedelta
from typing import Any

from sellerflow.ingest.probes import Findings, Probe, skipped
from sellerflow.ingest.snapshot.connector import pull_sections, snapshot_connector
from sellerflow.ingest.snapshot.source import (
    SnapshotLoader,
    SnapshotPolicy,
    SnapshotSource,
    Stream,
    account_keys,
)
from sellerflow.pictures.drawing import Section
from sellerflow.runtime import Runtime
from sellerflow.settings import Account, Settings
from sellerflow.sources.payouts.differences import judge_differences, payout_sections


def _is_on(account: Account) -> bool:
    return account.pulls("payouts")


def _policy(settings: Settings) -> SnapshotPolicy:
    return SnapshotPolicy(
        stale_after=settings.freshness.payouts.stale_after,
        timeout=settings.payouts.timeout,
        retries=settings.payouts.retries,
        retry_delay=settings.payouts.retry_delay,
    )


def _loader(runtime: Runtime, stream: Stream) -> SnapshotLoader[Any]:
    from sellerflow.sources.payouts.load import PayoutsLoader

    return PayoutsLoader(runtime, stream)


async def _doctor(probe: Probe) -> Findings:
    from sellerflow.amazon.payouts import LIST_GROUPS, list_groups

    if not _is_on(probe.runtime.settings.accounts[name := probe.account]):
        return {f"{name} SP-API payouts": skipped(f"accounts.{name}.pull does not list payouts")}
    before = probe.runtime.clock.now() - timedelta(hours=1)
    call = list_groups(probe.sp_api, before - timedelta(minutes=1), before)
    return await probe.check_role("payouts", LIST_GROUPS.role, call, "payouts can be read")


async def _sections(runtime: Runtime, now: datetime) -> list[Section]:
    return await payout_sections(runtime, now) + await pull_sections(SOURCE, CONNECTOR.title, runtime, now)


SOURCE = SnapshotSource(
    name="payouts",
    origin="finances",
    keys=account_keys("payouts", _is_on),
    policy=_policy,
    loader=_loader,
    extra_verdicts=judge_differences,
)
CONNECTOR = snapshot_connector(
    SOURCE, title="Payouts", noun="payout", is_on=_is_on, doctor=_doctor, sections=_sections
)

"""FBA stock as the rest of the product sees it.

The loader and the API's client are imported only when they are needed, because they load httpx.
"""

from dataclasses import replace
from datetime import UTC
from typing import Any

from sellerflow.health.verdict import State, Verdict
from sellerflow.ingest.probes import Findings, Probe, skipped
from sellerflow.ingest.snapshot.connector import snapshot_connector
from sellerflow.ingest.snapshot.source import SnapshotLoader, SnapshotPolicy, SnapshotSource, Stream
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.sources.fba_stock.pools import pool_names
from sellerflow.warehouse.coverage import Coverage, SourceKey
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


def _keys(settings: Settings) -> list[SourceKey]:
    return [
        SourceKey(name, account.stored_seller_key, pool)
        for name, account in settings.accounts.items()
        if account.pulls("fba_stock")
        for pool in dict.fromkeys(pool_names(account).values())
    ]


def _policy(settings: Settings) -> SnapshotPolicy:
    return SnapshotPolicy(stale_after=settings.freshness.fba_stock.stale_after, **dict(settings.fba_stock))


def _loader(runtime: Runtime, stream: Stream) -> SnapshotLoader[Any]:
    from sellerflow.sources.fba_stock.load import StockLoader

    return StockLoader(runtime, stream)


async def _judge_pool(runtime: Runtime, blank: Verdict, coverage: Coverage) -> list[Verdict]:
    """Say so if a pool has no stock at all."""
    if not coverage.last_good_at:
        return []
    name, day = blank.account, coverage.last_good_at.astimezone(UTC).date()
    codes = [
        code for code, pool in pool_names(runtime.settings.accounts[name]).items() if pool == blank.subject
    ]
    if await runtime.warehouse.fetch(_SQL["listed"], account=name, codes=codes, day=day):
        return []
    reason = "Amazon lists no FBA stock there"
    fix = f"If the account uses no FBA anywhere, remove fba_stock from accounts.{name}.pull."
    return [replace(blank, subject=f"pool {blank.subject}", state=State.NOTICE, reason=reason, fix=fix)]


async def _doctor(probe: Probe) -> Findings:
    from sellerflow.amazon.fba_inventory import GET_SUMMARIES, get_summaries

    account = probe.runtime.settings.accounts[name := probe.account]
    if not account.pulls("fba_stock"):
        return {f"{name} SP-API FBA stock": skipped(f"accounts.{name}.pull does not list fba_stock")}
    call = get_summaries(probe.sp_api, account.marketplaces[0], {})
    return await probe.check_role("FBA stock", GET_SUMMARIES.role, call, "the app may read it")


SOURCE = SnapshotSource(
    name="fba_stock",
    origin="fba inventory",
    keys=_keys,
    policy=_policy,
    loader=_loader,
    extra_verdicts=_judge_pool,
)
CONNECTOR = snapshot_connector(
    SOURCE,
    title="FBA stock",
    noun="FBA stock",
    is_on=lambda account: account.pulls("fba_stock"),
    doctor=_doctor,
)

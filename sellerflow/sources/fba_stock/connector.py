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
from sellerflow.sources.fba_stock.pools import pools_of
from sellerflow.warehouse.coverage import Coverage, SourceKey
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_MIN_SKUS_COMPARED = 3


def _keys(settings: Settings) -> list[SourceKey]:
    return [
        SourceKey(name, account.stored_seller_key, pool)
        for name, account in settings.accounts.items()
        if account.pulls("fba_stock")
        for pool in pools_of(account)
    ]


def _policy(settings: Settings) -> SnapshotPolicy:
    return SnapshotPolicy(stale_after=settings.freshness.fba_stock.stale_after, **dict(settings.fba_stock))


def _loader(runtime: Runtime, stream: Stream) -> SnapshotLoader[Any]:
    from sellerflow.sources.fba_stock.load import StockLoader

    return StockLoader(runtime, stream)


async def _judge_pool(runtime: Runtime, blank: Verdict, coverage: Coverage) -> list[Verdict]:
    """Say so if a pool has no stock at all, or if its marketplaces seem not to share theirs."""
    if not coverage.last_good_at:
        return []
    name, pool, day = blank.account, blank.subject, coverage.last_good_at.astimezone(UTC).date()
    found = await runtime.warehouse.fetch_one(_SQL["compare"], account=name, pool=pool, day=day)
    notice = replace(blank, subject=f"pool {pool}", state=State.NOTICE)
    if not found.listed:
        fix = f"If the account uses no FBA anywhere, remove fba_stock from accounts.{name}.pull."
        return [replace(notice, reason="Amazon lists no FBA stock there", fix=fix)]
    if found.differing * 2 <= found.compared or found.compared < _MIN_SKUS_COMPARED:
        return []
    codes = pools_of(runtime.settings.accounts[name])[pool]
    reason = (
        f"{', '.join(codes)} report different stock for most SKUs, and only the largest figure is counted"
    )
    fix = f'List each that has its own stock in accounts.{name}.fba_pools, such as ["{codes[-1]}"].'
    return [replace(notice, reason=reason, fix=fix, dedup_key="not shared")]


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

"""Ad reports as the rest of the product sees them.

The planner and the doctor are imported only when they are needed, because they load httpx.
"""

from datetime import timedelta

from sellerflow.ingest.connector import Connector, SourcePlanner, run_pruning
from sellerflow.ingest.probes import Findings, Probe
from sellerflow.ingest.reports.requests import open_requests
from sellerflow.ingest.scope import Scope
from sellerflow.runtime import Runtime
from sellerflow.settings import Account
from sellerflow.sources.ads.early_warnings import early_warnings
from sellerflow.sources.ads.freshness import judge_ads
from sellerflow.sources.ads.page import ads_sections
from sellerflow.sources.ads.sources import active_sources
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
# One run with fewer accounts or reports in its settings must not close requests that the usual runs wait for.
_ABANDONED_AFTER = timedelta(days=7)


def _marketplaces(account: Account) -> list[str]:
    return [code for code in account.marketplaces if account.ads and code not in account.ads.skip]


def _planner(runtime: Runtime, scope: Scope) -> SourcePlanner:
    from sellerflow.sources.ads.planner import AdsPlanner

    return AdsPlanner(runtime, scope, CONNECTOR.accounts_in(scope, runtime.settings))


async def _has_profiles(runtime: Runtime, account: str) -> bool:
    return bool(await runtime.warehouse.execute(_SQL["profiles"], account=account))


async def _doctor(probe: Probe) -> Findings:
    from sellerflow.sources.ads.doctor import check_ads

    return await check_ads(probe)


async def _close_abandoned_requests(runtime: Runtime) -> None:
    """Close the old report requests that no backfill with these settings would resume."""
    settings, before = runtime.settings, runtime.clock.now() - _ABANDONED_AFTER
    still_open = await open_requests(runtime.warehouse, "v3", "v1")
    if not (old := [request for request in still_open if request.requested_at < before]):
        return
    sources = {source.id for source in await active_sources(runtime)}
    resumable = {("load", settings.ads.api, name) for name, each in settings.accounts.items() if each.ads}
    ids = [
        each.id
        for each in old
        if each.account not in settings.origin.unusable
        and ((each.purpose, each.api, each.account) not in resumable or sources.isdisjoint(each.source_ids))
    ]
    await run_pruning(runtime, _SQL["close"], ids=ids)


CONNECTOR = Connector(
    name="ads",
    title="Ads",
    noun="ad report",
    credentials="ads",
    is_on=lambda account: bool(account.ads),
    marketplaces=_marketplaces,
    has_retention=True,
    planner=_planner,
    freshness=judge_ads,
    early_warnings=early_warnings,
    has_data=_has_profiles,
    doctor=_doctor,
    prune=_close_abandoned_requests,
    sections=ads_sections,
)

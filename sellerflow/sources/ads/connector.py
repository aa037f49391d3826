"""Ad reports as the rest of the product sees them.

The planner and the doctor are imported only when they are needed, because they load httpx.
"""

from datetime import datetime

from psycopg.sql import SQL

from sellerflow.health.verdict import Verdict
from sellerflow.ingest.connector import Connector, SourcePlanner
from sellerflow.ingest.probes import Findings, Probe
from sellerflow.ingest.scope import Scope
from sellerflow.runtime import Runtime
from sellerflow.settings import Account
from sellerflow.sources.ads.early_warnings import judge_queue_times, judge_spend
from sellerflow.sources.ads.freshness import judge_ads
from sellerflow.sources.ads.page import ads_sections
from sellerflow.sources.ads.pruning import close_abandoned_requests

_PROFILES = SQL("SELECT FROM sellerflow.ad_profiles WHERE account = %(account)s")


def _marketplaces(account: Account) -> list[str]:
    return [code for code in account.marketplaces if account.ads and code not in account.ads.skip]


def _planner(runtime: Runtime, scope: Scope) -> SourcePlanner:
    from sellerflow.sources.ads.planner import AdsPlanner

    return AdsPlanner(runtime, scope, CONNECTOR.accounts_in(scope, runtime.settings))


async def _early_warnings(runtime: Runtime, now: datetime) -> list[Verdict]:
    return await judge_queue_times(runtime, now) + await judge_spend(runtime, now)


async def _has_profiles(runtime: Runtime, account: str) -> bool:
    return bool(await runtime.warehouse.execute(_PROFILES, account=account))


async def _doctor(probe: Probe) -> Findings:
    from sellerflow.sources.ads.doctor import check_ads

    return await check_ads(probe)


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
    early_warnings=_early_warnings,
    has_data=_has_profiles,
    doctor=_doctor,
    prune=close_abandoned_requests,
    sections=ads_sections,
)

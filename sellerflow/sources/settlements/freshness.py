"""Notice an account whose pulls succeed but bring no new transactions."""

from dataclasses import replace

from sellerflow.core.durations import rough_duration
from sellerflow.health.verdict import State, Verdict
from sellerflow.runtime import Runtime
from sellerflow.sources.settlements.lag import newest_posted_at
from sellerflow.warehouse.coverage import Coverage


async def judge_data_age(runtime: Runtime, blank: Verdict, coverage: Coverage) -> list[Verdict]:
    """The newest transaction's age is measured at the last good pull.

    If it were measured now, two days of normal lag plus the day between pulls would pass 72 hours before every night.
    """
    if not (last_good := coverage.last_good_at):
        return []
    limits = runtime.settings.freshness.settlements
    limit = limits.accounts.get(blank.account, limits.stale_after)
    newest = await newest_posted_at(runtime.warehouse, blank.account)
    verdict = replace(blank, subject="data age", last_good=last_good)
    quiet_since = newest or coverage.first_seen_at
    if last_good - quiet_since <= limit:
        return [replace(verdict, state=State.HEALTHY)]
    if newest:
        reason = f"the newest transaction was {rough_duration(last_good - newest)} old at the last good pull"
    else:
        reason = "Amazon has listed no transaction at all"
    fix = (
        "Compare with Seller Central's Payments page. If the account is that quiet, give it longer in "
        f"freshness.settlements.accounts.{blank.account}."
    )
    return [replace(verdict, reason=reason, since=quiet_since + limit, fix=fix)]

"""One check of every source."""

from collections.abc import Iterable

from sellerflow.accounts.names import refuse_renamed_accounts
from sellerflow.feeds.status.freshness import judge_feeds
from sellerflow.health.advice import cure_first
from sellerflow.health.verdict import Health, Verdict
from sellerflow.jobs.judges.expiry import judge_expiry
from sellerflow.jobs.judges.lost_tables import judge_lost_tables
from sellerflow.jobs.judges.taken_names import judge_taken_names
from sellerflow.jobs.judges.unusable import with_unusable
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.early_warnings import judge_queue_times, judge_spend
from sellerflow.sources.ads.freshness import judge_ads
from sellerflow.sources.settlements.freshness import judge_settlements
from sellerflow.warehouse.coverage import record_lost_reported

_JUDGES = (
    judge_lost_tables,
    judge_ads,
    judge_settlements,
    judge_feeds,
    judge_queue_times,
    judge_spend,
    judge_expiry,
    judge_taken_names,
)


async def check_health(runtime: Runtime) -> Health:
    """Judge every source. This only reads the warehouse, and calls nobody."""
    await refuse_renamed_accounts(runtime.warehouse, runtime.settings)
    now = runtime.clock.now()
    verdicts = [cure_first(verdict) for judge in _JUDGES for verdict in await judge(runtime, now)]
    return Health(now, await with_unusable(runtime, now, verdicts))


async def mark_reported(runtime: Runtime, verdicts: Iterable[Verdict]) -> None:
    """Record that people have been told of these verdicts, so that lost days are not brought up again."""
    for verdict in verdicts:
        if verdict.loss:
            await record_lost_reported(runtime.warehouse, *verdict.loss)

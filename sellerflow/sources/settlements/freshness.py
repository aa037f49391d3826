"""Judge each account's settlements twice: are the pulls succeeding, and do they bring anything new."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sellerflow.core.durations import rough_duration
from sellerflow.health.coverage import judge_coverage, lost_days, never_loaded
from sellerflow.health.verdict import State, Verdict
from sellerflow.runtime import Runtime
from sellerflow.sources.settlements.lag import newest_posted_at
from sellerflow.sources.settlements.sources import KIND, healable_days, wanted
from sellerflow.warehouse.coverage import Coverage, read_coverage

_READ_BY_DATE = "Amazon may still have them: run `sellerflow backfill --start DATE --end DATE`."


async def judge_settlements(runtime: Runtime, now: datetime) -> list[Verdict]:
    limits, backfill_window = runtime.settings.freshness.settlements, healable_days(runtime.settings, now)
    known = await read_coverage(runtime.warehouse, KIND)
    verdicts: list[Verdict] = []
    for account, key in wanted(runtime.settings).items():
        blank = Verdict(kind=KIND, account=account, subject="transactions", state=State.STALE)
        if not (coverage := known.get(key)):
            verdicts.append(never_loaded(blank))
            continue
        verdicts.append(judge_coverage(blank, coverage, backfill_window, UTC, limits.pull_stale_after, now))
        verdicts += [
            replace(notice, fix=_READ_BY_DATE) for notice in lost_days(blank, coverage, backfill_window)
        ]
        newest = await newest_posted_at(runtime.warehouse, account)
        verdicts += _judge_age(blank, coverage, newest, limits.accounts.get(account, limits.stale_after))
    return verdicts


def _judge_age(
    blank: Verdict, coverage: Coverage, newest: datetime | None, limit: timedelta
) -> list[Verdict]:
    """Age counts up to the last good pull.

    Counted up to now, two days of lag and the day between two pulls would pass 72 hours before every night.
    """
    if not (looked := coverage.last_good_at):
        return []
    verdict = replace(blank, subject="data age", last_good=looked)
    quiet_since = newest or coverage.first_seen_at
    if looked - quiet_since <= limit:
        return [replace(verdict, state=State.HEALTHY)]
    if newest:
        reason = f"the newest transaction was {rough_duration(looked - newest)} old at the last good pull"
    else:
        reason = "Amazon has listed no transaction at all"
    fix = (
        "Compare with Seller Central's Payments page. If the account is that quiet, give it longer in "
        f"freshness.settlements.accounts.{blank.account}."
    )
    return [replace(verdict, reason=reason, since=quiet_since + limit, fix=fix)]

"""How late transactions land: from Amazon's posted time to the pull that first saw them.

Each load adds to counts by day and by hours of lag, so that measuring needs no scan of the transactions.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from itertools import accumulate

from sellerflow.core.days import Window, last_days
from sellerflow.core.durations import rough_duration
from sellerflow.core.summary import Grid
from sellerflow.health.verdict import State, Verdict
from sellerflow.ingest.connector import Measurement, run_pruning
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.coverage import Coverage
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
SUMMARY_DAYS = 14


@dataclass(frozen=True)
class Lag:
    transactions: int
    median_hours: int
    p95_hours: int
    longest_hours: int


@dataclass(frozen=True)
class AccountLag:
    account: str
    newest_posted_at: datetime | None
    lag: Lag | None
    """None if no transaction was seen to arrive."""
    by_day: Mapping[date, Lag]
    """By the UTC day of arrival. If grouped by the day posted, the newest days would lack their late transactions."""


async def measure_lag(runtime: Runtime, days: Window | None = None) -> list[AccountLag]:
    """Each account's lag, over the transactions first seen in `days`: by default, the last two weeks."""
    if days is None:
        days = last_days(SUMMARY_DAYS, runtime.clock.now().astimezone(UTC).date())
    measured = []
    for name in (name for name, account in runtime.settings.accounts.items() if account.pulls_settlements):
        daily: dict[date, Counter[int]] = defaultdict(Counter)
        for row in await runtime.warehouse.fetch(_SQL["read"], account=name, start=days.start, end=days.end):
            daily[row.seen_on][row.hours] = row.transactions
        overall = _summarise(sum(daily.values(), Counter())) if daily else None
        by_day = {day: _summarise(counts) for day, counts in daily.items()}
        measured.append(AccountLag(name, await _newest_posted_at(runtime.warehouse, name), overall, by_day))
    return measured


async def lag_measurements(runtime: Runtime) -> list[Measurement]:
    records, rows = [], []
    for each in await measure_lag(runtime):
        records.append({"account": each.account, "newest_posted_at": each.newest_posted_at, "lag": each.lag})
        newest = f"{each.newest_posted_at:%Y-%m-%d %H:%M} UTC" if each.newest_posted_at else "-"
        figures = ["-", "-", "-", "none measured yet"]
        if lag := each.lag:
            figures = [f"{hours} h" for hours in (lag.median_hours, lag.p95_hours, lag.longest_hours)]
            figures.append(f"{lag.transactions:,}")
        rows.append((each.account, newest, *figures))
    title = f"Settlement lag, from posted to first pulled, over the last {SUMMARY_DAYS} days:"
    columns = ("Account", "Newest posted", "Median", "95%", "Longest", "Transactions")
    return [Measurement("settlement_lag", records, Grid(title, columns, tuple(rows)))]


async def prune_lags(runtime: Runtime) -> None:
    await run_pruning(runtime, _SQL["prune"])


async def _newest_posted_at(warehouse: Warehouse, account: str) -> datetime | None:
    newest: datetime | None = (await warehouse.fetch_one(_SQL["newest"], account=account)).posted_at
    return newest


async def record_lags(session: Session, account: str, seen: datetime, lags: Iterable[timedelta]) -> None:
    if counts := Counter(round(lag / timedelta(hours=1)) for lag in lags):
        day = seen.astimezone(UTC).date()
        await session.execute(
            _SQL["record"], account=account, day=day, hours=list(counts), counts=list(counts.values())
        )


def _summarise(counts: Counter[int]) -> Lag:
    hours, total = sorted(counts), counts.total()
    running = list(zip(hours, accumulate(counts[hour] for hour in hours), strict=True))
    median, p95 = (next(hour for hour, upto in running if upto * 100 >= total * share) for share in (50, 95))
    return Lag(total, median, p95, hours[-1])


async def judge_data_age(runtime: Runtime, blank: Verdict, coverage: Coverage) -> list[Verdict]:
    """Notice an account whose pulls succeed but bring no new transactions.

    The newest one's age is measured at the last good pull. If it were measured now, two days of normal lag plus the
    day between pulls would pass 72 hours before every night.
    """
    if not (last_good := coverage.last_good_at):
        return []
    limits = runtime.settings.freshness.settlements
    limit = limits.accounts.get(blank.account, limits.stale_after)
    newest = await _newest_posted_at(runtime.warehouse, blank.account)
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

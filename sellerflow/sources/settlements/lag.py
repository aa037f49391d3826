"""How late transactions land: from Amazon's posted time to the pull that first saw them.

Each load adds to a count by day and hour of lag, so reading it never touches the transactions.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import accumulate

from sellerflow.core.days import Window, last_days
from sellerflow.runtime import Runtime
from sellerflow.sources.settlements.sources import wanted
from sellerflow.warehouse.connection import Session, Warehouse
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
    """By the UTC day of arrival. By the day posted, the newest days would hold only their quick ones."""


async def measure_lag(runtime: Runtime, days: Window | None = None) -> list[AccountLag]:
    """Each account's lag, over the transactions first seen in `days`: by default, the last two weeks."""
    if days is None:
        days = last_days(SUMMARY_DAYS, runtime.clock.now().astimezone(UTC).date())
    return [await _measure(runtime.warehouse, account, days) for account in wanted(runtime.settings)]


async def newest_posted_at(warehouse: Warehouse, account: str) -> datetime | None:
    newest: datetime | None = (await warehouse.fetch_one(_SQL["newest"], account=account)).posted_at
    return newest


async def record_lags(session: Session, account: str, seen: datetime, lags: Iterable[timedelta]) -> None:
    if counts := Counter(round(lag / timedelta(hours=1)) for lag in lags):
        day = seen.astimezone(UTC).date()
        await session.execute(
            _SQL["record"], account=account, day=day, hours=list(counts), counts=list(counts.values())
        )


async def _measure(warehouse: Warehouse, account: str, days: Window) -> AccountLag:
    overall: Counter[int] = Counter()
    daily: dict[date, Counter[int]] = defaultdict(Counter)
    for row in await warehouse.fetch(_SQL["read"], account=account, start=days.start, end=days.end):
        overall[row.hours] += row.transactions
        daily[row.seen_on][row.hours] = row.transactions
    return AccountLag(
        account,
        await newest_posted_at(warehouse, account),
        _summarise(overall) if overall else None,
        {day: _summarise(counts) for day, counts in daily.items()},
    )


def _summarise(counts: Counter[int]) -> Lag:
    hours, total = sorted(counts), counts.total()
    running = list(zip(hours, accumulate(counts[hour] for hour in hours), strict=True))
    median, p95 = (next(hour for hour, upto in running if upto * 100 >= total * share) for share in (50, 95))
    return Lag(total, median, p95, hours[-1])

"""Which days of settlements are read."""

from datetime import date, timedelta

from sellerflow.ingest.daily.source import DailyPolicy
from sellerflow.settings import Settings
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
# Amazon refuses a time less than two minutes ago, and its clock may be behind ours.
MIN_AGE = timedelta(minutes=5)
# Transactions may take 48 hours to appear, so a day is first complete on the third day after it.
_DAYS_UNTIL_FINAL = 3
# Amazon once documented 18 months, and has been seen to list nothing after two years. sellerflow.payout_days agrees.
_EMPTY_AFTER_DAYS = 540


def policy(settings: Settings) -> DailyPolicy:
    return DailyPolicy(
        lookback_days=max(settings.settlements.lookback_days, _DAYS_UNTIL_FINAL),
        history_days=settings.settlements.history_days,
        pull_stale_after=settings.freshness.settlements.pull_stale_after,
        empty_after_days=_EMPTY_AFTER_DAYS,
        gap_time=settings.settlements.gap_time,
        day_timeout=settings.settlements.day_timeout,
        retries=settings.settlements.retries,
        retry_delay=settings.settlements.retry_delay,
    )


async def unsettled_days(warehouse: Warehouse, account: str) -> list[date]:
    """The days that hold money which Amazon has not released, or that may explain why a payout does not tie."""
    return [row.day for row in await warehouse.fetch(_SQL["unsettled_days"], account=account)]


async def outdated_days(warehouse: Warehouse, account: str) -> list[date]:
    return [row.day for row in await warehouse.fetch(_SQL["outdated_days"], account=account)]


async def keep_outdated(db: Session | Warehouse, account: str, day: date) -> bool:
    return bool(await db.execute(_SQL["keep_outdated"], account=account, day=day))

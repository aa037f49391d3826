"""A settlements source is one account's ledger. This says which exist, and which days they can have."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from sellerflow.core.days import DAY, Window, last_days
from sellerflow.ingest.scope import EVERYTHING, Scope
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.warehouse.coverage import Coverage, SourceKey, read_coverage, register

KIND = "settlements"
# Amazon refuses a time less than two minutes ago, by a clock that may be behind ours.
_TOO_RECENT = timedelta(minutes=5)
# Transactions may take 48 hours to appear, so a day is first read whole on the third day after it.
_DAYS_UNTIL_FINAL = 3


@dataclass(frozen=True)
class SettlementsSource:
    account: str
    coverage: Coverage
    first_name: str
    """The account under which this seller's ledger was first stored."""

    @property
    def id(self) -> int:
        return self.coverage.source_id


def horizon(now: datetime) -> datetime:
    """The latest moment that Amazon can be asked about."""
    return (now - _TOO_RECENT).astimezone(UTC).replace(microsecond=0)


def today(now: datetime) -> date:
    """The first day that cannot be read to its end."""
    return horizon(now).date()


def recent_days(settings: Settings, now: datetime) -> Window:
    """The finished days that every night reads."""
    return last_days(max(settings.settlements.lookback_days, _DAYS_UNTIL_FINAL), today(now) - DAY)


def healable_days(settings: Settings, now: datetime) -> Window:
    """The days that count as gaps while they are missing."""
    return last_days(settings.settlements.history_days, today(now) - DAY)


def wanted(settings: Settings) -> dict[str, SourceKey]:
    """Every source that the settings ask for, by account."""
    return {
        name: SourceKey(name, account.stored_seller_key, "transactions")
        for name, account in settings.accounts.items()
        if account.sp_api and account.settlements
    }


async def active_sources(
    runtime: Runtime, now: datetime, scope: Scope = EVERYTHING
) -> list[SettlementsSource]:
    """The sources to pull. Those seen for the first time are registered."""
    keys = {account: key for account, key in wanted(runtime.settings).items() if scope.covers(KIND, account)}
    if not keys:
        return []
    oldest = healable_days(runtime.settings, now).start
    await register(runtime.warehouse, KIND, dict.fromkeys(keys.values(), oldest), now)
    coverage = await read_coverage(runtime.warehouse, KIND)
    newest_first = sorted(coverage, key=lambda key: -coverage[key].source_id)
    first_names = {key.product: key.owner for key in newest_first}
    return [
        SettlementsSource(account, coverage[key], first_names[key.product]) for account, key in keys.items()
    ]

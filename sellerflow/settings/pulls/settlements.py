"""The `[settlements]` and `[freshness.settlements]` tables."""

from datetime import timedelta

from pydantic import Field

from sellerflow.settings.accounts import AccountName
from sellerflow.settings.fields import Duration, Interval, Table


class SettlementSettings(Table):
    lookback_days: int = Field(default=7, ge=1, le=3650)
    """How many finished days every night reads again. Amazon's lag makes it three at the least."""
    history_days: int = Field(default=90, ge=1, le=3650)
    """How far back the first pull reads. A day that is missed after that is a gap however old it is."""
    gap_time: Interval = timedelta(minutes=30)
    """How long into a night gaps are still read. The rest is left for a backfill."""
    max_wait: Interval = timedelta(minutes=8)
    """How long an attempt waits for Amazon to stop throttling."""
    day_timeout: Interval = timedelta(hours=1)
    """An attempt times out after this much for each day that it has to read."""
    retries: int = Field(default=2, ge=0, le=50)
    """Further attempts after the first. Permanent errors get none."""
    retry_delay: Duration = timedelta(minutes=1)
    """The pause before a further attempt."""


class SettlementsFreshness(Table):
    stale_after: Interval = timedelta(hours=72)
    """How old an account's newest transaction may be when a pull looks for newer ones."""
    accounts: dict[AccountName, Interval] = Field(default={})
    """A threshold of its own for an account that sells seldom, in place of stale_after."""
    pull_stale_after: Interval = timedelta(hours=26)
    """How old the last good pull may be, and how long a finished day may stay missing."""

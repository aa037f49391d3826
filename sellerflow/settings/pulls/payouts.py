"""The `[payouts]` and `[freshness.payouts]` tables."""

from datetime import timedelta

from pydantic import Field

from sellerflow.settings.fields import Duration, Interval, Table


class PayoutSettings(Table):
    history_days: int = Field(default=350, ge=1, le=3650)
    """How long before the last good pull a payout's period may have opened, and still be read."""
    max_wait: Interval = timedelta(minutes=8)
    """How long an attempt waits for Amazon to stop throttling."""
    timeout: Interval = timedelta(minutes=30)
    """How long one attempt may take."""
    retries: int = Field(default=2, ge=0, le=50)
    """Further attempts after the first. Permanent errors get none."""
    retry_delay: Duration = timedelta(minutes=1)
    """The pause before a further attempt."""


class PayoutsFreshness(Table):
    stale_after: Interval = timedelta(hours=26)
    """How old the last good pull may be."""

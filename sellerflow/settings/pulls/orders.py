"""The `[orders]` and `[freshness.orders]` tables."""

from datetime import timedelta

from pydantic import Field

from sellerflow.settings.fields import Duration, Interval, Table


class OrderSettings(Table):
    lookback_days: int = Field(default=3, ge=1, le=29)
    """How many finished days every night reads again, because Amazon lists some orders and changes late."""
    history_days: int = Field(default=730, ge=1, le=730)
    """How far back orders are pulled. Amazon keeps two years."""
    max_wait: Interval = timedelta(minutes=30)
    """How long one attempt waits for an order report."""
    load_timeout: Interval = timedelta(minutes=15)
    """How much longer than max_wait an attempt may take, to download and load, before it times out."""
    poll_interval: Interval = timedelta(seconds=30)
    """The pause between two looks at a queued order report."""
    retries: int = Field(default=2, ge=0, le=50)
    """Further attempts after the first. Permanent errors get none."""
    retry_delay: Duration = timedelta(minutes=1)
    """The pause before a further attempt."""
    stuck_after: Interval = timedelta(hours=3)
    """An order report queued for this long is replaced. It doubles each time in a row, up to 24 hours."""


class OrdersFreshness(Table):
    stale_after: Interval = timedelta(hours=26)
    """How old the last good pull may be, and how long a finished day may stay missing."""

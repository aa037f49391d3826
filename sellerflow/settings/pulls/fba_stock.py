"""The `[fba_stock]`, `[freshness.fba_stock]` and `[stock_cover]` tables."""

from datetime import timedelta

from pydantic import Field

from sellerflow.settings.fields import Duration, Interval, Table


class FbaStockSettings(Table):
    timeout: Interval = timedelta(hours=1)
    """How long one attempt to read a pool may take."""
    retries: int = Field(default=2, ge=0, le=50)
    """Further attempts after the first. Permanent errors get none."""
    retry_delay: Duration = timedelta(minutes=1)
    """The pause before a further attempt."""


class FbaStockFreshness(Table):
    stale_after: Interval = timedelta(hours=26)
    """How old the last good pull may be."""


class StockCoverSettings(Table):
    warn: bool = True
    """Warn when ads spend on a SKU that has no stock, or will soon have none."""
    warn_days: int = Field(default=7, ge=0, le=365)
    """Warn when the stock lasts this many days or fewer. 0 warns only when there is none."""
    max_age: Interval = timedelta(hours=26)
    """Stock that was read longer ago counts as unknown, and raises no warning."""

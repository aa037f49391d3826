"""The `[exchange_rates]` and `[freshness.exchange_rates]` tables."""

from datetime import timedelta

from pydantic import Field

from sellerflow.settings.fields import Duration, Endpoint, Interval, Table


class ExchangeRateSettings(Table):
    endpoint: Endpoint | None = None
    """The address of the folder that holds the European Central Bank's files. Absent: the bank's own."""
    timeout: Interval = timedelta(minutes=10)
    """How long an attempt may take."""
    retries: int = Field(default=2, ge=0, le=50)
    """Further attempts after the first. Permanent errors get none."""
    retry_delay: Duration = timedelta(minutes=1)
    """The pause before a further attempt."""


class ExchangeRatesFreshness(Table):
    stale_after: Interval = timedelta(hours=26)
    """How old the last good pull may be."""

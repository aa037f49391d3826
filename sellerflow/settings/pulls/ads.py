"""The `[ads]` table."""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from sellerflow.settings.fields import Duration, Interval, Table

ReportName = Literal[
    "campaigns", "ad_groups", "products", "targeting", "search_terms", "placements", "purchased_products"
]


class AdsSettings(Table):
    api: Literal["v3", "v1"] = "v3"
    """Which of Amazon's reporting APIs to use."""
    reports: list[ReportName] = Field(default=["campaigns"], min_length=1)
    """The reports to pull, each into its own table."""
    lookback_days: int = Field(default=30, ge=1, le=3650)
    """How many days every night reads again, because Amazon restates them."""
    restatement_days: int = Field(default=42, ge=0, le=3650)
    """How long Amazon restates conversions. Once a week, the night reaches back this far."""
    history_days: int = Field(default=730, ge=1, le=3650)
    """How far back a missing day counts as a gap. Amazon's retention cuts it shorter."""
    max_wait: Interval = timedelta(minutes=30)
    """How long one attempt waits for a report."""
    load_timeout: Interval = timedelta(minutes=15)
    """How much longer than max_wait an attempt may take, to download and load, before it times out."""
    poll_interval: Interval = timedelta(seconds=30)
    """The pause between two looks at a queued report."""
    retries: int = Field(default=2, ge=0, le=50)
    """Further attempts after the first. Permanent errors get none."""
    retry_delay: Duration = timedelta(minutes=1)
    """The pause before a further attempt."""
    stuck_after: Interval = timedelta(hours=3)
    """A report queued for this long is replaced. It doubles each time in a row, up to 24 hours."""
    concurrent_requests: int = Field(default=6, ge=1, le=50)
    """The most calls to the Ads API that one run has open at once, for each account."""

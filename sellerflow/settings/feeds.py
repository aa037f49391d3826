"""The `[feeds]` table."""

from datetime import timedelta

from pydantic import Field

from sellerflow.settings.fields import Duration, Interval, Table


class FeedSettings(Table):
    burst_limit: int = Field(default=10, ge=1, le=10_000)
    """The ceiling on an account's feeds in burst_period. At least the account's number of marketplaces."""
    burst_period: Interval = timedelta(minutes=5)
    """The period of the ceiling."""
    quota_limit: int = Field(default=5, ge=0, le=10_000)
    """Spread feeds so that an account sends at most this many in quota_period. 0 leaves it to Amazon's 429."""
    quota_period: Interval = timedelta(minutes=5)
    """The period of Amazon's quota."""
    max_wait: Duration = timedelta(minutes=6)
    """How long a run waits for slots and results. The rest is left for the next run."""
    poll_interval: Interval = timedelta(seconds=30)
    """The pause between two looks at unfinished feeds and pending work."""
    answer_timeout: Interval = timedelta(minutes=1)
    """How long a submission may go unanswered. After twice this, one that cannot be found goes again."""
    feed_timeout: Interval = timedelta(hours=12)
    """How long Amazon may take over a feed. Then it is cancelled if possible, and the current values go again."""
    max_in_flight: int = Field(default=5, ge=1, le=1000)
    """The most unfinished feeds an account may have."""
    max_attempts: int = Field(default=3, ge=1, le=100)
    """How many FATAL, CANCELLED or refused submissions a value gets before it waits for a release."""
    patch_below: int = Field(default=100, ge=0, le=1500)
    """Fewer stock or price changes than this in a marketplace go by the Listings Items API. 0: feeds only."""
    read_first: bool = True
    """A first price or quantity waits until its SKU is read from Amazon. A zero goes even if that fails."""
    report_from: int = Field(default=5000, ge=0, le=10**9)
    """From this many new prices in a marketplace, ask for Amazon's listings report to read them sooner. 0: never."""
    source_timeout: Interval = timedelta(minutes=20)
    """How long a source may take to read."""
    daily_resend: bool = True
    """Send the first fresh stock and price snapshots of each day in full."""
    max_stock_age: Interval = timedelta(hours=2)
    """Stock older than this never raises a quantity, and is unhealthy."""
    stock_buffer: int = Field(default=0, ge=0, le=1_000_000)
    """Units kept back from every quantity as it is recorded."""
    hold_price_factor: float = Field(default=2, gt=1, le=1e9)
    """Hold a price that is multiplied or divided by this much or more, at once or within a week."""
    hold_moved_by: float = Field(default=0.2, gt=0, le=1e9)
    """A price that rises or falls by this share, or more, counts towards a mass move."""
    hold_moved_share: float = Field(default=0.25, ge=0, le=1)
    """Hold the moves of a snapshot that moves more than this share of a marketplace's prices. 1: never."""
    hold_moved_skus: int = Field(default=10, ge=1, le=10**9)
    """Fewer moves than this are never a mass move. Twenty times as many are one, whatever their share."""
    hold_zeroed_share: float = Field(default=0.5, ge=0, le=1)
    """Hold the zeros of a snapshot that empties more than this share of the SKUs in stock. 1: never."""
    hold_zeroed_skus: int = Field(default=5, ge=1, le=10**9)
    """Fewer zeros than this are never held, so that a small shop can sell out."""
    hold_missing_share: float = Field(default=0.2, ge=0, le=1)
    """With zero_missing, hold the missing SKUs of a snapshot that is shorter than the last by more than this share."""
    hold_deleted_skus: int = Field(default=10, ge=1, le=10**9)
    """Hold the deletes of a snapshot that deletes this many SKUs, or more."""


class FeedsFreshness(Table):
    stale_after: Interval = timedelta(hours=2)
    """How long a change may wait for Amazon's answer, and a source may go without loading."""

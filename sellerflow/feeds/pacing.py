"""Who goes next, and when. Nothing here does I/O."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sellerflow.feeds.change import Kind
from sellerflow.settings.feeds import FeedSettings

OVERDUE = timedelta(hours=1)
_RANK = {"inventory": 1, "price": 2, "listing": 3}
_BUCKET, _REFILL = 15, timedelta(seconds=1 / 0.0083)
"""createFeed's token bucket. It outlasts any process, so the ledger keeps it."""
_MARGIN = 0.02
"""Of the quota's period, because Amazon's clock and ours do not tick together."""


@dataclass(frozen=True)
class Lane:
    """The changes of one kind that can go through one marketplace now."""

    kind: Kind
    marketplace: str
    changes: int
    since: datetime
    sellouts: bool = False
    """Whether these are sell-outs, which travel apart from the rest of the stock."""
    unread: int = 0
    """How many of the changes are the first for their SKU, and have nothing to be judged against."""

    @property
    def name(self) -> str:
        return f"{self.marketplace} {'sell-outs' if self.sellouts else self.kind}"


def in_order(lanes: Iterable[Lane], now: datetime) -> list[Lane]:
    """Work older than an hour first, then stock, prices and listings. Within each, the longest-waiting."""

    def place(lane: Lane) -> tuple[int, datetime, int, str]:
        rank = _RANK[lane.kind]
        return 0 if now - lane.since > OVERDUE else rank, lane.since, rank, lane.marketplace

    return sorted(lanes, key=place)


def goes_by_patch(lane: Lane, settings: FeedSettings) -> bool:
    return lane.sellouts or (lane.kind != "listing" and lane.changes < settings.patch_below)


def next_slot(
    submitted: Sequence[datetime], bucket_full_at: datetime | None, now: datetime, settings: FeedSettings
) -> datetime:
    """The first moment, from now on, at which both the sliding window and createFeed's bucket have room."""
    if not settings.quota_limit:
        return now
    margin = settings.quota_period * _MARGIN
    moments = [now]
    if len(submitted) >= settings.quota_limit:
        moments.append(sorted(submitted)[-settings.quota_limit] + settings.quota_period + margin)
    if bucket_full_at:
        moments.append(bucket_full_at - (_BUCKET - 1) * _REFILL + margin)
    return max(moments)


def drain_bucket(full_at: datetime | None, now: datetime) -> datetime:
    """When the bucket will be full again, after one more feed now. It cannot be emptier than empty."""
    return min(max(full_at or now, now) + _REFILL, now + _BUCKET * _REFILL)


def back_off(throttles: int, settings: FeedSettings) -> timedelta:
    """The pause after a 429, given how many came just before it. It doubles up to three quota periods."""
    return settings.quota_period * min(0.2 * (1 << min(throttles, 8)), 3)

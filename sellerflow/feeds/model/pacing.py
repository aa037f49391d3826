"""Decide what a sender does next, and when Amazon's quota has room for another feed.

The order depends only on the kind of change and how long it has waited, never on the order of the marketplaces in the
settings. That is why no marketplace can starve.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sellerflow.feeds.model.change import Kind
from sellerflow.settings.feeds import FeedSettings

NEVER = datetime.max.replace(tzinfo=UTC)
_OVERDUE_AFTER = timedelta(hours=1)
SKUS_PER_READING = 1000
"""About ten seconds of reading. After that many, the sender checks whether something else is more urgent."""
_PRIORITY = {"inventory": 1, "price": 2, "listing": 3}
_BUCKET_SIZE, _REFILL_INTERVAL = 15, timedelta(seconds=1 / 0.0083)
"""createFeed's token bucket. It refills too slowly to track in a process, so each submission stores its level."""
_MARGIN = 0.02
"""The share of the quota's period that we wait in addition, because Amazon's clock differs from ours."""


@dataclass(frozen=True)
class PendingBatch:
    """The changes of one kind that can go through one marketplace now."""

    kind: Kind
    marketplace: str
    changes: int
    since: datetime
    sellouts: bool = False
    """Whether these are quantities that drop to zero, which are sent before the rest of the stock."""

    @property
    def name(self) -> str:
        return f"{self.marketplace} {'sell-outs' if self.sellouts else self.kind}"


@dataclass(frozen=True)
class PendingRead:
    """The changes of one kind and marketplace that wait for their SKUs to be read from Amazon."""

    kind: Kind
    marketplace: str
    """Empty for stock."""
    to_read: int
    sellouts_to_read: int

    @property
    def name(self) -> str:
        return f"reading new SKUs for {self.marketplace} {self.kind}".replace("  ", " ")


ALL_PATCHES = "patches"
"""The key in `retry_at` that delays every patch after a 429."""


def next_step(
    batches: Sequence[PendingBatch],
    unread: Sequence[PendingRead],
    *,
    now: datetime,
    feed_at: datetime,
    retry_at: Mapping[str, datetime],
    failing: Collection[str],
    unanswered: bool,
    past_max_wait: bool,
    settings: FeedSettings,
) -> PendingBatch | PendingRead | datetime:
    """The most urgent thing that a sender can do now: a batch to send, SKUs to read, or else a time to wait for.

    That time is `NEVER` if nothing will become due by itself.

    Args:
        batches: In the order of `by_priority`.
        feed_at: When the quota next has room for a feed.
        retry_at: When work that failed may be tried again, by its name.
        failing: The names of work whose last attempt failed. It goes after the rest. It has waited longest, and each
            failure takes time, so with several such pieces one would always be due and nothing else would go.
        unanswered: A submission may still be on its way to Amazon, and would overwrite whatever is sent before it
            arrives. Only sell-outs take that risk, and they are sent again afterwards.
        past_max_wait: The run is past `max_wait`. It then stops if only failing work is ready.
    """
    sellouts = [batch for batch in batches if batch.sellouts]
    steps: list[PendingBatch | PendingRead] = [*sellouts]
    steps += [each for each in unread if 0 < each.sellouts_to_read <= SKUS_PER_READING]
    if not unanswered:
        # Quick work first: a short reading or a feed takes moments, patches longer, and a new catalogue minutes.
        steps += [each for each in unread if each.to_read <= SKUS_PER_READING]
        steps += sorted(batches, key=lambda batch: goes_by_patch(batch, settings))
        steps += unread

    def due_at(step: PendingBatch | PendingRead) -> datetime:
        own = retry_at.get(step.name, now)
        if isinstance(step, PendingRead):
            return own
        return max(own, retry_at.get(ALL_PATCHES, now) if goes_by_patch(step, settings) else feed_at)

    ready = [step for step in steps if due_at(step) <= now]
    if past_max_wait and all(step.name in failing for step in ready):
        return NEVER
    if not ready:
        return min(map(due_at, steps), default=NEVER)
    return min(ready, key=lambda step: (step not in sellouts, step.name in failing))


def by_priority(batches: Iterable[PendingBatch], now: datetime) -> list[PendingBatch]:
    """Work older than an hour first, then stock, prices and listings. Within each, the longest wait first."""

    def sort_key(batch: PendingBatch) -> tuple[int, datetime, int, str]:
        priority = _PRIORITY[batch.kind]
        return 0 if now - batch.since > _OVERDUE_AFTER else priority, batch.since, priority, batch.marketplace

    return sorted(batches, key=sort_key)


def goes_by_patch(batch: PendingBatch, settings: FeedSettings) -> bool:
    return batch.sellouts or (batch.kind != "listing" and batch.changes < settings.patch_below)


def next_quota_slot(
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
        moments.append(bucket_full_at - (_BUCKET_SIZE - 1) * _REFILL_INTERVAL + margin)
    return max(moments)


def bucket_full_after_feed(full_at: datetime | None, now: datetime) -> datetime:
    """When the bucket will be full again if one more feed goes now. At the latest, after one whole refill."""
    return min(max(full_at or now, now) + _REFILL_INTERVAL, now + _BUCKET_SIZE * _REFILL_INTERVAL)


def backoff_after_429(throttles: int, settings: FeedSettings) -> timedelta:
    """The wait after a 429. It doubles with each of the `throttles` just before, up to three quota periods."""
    return settings.quota_period * min(0.2 * (1 << min(throttles, 8)), 3)

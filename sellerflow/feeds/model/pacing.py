"""Who goes next, and when. Nothing here does I/O."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sellerflow.feeds.model.change import Kind
from sellerflow.settings.feeds import FeedSettings

_OVERDUE_AFTER = timedelta(hours=1)
SKUS_PER_READING = 1000
"""Ten seconds of reading, after which the sender sees whether something is more urgent."""
_PRIORITY = {"inventory": 1, "price": 2, "listing": 3}
_BUCKET_SIZE, _REFILL_INTERVAL = 15, timedelta(seconds=1 / 0.0083)
"""createFeed's token bucket. It outlasts any process, so the ledger keeps it."""
_MARGIN = 0.02
"""Of the quota's period, because Amazon's clock and ours do not tick together."""


@dataclass(frozen=True)
class PendingBatch:
    """The changes of one kind that can go through one marketplace now."""

    kind: Kind
    marketplace: str
    changes: int
    since: datetime
    sellouts: bool = False
    """Whether these are sell-outs, which travel apart from the rest of the stock."""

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
    """The sell-outs among those."""

    @property
    def name(self) -> str:
        return f"reading new SKUs for {self.marketplace} {self.kind}".replace("  ", " ")


@dataclass(frozen=True)
class SendPatches:
    batch: PendingBatch


@dataclass(frozen=True)
class SendFeed:
    batch: PendingBatch


@dataclass(frozen=True)
class Wait:
    until: datetime | None
    """None if nothing will become due by itself."""


ALL_PATCHES = "patches"
"""The name under which all patches wait after a 429."""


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
) -> SendPatches | SendFeed | PendingRead | Wait:
    """The most urgent thing that a sender can do now.

    Args:
        lanes: In the order of `by_priority`.
        feed_at: When the quota next has room for a feed.
        retry_at: When work that met a trouble may be tried again, by its name.
        failing: The names of work whose last attempt failed. It has waited longest, and must not take every turn.
            Failing takes time too, so among several such pieces one can always be due again.
        unanswered: A submission may still be on its way, and would overwrite what is sent before it arrives.
            Only sell-outs take that risk, and they are sent again afterwards.
        overtime: The run is past `max_wait`, and does not go on for the sake of failing work alone.
    """
    steps: list[SendPatches | SendFeed | PendingRead] = [
        SendPatches(batch) for batch in batches if batch.sellouts
    ]
    steps += [each for each in unread if 0 < each.sellouts_to_read <= SKUS_PER_READING]
    if not unanswered:
        # A feed leaves in moments, patches take their time, and a new catalogue takes minutes to read.
        steps += [each for each in unread if each.to_read <= SKUS_PER_READING]
        steps += [SendFeed(batch) for batch in batches if not goes_by_patch(batch, settings)]
        steps += [SendPatches(batch) for batch in batches if goes_by_patch(batch, settings)]
        steps += unread

    def due_at(step: SendPatches | SendFeed | PendingRead) -> datetime:
        if isinstance(step, PendingRead):
            return retry_at.get(step.name, now)
        shared = feed_at if isinstance(step, SendFeed) else retry_at.get(ALL_PATCHES, now)
        return max(shared, retry_at.get(step.batch.name, now))

    def is_failing(step: SendPatches | SendFeed | PendingRead) -> bool:
        return (step if isinstance(step, PendingRead) else step.batch).name in failing

    def sort_key(step: SendPatches | SendFeed | PendingRead) -> tuple[bool, bool]:
        return not (isinstance(step, SendPatches) and step.batch.sellouts), is_failing(step)

    ready = [step for step in steps if due_at(step) <= now]
    if past_max_wait and all(map(is_failing, ready)):
        return Wait(None)
    return min(ready, key=sort_key) if ready else Wait(min(map(due_at, steps), default=None))


def by_priority(batches: Iterable[PendingBatch], now: datetime) -> list[PendingBatch]:
    """Work older than an hour first, then stock, prices and listings. Within each, the longest-waiting."""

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
    """When the bucket will be full again, after one more feed now. It cannot be emptier than empty."""
    return min(max(full_at or now, now) + _REFILL_INTERVAL, now + _BUCKET_SIZE * _REFILL_INTERVAL)


def backoff_after_429(throttles: int, settings: FeedSettings) -> timedelta:
    """The pause after a 429, given how many came just before it. It doubles up to three quota periods."""
    return settings.quota_period * min(0.2 * (1 << min(throttles, 8)), 3)

"""Who goes next, and when. Nothing here does I/O."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sellerflow.feeds.model.change import Kind
from sellerflow.settings.feeds import FeedSettings

OVERDUE = timedelta(hours=1)
SKUS_PER_READING = 1000
"""Ten seconds of reading, after which the sender sees whether something is more urgent."""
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

    @property
    def name(self) -> str:
        return f"{self.marketplace} {'sell-outs' if self.sellouts else self.kind}"


@dataclass(frozen=True)
class Unread:
    """The changes of one kind and marketplace that wait for their SKUs to be read from Amazon."""

    kind: Kind
    marketplace: str
    """Empty for stock."""
    to_read: int
    zeros: int
    """The sell-outs among those."""

    @property
    def name(self) -> str:
        return f"reading new SKUs for {self.marketplace} {self.kind}".replace("  ", " ")


@dataclass(frozen=True)
class Patch:
    lane: Lane


@dataclass(frozen=True)
class Feed:
    lane: Lane


@dataclass(frozen=True)
class Wait:
    until: datetime | None
    """None if nothing will become due by itself."""


PATCHES = "patches"
"""The name under which all patches wait after a 429."""


def next_step(
    lanes: Sequence[Lane],
    unread: Sequence[Unread],
    *,
    now: datetime,
    feed_at: datetime,
    retry_at: Mapping[str, datetime],
    failing: Collection[str],
    unanswered: bool,
    overtime: bool,
    settings: FeedSettings,
) -> Patch | Feed | Unread | Wait:
    """The most urgent thing that a sender can do now.

    Args:
        lanes: In the order of `in_order`.
        feed_at: When the quota next has room for a feed.
        retry_at: When work that met a trouble may be tried again, by its name.
        failing: The names of work whose last attempt failed. It has waited longest, and must not take every turn.
            Failing takes time too, so among several such pieces one can always be due again.
        unanswered: A submission may still be on its way, and would overwrite what is sent before it arrives.
            Only sell-outs take that risk, and they are sent again afterwards.
        overtime: The run is past `max_wait`, and does not go on for the sake of failing work alone.
    """
    steps: list[Patch | Feed | Unread] = [Patch(lane) for lane in lanes if lane.sellouts]
    steps += [each for each in unread if 0 < each.zeros <= SKUS_PER_READING]
    if not unanswered:
        # A feed leaves in moments, patches take their time, and a new catalogue takes minutes to read.
        steps += [each for each in unread if each.to_read <= SKUS_PER_READING]
        steps += [Feed(lane) for lane in lanes if not goes_by_patch(lane, settings)]
        steps += [Patch(lane) for lane in lanes if goes_by_patch(lane, settings)]
        steps += unread

    def due(step: Patch | Feed | Unread) -> datetime:
        if isinstance(step, Unread):
            return retry_at.get(step.name, now)
        shared = feed_at if isinstance(step, Feed) else retry_at.get(PATCHES, now)
        return max(shared, retry_at.get(step.lane.name, now))

    def fails(step: Patch | Feed | Unread) -> bool:
        return (step if isinstance(step, Unread) else step.lane).name in failing

    def place(step: Patch | Feed | Unread) -> tuple[bool, bool]:
        return not (isinstance(step, Patch) and step.lane.sellouts), fails(step)

    ready = [step for step in steps if due(step) <= now]
    if overtime and all(map(fails, ready)):
        return Wait(None)
    return min(ready, key=place) if ready else Wait(min(map(due, steps), default=None))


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

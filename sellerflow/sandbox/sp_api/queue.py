"""Each account's feeds, processed one after another as the clock passes."""

import gzip
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from threading import RLock
from typing import Any, Literal, get_args

import msgspec

from ..wire import encode
from ..world import World
from .catalogue import Catalogue, Write
from .messages import MALFORMED, Issue, Message, Reject, decode

LISTINGS_FEED = "JSON_LISTINGS_FEED"
_MAX_MESSAGES = 25_000
_MAX_BYTES = 10 * 2**20

Ending = Literal["FATAL", "CANCELLED", "IN_QUEUE", "IN_PROGRESS"]


@dataclass(eq=False)
class Feed:
    id: str
    account: str
    marketplace: str
    kind: str
    """`inventory` or `price` if it patches nothing else, and otherwise `listing`."""
    feed_type: str
    created_at: datetime
    document: bytes = field(repr=False)
    queue_time: timedelta = timedelta(0)
    processing_time: timedelta = timedelta(0)
    status: str = "IN_QUEUE"
    started_at: datetime | None = None
    ended_at: datetime | None = None
    report: dict[str, Any] | None = field(default=None, repr=False)

    @property
    def messages(self) -> list[Message]:
        """The document's messages, with prices as decimals."""
        return list(decode(self.document)["messages"])


@dataclass(eq=False)
class Spoiler:
    status: Ending
    times: int | None
    applied: float
    report: bool
    when: Callable[[Feed], bool] | None
    hits: int = 0


@dataclass(frozen=True)
class _Waiting:
    feed: Feed
    turn: int
    spoiler: Spoiler | None
    reject: Reject | None


class Feeds:
    def __init__(self, world: World, lock: RLock, catalogue: Catalogue) -> None:
        self._world = world
        self._lock = lock
        self._catalogue = catalogue
        self._feeds: dict[str, Feed] = {}
        self._queues: defaultdict[str, deque[_Waiting]] = defaultdict(deque)
        self._stuck: dict[str, _Waiting] = {}
        # A hook may read the catalogue, which would otherwise start on the same feed again.
        self._settling = False
        # Nothing is put before this time, so that shortening a feed's wait does not rewrite the past.
        self._settled_at: datetime | None = None
        self.queue_time: timedelta | Callable[[Feed], timedelta] = timedelta(0)
        self.processing_time: timedelta | Callable[[Feed], timedelta] = timedelta(seconds=10)
        self.listing_delay = timedelta(0)
        self.reusable_documents = True
        self.edit_file: Callable[[Feed, bytes], bytes] | None = None
        self.spoilers: list[Spoiler] = []

    def all(self, account: str | None = None) -> list[Feed]:
        """Every feed created, oldest first, as it stands now."""
        with self._lock:
            self.settle()
            return [feed for feed in self._feeds.values() if account in (None, feed.account)]

    def spoil(
        self,
        status: Ending,
        times: int | None = 1,
        applied: float = 0.5,
        report: bool = True,
        when: Callable[[Feed], bool] | None = None,
    ) -> Spoiler:
        """End the next feeds badly. A FATAL one applies the first `applied` share of its messages.

        One left IN_QUEUE or IN_PROGRESS stays so, and later feeds pass it.
        """
        if status not in get_args(Ending):
            raise ValueError(f"A feed cannot be spoiled as {status!r}. Use one of {get_args(Ending)}.")
        self.spoilers.append(Spoiler(status, times, applied, report, when))
        return self.spoilers[-1]

    def unstick(self, feed: Feed) -> None:
        """Process after all a feed that `spoil` left unfinished, unless it has been cancelled."""
        with self._lock:
            self.settle()
            if feed.status != "CANCELLED":
                self._queues[feed.account].append(replace(self._stuck.pop(feed.id), spoiler=None))

    def find(self, feed_id: str) -> Feed | None:
        return self._feeds.get(feed_id)

    def add(self, feed: Feed) -> None:
        """Queue a feed. Its times and hooks are fixed now, since it is processed only when someone looks."""
        queue_time, processing_time = self.queue_time, self.processing_time
        feed.queue_time = queue_time(feed) if callable(queue_time) else queue_time
        feed.processing_time = processing_time(feed) if callable(processing_time) else processing_time
        waiting = _Waiting(feed, next(self._catalogue.turns), self._spoiler(feed), self._catalogue.reject)
        self._feeds[feed.id] = feed
        self._queues[feed.account].append(waiting)

    def cancel(self, feed: Feed) -> None:
        feed.status, feed.ended_at = "CANCELLED", self._world.now()
        self._queues[feed.account] = deque(
            each for each in self._queues[feed.account] if each.feed is not feed
        )

    def file(self, feed: Feed) -> bytes:
        content = gzip.compress(encode(feed.report), compresslevel=1, mtime=0)
        return self.edit_file(feed, content) if self.edit_file else content

    def settle(self) -> None:
        """Start and finish everything that is due."""
        with self._lock:
            if self._settling:
                return
            self._settling, now = True, self._world.now()
            try:
                for queue in self._queues.values():
                    self._work(queue, self._settled_at or now, now)
            finally:
                self._settling, self._settled_at = False, now

    def _spoiler(self, feed: Feed) -> Spoiler | None:
        for each in list(self.spoilers):
            if (each.times is None or each.hits < each.times) and (each.when is None or each.when(feed)):
                each.hits += 1
                return each
        return None

    def _work(self, queue: deque[_Waiting], free_at: datetime, now: datetime) -> None:
        while queue:
            feed, spoiler = queue[0].feed, queue[0].spoiler
            start = feed.started_at or max(free_at, feed.created_at + feed.queue_time)
            if start > now:
                return
            if spoiler and spoiler.status == "CANCELLED":
                feed.status, feed.ended_at = "CANCELLED", start
                queue.popleft()
                continue
            if spoiler and spoiler.status in ("IN_QUEUE", "IN_PROGRESS"):
                feed.status = spoiler.status
                feed.started_at = start if spoiler.status == "IN_PROGRESS" else None
                self._stuck[feed.id] = queue.popleft()
                continue
            feed.status, feed.started_at = "IN_PROGRESS", start
            free_at = max(free_at, start + feed.processing_time)
            if free_at > now:
                return
            self._finish(queue.popleft(), free_at)

    def _finish(self, waiting: _Waiting, at: datetime) -> None:
        feed, spoiler = waiting.feed, waiting.spoiler
        seller_id = self._world.accounts[feed.account].seller_id
        batch, fatal = _opened(feed, seller_id)
        if spoiler and not fatal:
            batch = batch[: int(len(batch) * spoiler.applied)]
            fatal = "Feed processing stopped because of an internal error."
        origin = Write(
            feed.created_at, at, "feed", feed.account, feed.marketplace, "", {}, waiting.turn, feed.id
        )
        issues = self._applied(batch, origin, waiting.reject)
        invalid = sum(issue["severity"] == "ERROR" for issue in issues)
        if fatal:
            issues.append({"severity": "ERROR", "message": fatal})
        feed.status, feed.ended_at = "FATAL" if fatal else "DONE", at
        if spoiler is None or spoiler.report:
            feed.report = {
                "header": {"sellerId": seller_id, "version": "2.0", "feedId": feed.id},
                "issues": issues,
                "summary": {
                    "errors": invalid + bool(fatal),
                    "warnings": sum(issue["severity"] == "WARNING" for issue in issues),
                    "messagesProcessed": len(batch),
                    "messagesAccepted": len(batch) - invalid,
                    "messagesInvalid": invalid,
                },
            }

    def _applied(self, batch: list[Message], origin: Write, reject: Reject | None) -> list[dict[str, Any]]:
        issues, seen = [], set()
        for message in batch:
            number, sku = message.get("messageId"), message.get("sku")
            number = number if type(number) is int and 0 < number < 2**31 else None
            if number and number in seen:
                issue: Issue | None = Issue(MALFORMED, f"messageId {number} is not unique in the feed.")
            else:
                issue = self._catalogue.submit(message, origin, reject)
            seen.add(number)
            if issue:
                entry = {
                    "messageId": number,
                    "sku": sku if isinstance(sku, str) else None,
                    "code": issue.code,
                    "severity": issue.severity,
                    "message": issue.message,
                    "attributeName": issue.attribute,
                }
                issues.append({name: value for name, value in entry.items() if value})
        return issues


def _opened(feed: Feed, seller_id: str) -> tuple[list[Message], str | None]:
    """The feed's messages, or why none of them can be processed."""
    if feed.feed_type != LISTINGS_FEED:
        return [], f"The feed type {feed.feed_type} is no longer supported."
    if len(feed.document) > _MAX_BYTES:
        return [], f"The feed document is larger than {_MAX_BYTES} bytes."
    try:
        document = decode(feed.document)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return [], "The feed document is not valid JSON in UTF-8."
    match document:
        case {"header": {"sellerId": str(seller), "version": "2.0"}, "messages": [_, *_] as batch} if all(
            isinstance(message, dict) for message in batch
        ):
            if seller != seller_id:
                return [], "The sellerId in the header is not the seller that submitted the feed."
            if len(batch) > _MAX_MESSAGES:
                return [], "feed messages list beyond allowed size"
            return list(batch), None
    return [], "The feed document does not match the schema."

"""Each account's feeds, processed one after another as the clock passes."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from threading import RLock
from typing import Any, Literal, get_args

import msgspec

from ..wire import gzip_json
from ..world import World
from .catalogue import Catalogue, Write
from .messages import MALFORMED, Issue, Message, Reject, decode

LISTINGS_FEED = "JSON_LISTINGS_FEED"
_MAX_MESSAGES = 25_000
_MAX_BYTES = 10 * 2**20

FaultStatus = Literal["FATAL", "CANCELLED", "IN_QUEUE", "IN_PROGRESS"]


@dataclass(eq=False)
class Feed:
    id: str
    account: str
    marketplace: str
    kind: str
    """`inventory` if it patches only stock, `price` if it patches only offers, and otherwise `listing`."""
    feed_type: str
    created_at: datetime
    document: bytes = field(repr=False)
    queue_time: timedelta = timedelta(0)
    processing_time: timedelta = timedelta(0)
    status: str = "IN_QUEUE"
    started_at: datetime | None = None
    ended_at: datetime | None = None
    report: dict[str, Any] | None = field(default=None, repr=False)
    sequence: int = 0
    fault: "FeedFault | None" = None
    reject: Reject | None = None

    @property
    def messages(self) -> list[Message]:
        """The document's messages, with prices as decimals."""
        return list(decode(self.document)["messages"])


@dataclass(eq=False)
class FeedFault:
    status: FaultStatus
    times: int | None = 1
    applied: float = 0.5
    report: bool = True
    when: Callable[[Feed], bool] | None = None
    hits: int = 0


class Feeds:
    def __init__(self, world: World, lock: RLock, catalogue: Catalogue) -> None:
        self._world = world
        self._lock = lock
        self._catalogue = catalogue
        self._feeds: dict[str, Feed] = {}
        self._queues: defaultdict[str, deque[Feed]] = defaultdict(deque)
        self._stuck: set[Feed] = set()
        # A hook may read the catalogue, which calls `process_due`. This flag stops that recursion.
        self._processing = False
        # No feed may start or end before this time, so that shortening its wait does not change the past.
        self._processed_until: datetime | None = None
        self.queue_time: timedelta | Callable[[Feed], timedelta] = timedelta(0)
        self.processing_time: timedelta | Callable[[Feed], timedelta] = timedelta(seconds=10)
        self.listing_delay = timedelta(0)
        self.reusable_documents = True
        self.edit_file: Callable[[Feed, bytes], bytes] | None = None
        self.feed_faults: list[FeedFault] = []

    def all(self, account: str | None = None) -> list[Feed]:
        """Every feed created, oldest first, as it stands now."""
        with self._lock:
            self.process_due()
            return [feed for feed in self._feeds.values() if account in (None, feed.account)]

    def add_fault(self, status: FaultStatus, **options: Any) -> FeedFault:
        """Make the next feeds fail with this status. `options` are `FeedFault`'s fields.

        A FATAL feed applies the first `applied` share of its messages. One that is IN_QUEUE or IN_PROGRESS
        never finishes, and later feeds overtake it.
        """
        if status not in get_args(FaultStatus):
            raise ValueError(f"A feed cannot fail as {status!r}. Use one of {get_args(FaultStatus)}.")
        self.feed_faults.append(FeedFault(status, **options))
        return self.feed_faults[-1]

    def unstick(self, feed: Feed) -> None:
        """Process a feed that `add_fault` left unfinished, unless it has been cancelled."""
        with self._lock:
            self.process_due()
            if feed.status != "CANCELLED":
                self._stuck.remove(feed)
                feed.fault = None
                self._queues[feed.account].append(feed)

    def find(self, feed_id: str) -> Feed | None:
        return self._feeds.get(feed_id)

    def add(self, feed: Feed) -> None:
        """Queue a feed. It is processed lazily, so its times, fault and `reject` hook are captured here."""
        queue_time, processing_time = self.queue_time, self.processing_time
        feed.queue_time = queue_time(feed) if callable(queue_time) else queue_time
        feed.processing_time = processing_time(feed) if callable(processing_time) else processing_time
        feed.sequence, feed.fault = next(self._catalogue.sequence_numbers), self._choose_fault(feed)
        feed.reject = self._catalogue.reject
        self._feeds[feed.id] = feed
        self._queues[feed.account].append(feed)

    def cancel(self, feed: Feed) -> None:
        feed.status, feed.ended_at = "CANCELLED", self._world.now()
        self._queues[feed.account] = deque(each for each in self._queues[feed.account] if each is not feed)

    def report_file(self, feed: Feed) -> bytes:
        content = gzip_json(feed.report)
        return self.edit_file(feed, content) if self.edit_file else content

    def process_due(self) -> None:
        """Start and finish everything that is due."""
        with self._lock:
            if self._processing:
                return
            self._processing, now = True, self._world.now()
            try:
                for queue in self._queues.values():
                    self._process_queue(queue, self._processed_until or now, now)
            finally:
                self._processing, self._processed_until = False, now

    def _choose_fault(self, feed: Feed) -> FeedFault | None:
        for each in list(self.feed_faults):
            if (each.times is None or each.hits < each.times) and (each.when is None or each.when(feed)):
                each.hits += 1
                return each
        return None

    def _process_queue(self, queue: deque[Feed], free_at: datetime, now: datetime) -> None:
        while queue:
            feed, fault = queue[0], queue[0].fault
            start = feed.started_at or max(free_at, feed.created_at + feed.queue_time)
            if start > now:
                return
            if fault and fault.status == "CANCELLED":
                feed.status, feed.ended_at = "CANCELLED", start
                queue.popleft()
                continue
            if fault and fault.status in ("IN_QUEUE", "IN_PROGRESS"):
                feed.status = fault.status
                feed.started_at = start if fault.status == "IN_PROGRESS" else None
                self._stuck.add(queue.popleft())
                continue
            feed.status, feed.started_at = "IN_PROGRESS", start
            free_at = max(free_at, start + feed.processing_time)
            if free_at > now:
                return
            self._finish(queue.popleft(), free_at)

    def _finish(self, feed: Feed, at: datetime) -> None:
        fault, seller_id = feed.fault, self._world.accounts[feed.account].seller_id
        batch, fatal = _read_document(feed, seller_id)
        if fault and not fatal:
            batch = batch[: int(len(batch) * fault.applied)]
            fatal = "Feed processing stopped because of an internal error."
        origin = Write(
            feed.created_at, at, "feed", feed.account, feed.marketplace, "", {}, feed.sequence, feed.id
        )
        issues = self._apply_messages(batch, origin, feed.reject)
        invalid = sum(issue["severity"] == "ERROR" for issue in issues)
        if fatal:
            issues.append({"severity": "ERROR", "message": fatal})
        feed.status, feed.ended_at = "FATAL" if fatal else "DONE", at
        if fault is None or fault.report:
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

    def _apply_messages(
        self, batch: list[Message], origin: Write, reject: Reject | None
    ) -> list[dict[str, Any]]:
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


def _read_document(feed: Feed, seller_id: str) -> tuple[list[Message], str | None]:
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

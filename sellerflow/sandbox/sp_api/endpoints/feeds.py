"""Feeds 2021-06-30: documents, feeds and processing reports."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Any

import msgspec

from ...storage import Storage
from ...wire import Answer, Operation, Refusal, Request, Subject, json_answer
from ...world import MARKETPLACES, Account, World
from ..feed_queue import LISTINGS_FEED, Feed
from ..messages import OFFER, STOCK
from ..state import LISTING_ROLE, SpApi
from .access import Access, marketplace_code, seller_marketplace
from .errors import error, invalid, list_parameter, page_size, parse_body, time_parameter

_FEEDS, _DOCUMENTS = "/feeds/2021-06-30/feeds", "/feeds/2021-06-30/documents"
_STATUSES = ("CANCELLED", "DONE", "FATAL", "IN_PROGRESS", "IN_QUEUE")
_LINK_LIFE = timedelta(minutes=5)
_DOCUMENT_LIFE = timedelta(days=2)
_FEED_LIFE = timedelta(days=28)
_RESULT_PREFIX = "amzn1.tortuga.4.result."


class _NewDocument(msgspec.Struct, rename="camel"):
    content_type: Annotated[str, msgspec.Meta(min_length=1)]


class _NewFeed(msgspec.Struct, rename="camel"):
    feed_type: str
    marketplace_ids: Annotated[list[str], msgspec.Meta(min_length=1)]
    input_feed_document_id: str
    feed_options: dict[str, str] = {}


@dataclass
class _Document:
    account: str
    created_at: datetime
    content: bytes | None = None
    kind: str | None = None
    used: bool = False

    def receive(self, request: Request) -> None:
        self.content, self.kind = request.content, _feed_kind(request.json)


class FeedsApi:
    def __init__(self, world: World, state: SpApi, storage: Storage) -> None:
        self._world = world
        self._feeds = state.feeds
        self._quotas = state.quotas
        self._storage = storage
        self._documents: dict[str, _Document] = {}
        self._pages: dict[tuple[str, str], tuple[list[Feed], int]] = {}

    def operations(self, access: Access) -> list[Operation]:
        return [
            access.operation(name, route, LISTING_ROLE, handler, self._subject)
            for name, route, handler in (
                ("create_feed_document", f"POST {_DOCUMENTS}", self._create_document),
                ("get_feed_document", f"GET {_DOCUMENTS}/{{id}}", self._get_document),
                ("create_feed", f"POST {_FEEDS}", self._create),
                ("get_feeds", f"GET {_FEEDS}", self._list),
                ("get_feed", f"GET {_FEEDS}/{{id}}", self._get),
                ("cancel_feed", f"DELETE {_FEEDS}/{{id}}", self._cancel),
            )
        ]

    def _subject(self, request: Request) -> Subject:
        match request.json:
            case {"marketplaceIds": [str(first), *_], "inputFeedDocumentId": str(document_id)}:
                document = self._documents.get(document_id)
                return Subject(None, marketplace_code(first), document.kind if document else None)
        feed = self._feeds.find(request.params.get("id", "").removeprefix(_RESULT_PREFIX))
        return Subject(None, feed.marketplace, feed.kind) if feed else Subject()

    def _create_document(self, request: Request, account: Account) -> Answer:
        content_type = parse_body(request, _NewDocument).content_type
        document_id = f"amzn1.tortuga.4.{account.region}.{self._world.unique_hex(32)}"
        self._documents[document_id] = document = _Document(account.name, self._world.now())
        self._storage.accept_upload(document_id, Subject(account.name), content_type, document.receive)
        url, _ = self._storage.link(request, document_id, _LINK_LIFE)
        return json_answer({"feedDocumentId": document_id, "url": url}, 201)

    def _create(self, request: Request, account: Account) -> Answer:
        new_feed, now = parse_body(request, _NewFeed), self._world.now()
        if new_feed.feed_type != LISTINGS_FEED and not new_feed.feed_type.startswith("POST_"):
            raise invalid("Invalid 'feedType' provided.")
        if len(new_feed.marketplace_ids) > 1:
            raise invalid("Too many 'marketplaceIds' values provided. Expected a maximum of 1.")
        marketplace = seller_marketplace(account, new_feed.marketplace_ids[0])
        document = self._documents.get(new_feed.input_feed_document_id)
        if (
            document is None
            or document.account != account.name
            or now >= document.created_at + _DOCUMENT_LIFE
        ):
            raise invalid("Invalid 'inputFeedDocumentId' provided.")
        if document.content is None or document.kind is None:
            raise invalid("The feed document has not been uploaded.")
        if document.used and not self._feeds.reusable_documents:
            raise invalid("The feed document has been used already.")
        document.used = True
        feed_id = str(10**11 + int(self._world.unique_hex(16), 16) % (9 * 10**11))
        kind, content = document.kind, document.content
        self._feeds.add(Feed(feed_id, account.name, marketplace.code, kind, new_feed.feed_type, now, content))
        self._quotas.count_feed(account.name)
        return json_answer({"feedId": feed_id}, 202)

    def _is_retained(self, feed: Feed) -> bool:
        return self._world.now() < (feed.ended_at or self._world.now()) + _FEED_LIFE

    def _feed(self, feed_id: str, account: Account) -> Feed:
        feed = self._feeds.find(feed_id)
        if feed is None or feed.account != account.name or not self._is_retained(feed):
            raise _not_found()
        return feed

    def _get(self, request: Request, account: Account) -> Answer:
        return json_answer(_to_json(self._feed(request.params["id"], account)))

    def _cancel(self, request: Request, account: Account) -> Answer:
        feed = self._feed(request.params["id"], account)
        if feed.status != "IN_QUEUE":
            raise invalid("Only a feed that is IN_QUEUE can be cancelled.")
        self._feeds.cancel(feed)
        return Answer(200, b"")

    def _get_document(self, request: Request, account: Account) -> Answer:
        document_id = request.params["id"]
        feed = self._feed(document_id.removeprefix(_RESULT_PREFIX), account)
        if feed.report is None or not document_id.startswith(_RESULT_PREFIX):
            raise _not_found()
        subject = Subject(feed.account, feed.marketplace, feed.kind)
        self._storage.put(document_id, subject, partial(self._feeds.report_file, feed))
        url, _ = self._storage.link(request, document_id, _LINK_LIFE)
        return json_answer({"feedDocumentId": document_id, "url": url, "compressionAlgorithm": "GZIP"})

    def _list(self, request: Request, account: Account) -> Answer:
        if "nextToken" not in request.query:
            feeds, size = self._matching_feeds(request, account), page_size(request, 100)
        elif len(request.query) > 1:
            raise invalid("nextToken cannot be specified with other input parameters.")
        elif page := self._pages.get((account.name, request.query["nextToken"])):
            feeds, size = page
        else:
            raise invalid("Invalid 'nextToken' provided.")
        answer: dict[str, Any] = {"feeds": [_to_json(feed) for feed in feeds[:size]]}
        if feeds[size:]:
            answer["nextToken"] = token = self._world.unique_hex(40) + "+/=="
            self._pages[account.name, token] = feeds[size:], size
        return json_answer(answer)

    def _matching_feeds(self, request: Request, account: Account) -> list[Feed]:
        now = self._world.now()
        types = list_parameter(request, "feedTypes", 10)
        if not types:
            raise invalid("Either feedTypes or nextToken is required.")
        marketplace_ids = list_parameter(request, "marketplaceIds", 10)
        codes = [seller_marketplace(account, each).code for each in marketplace_ids]
        statuses = list_parameter(request, "processingStatuses", allowed=_STATUSES) or _STATUSES
        since = time_parameter(request, "createdSince") or now - timedelta(days=90)
        until = time_parameter(request, "createdUntil") or now
        return [
            feed
            for feed in reversed(self._feeds.all(account.name))
            if since <= feed.created_at.replace(microsecond=0) <= until
            and feed.created_at + self._feeds.listing_delay <= now
            and feed.feed_type in types
            and feed.status in statuses
            and feed.marketplace in (codes or account.marketplaces)
            and self._is_retained(feed)
        ]


def _not_found() -> Refusal:
    return Refusal(error(404, "The requested resource was not found."))


def _feed_kind(document: Any) -> str:
    try:
        paths = {patch["path"] for message in document["messages"] for patch in message["patches"]}
    except (KeyError, TypeError):
        return "listing"
    if paths == {f"/attributes/{STOCK}"}:
        return "inventory"
    return "price" if paths == {f"/attributes/{OFFER}"} else "listing"


def _to_json(feed: Feed) -> dict[str, Any]:
    times = {
        "createdTime": feed.created_at,
        "processingStartTime": feed.started_at,
        "processingEndTime": feed.ended_at,
    }
    return {
        "feedId": feed.id,
        "feedType": feed.feed_type,
        "marketplaceIds": [MARKETPLACES[feed.marketplace].id],
        "processingStatus": feed.status,
        **{name: at.isoformat(timespec="seconds") for name, at in times.items() if at},
        **({"resultFeedDocumentId": _RESULT_PREFIX + feed.id} if feed.report else {}),
    }

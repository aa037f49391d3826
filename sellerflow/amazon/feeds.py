"""The Feeds API (2021-06-30), for JSON listings feeds."""

import gzip
import io
import zlib
from datetime import datetime, timedelta
from urllib.parse import quote as in_path

import msgspec

from sellerflow.amazon.rates import Operation
from sellerflow.amazon.sp_api import SpApi
from sellerflow.amazon.transport import AwareDatetime, decode, download, format_time, send
from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.errors import MalformedReport, Refused, Unreachable

_CREATE_DOCUMENT = Operation("createFeedDocument", 0.5, 15)
_GET_FEED = Operation("getFeed", 2, 15)
_CANCEL_FEED = Operation("cancelFeed", 2, 15)
_GET_FEEDS = Operation("getFeeds", 0.0222, 10)
_GET_DOCUMENT = Operation("getFeedDocument", 0.0222, 10)

_PATH = "/feeds/2021-06-30"
_FEED_TYPE = "JSON_LISTINGS_FEED"
# Amazon signs the upload link for this content type, so the upload must repeat it exactly.
_CONTENT_TYPE = "application/json; charset=UTF-8"
_MAX_REPORT_BYTES = 128 << 20
_TRANSFER_TIMEOUT = timedelta(minutes=5)
"""Enough for the largest feed, 10 MiB, at 0.3 Mbit/s."""


class Feed(msgspec.Struct, rename="camel", frozen=True):
    feed_id: str
    created_time: AwareDatetime
    processing_status: str
    result_feed_document_id: str | None = None


class Issue(msgspec.Struct, rename="camel"):
    severity: str
    message: str
    code: str | int | None = None
    message_id: int | None = None
    sku: str | None = None
    attribute_name: str | None = None

    def __post_init__(self) -> None:
        self.code = "" if self.code is None else self.code


class Summary(msgspec.Struct, rename="camel", frozen=True):
    messages_processed: int
    messages_accepted: int


class ProcessingReport(msgspec.Struct, frozen=True):
    summary: Summary
    issues: list[Issue] = []


class _Document(msgspec.Struct, rename="camel"):
    feed_document_id: str
    url: str


class _CreatedFeed(msgspec.Struct, rename="camel"):
    feed_id: str


class _Page(msgspec.Struct, rename="camel"):
    feeds: list[Feed]
    next_token: str | None = None


async def upload(api: SpApi, content: bytes) -> str:
    """Store a feed's content, and return its document id. Nothing is applied until `create_feed`."""
    action = "while uploading a feed"
    body = {"contentType": _CONTENT_TYPE}
    document = await api.call(_CREATE_DOCUMENT, action, "POST", f"{_PATH}/documents", _Document, json=body)
    headers = {"Content-Type": _CONTENT_TYPE}
    response = await send(
        api.http, action, "PUT", document.url, content=content, headers=headers, within=_TRANSFER_TIMEOUT
    )
    if response.status_code != 200:
        raise Unreachable(f"Amazon's storage refused the upload of a feed ({response.status_code})")
    return document.feed_document_id


async def create_feed(api: SpApi, document_id: str, marketplace: str) -> str:
    """Submit a document without waiting for a rate limit. The caller must keep to this operation's quotas."""
    action = "while submitting a feed"
    body = {
        "feedType": _FEED_TYPE,
        "marketplaceIds": [MARKETPLACES[marketplace].id],
        "inputFeedDocumentId": document_id,
    }
    return decode(
        await api.request(action, "POST", f"{_PATH}/feeds", json=body), _CreatedFeed, action
    ).feed_id


async def get_feed(api: SpApi, feed_id: str) -> Feed:
    return await api.call(_GET_FEED, "while checking a feed", "GET", _feed_path(feed_id), Feed)


async def cancel_feed(api: SpApi, feed_id: str) -> bool:
    """Return whether the feed was cancelled. Amazon refuses if it has left the queue, or is unknown."""
    await api.wait_for_rate(_CANCEL_FEED)
    try:
        await api.request("while cancelling a feed", "DELETE", _feed_path(feed_id))
    except Refused as refusal:
        if refusal.status not in (400, 404, 409):
            raise
        return False
    return True


def _feed_path(feed_id: str) -> str:
    return f"{_PATH}/feeds/{in_path(feed_id, safe='')}"


async def find_feeds(api: SpApi, marketplace: str, since: datetime) -> list[Feed]:
    """The listings feeds for a marketplace that were created since `since`, by any program."""
    found: list[Feed] = []
    query = {
        "feedTypes": _FEED_TYPE,
        "marketplaceIds": MARKETPLACES[marketplace].id,
        "createdSince": format_time(since),
        "pageSize": "100",
    }
    while True:
        page = await api.call(_GET_FEEDS, "while listing feeds", "GET", f"{_PATH}/feeds", _Page, params=query)
        found += page.feeds
        if not page.next_token:
            return found
        query = {"nextToken": page.next_token}


async def read_report(api: SpApi, document_id: str) -> ProcessingReport:
    """Fetch a processing report. It stays in memory, because Amazon forbids storing one unencrypted."""
    path = f"{_PATH}/documents/{in_path(document_id, safe='')}"
    document = await api.call(_GET_DOCUMENT, "while asking for a feed's report", "GET", path, _Document)
    file = io.BytesIO()
    await download(api.http, document.url, file, limit=_MAX_REPORT_BYTES, within=_TRANSFER_TIMEOUT)
    content = file.getvalue()
    try:
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_MAX_REPORT_BYTES + 1)
        if len(content) > _MAX_REPORT_BYTES:
            raise MalformedReport(
                f"a feed's report is larger than the limit of {_MAX_REPORT_BYTES >> 20} MiB"
            )
        return msgspec.json.decode(content, type=ProcessingReport)
    except RecursionError:
        raise MalformedReport("a feed's report is nested too deeply") from None
    except (OSError, EOFError, zlib.error, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise MalformedReport(f"a feed's report could not be read ({type(error).__name__})") from None

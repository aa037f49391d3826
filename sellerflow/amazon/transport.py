"""What every call to Amazon shares: one HTTP client, and the errors that mean the same everywhere.

httpx's own errors and log lines can contain a signed URL, so this module replaces the errors and mutes the log.
"""

import asyncio
import logging
import platform
import re
import resource
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from typing import IO, Annotated, Any, TypeVar

import httpx
import msgspec

from sellerflow.core.durations import format_duration
from sellerflow.core.text import quote
from sellerflow.errors import AnswerLost, MalformedReport, ReportFailed, Throttled, Unreachable

T = TypeVar("T")
AwareDatetime = Annotated[datetime, msgspec.Meta(tz=True)]

_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_CALL_TIMEOUT = timedelta(seconds=90)
"""For a whole call. httpx's timeouts apply to each read, so a very slow answer would never trigger them."""
_OPEN_FILES = 10_240
"""The most that every version of macOS allows."""


def new_client() -> httpx.AsyncClient:
    for name in ("httpx", "httpcore"):
        logging.getLogger(name).setLevel(logging.WARNING)
    agent = f"sellerflow/{version('sellerflow')} (Language=Python/{platform.python_version()})"
    # Each account bounds its own calls. With a small pool, a few accounts' unanswered calls would stop all the others.
    limits = httpx.Limits(max_connections=_allow_open_files() // 2, max_keepalive_connections=20)
    timeout = httpx.Timeout(60, connect=15, pool=None)
    return httpx.AsyncClient(headers={"User-Agent": agent}, timeout=timeout, limits=limits)


def _allow_open_files() -> int:
    """Raise the process's soft limit towards `_OPEN_FILES`, and return how many of those it may open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        except (ValueError, OSError):
            return soft
    return wanted


@asynccontextmanager
async def _translate_errors(action: str, within: timedelta) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(within.total_seconds()):
            yield
    except TimeoutError:
        raise AnswerLost(f"Amazon took more than {format_duration(within)} {action}") from None
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.UnsupportedProtocol) as error:
        cause = quote(str(error)) or type(error).__name__
        raise Unreachable(f"could not connect to {error.request.url.host} {action} ({cause})") from None
    except (httpx.RequestError, httpx.InvalidURL) as error:
        raise AnswerLost(f"the connection to Amazon broke {action} ({type(error).__name__})") from None


async def send(
    http: httpx.AsyncClient,
    action: str,
    method: str,
    url: str,
    *,
    within: timedelta = _CALL_TIMEOUT,
    **options: Any,
) -> httpx.Response:
    """Make one call, and raise for a broken or slow connection, a 429 or a 5xx.

    `action` completes the messages. An example is "while polling a report".
    """
    async with _translate_errors(action, within):
        response = await http.request(method, url, **options)
    _raise_if_busy(response, action)
    return response


def _raise_if_busy(response: httpx.Response, action: str) -> None:
    if response.status_code == 429:
        seconds = response.headers.get("Retry-After", "")
        wait = timedelta(seconds=int(seconds)) if re.fullmatch(r"[0-9]{1,6}", seconds) else None
        raise Throttled(f"Amazon answered 429 (too many requests) {action}", wait)
    if response.status_code >= 500:
        raise AnswerLost(f"Amazon answered {response.status_code} {action}")


def decode(response: httpx.Response, shape: type[T], action: str) -> T:
    try:
        return msgspec.json.decode(response.content, type=shape)
    except _UNREADABLE as error:
        raise AnswerLost(f"Amazon's answer {action} could not be read ({quote(str(error))})") from None


def format_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def error_detail(response: httpx.Response, shape: type[T]) -> str:
    """Amazon's reason for a refusal: `str` of the body decoded as `shape`, or else the body's text."""
    try:
        return quote(str(msgspec.json.decode(response.content, type=shape)) or response.text)
    except _UNREADABLE:
        return quote(response.text) or "no reason given"


async def download(
    http: httpx.AsyncClient, url: str, into: IO[bytes], *, limit: int, within: timedelta
) -> str | None:
    """Stream a signed link into a file, byte for byte, and return the charset that the response names.

    Amazon's storage refuses the API's headers, so none is sent.
    """
    action = "while downloading a report"
    async with (
        _translate_errors(action, within),
        http.stream("GET", url, headers={"Accept-Encoding": "identity"}) as response,
    ):
        _raise_if_busy(response, action)
        if response.status_code != 200:
            raise LinkRefused(f"the report's download link was refused ({response.status_code})")
        announced = int(response.headers.get("Content-Length", 0))
        async for chunk in response.aiter_raw():
            if max(announced, response.num_bytes_downloaded) > limit:
                raise MalformedReport(f"the download is larger than the limit of {limit >> 20:,} MiB")
            into.write(chunk)
    return response.charset_encoding


class LinkRefused(ReportFailed):
    """A signed link has expired. Polling the report again returns a new one."""

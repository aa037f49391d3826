"""Requests, answers and operations, as the simulated APIs see them."""

import gzip
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec

encode = msgspec.json.Encoder(decimal_format="number").encode


@dataclass(frozen=True)
class Request:
    path: str
    params: Mapping[str, str]
    query: Mapping[str, str]
    headers: Mapping[str, str]
    content: bytes
    json: Any
    """The decoded body, or None if it is not JSON."""
    raw_path: bytes

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()


@dataclass(frozen=True)
class Answer:
    status: int
    content: bytes
    media_type: str = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)


class Refusal(Exception):
    """Ends a request with an error answer."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


@dataclass(frozen=True)
class Subject:
    """The account, marketplace and product of a request, where known. Faults and the call log use them."""

    account: str | None = None
    marketplace: str | None = None
    product: str | None = None


@dataclass(frozen=True)
class Operation:
    name: str
    method: str
    path: str
    subject: Callable[[Request], Subject]
    """Runs before a fault is chosen, so it must not change any state or raise a `Refusal`."""
    answer: Callable[[Request], Answer]
    error: Callable[[int, str], Answer]
    """Builds the answer for an injected error, in this API's own format."""
    matches: Callable[[Request], bool] = lambda _: True
    """Of the operations that share a method and a path, the first that matches a request answers it."""


def json_answer(body: object, status: int = 200) -> Answer:
    return Answer(status, encode(body))


def gzip_json(body: object) -> bytes:
    return gzip.compress(encode(body), compresslevel=1, mtime=0)


def timestamp(at: datetime) -> str:
    return at.isoformat(timespec="milliseconds").replace("+00:00", "Z")

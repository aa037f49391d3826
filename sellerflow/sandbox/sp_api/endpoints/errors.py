"""The Selling Partner API's error answers, and the parsers of parameters, which raise most of them."""

from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from ...wire import Answer, Refusal, Request, json_answer

T = TypeVar("T")

_CODES = {
    400: "InvalidInput",
    401: "Unauthorized",
    403: "Unauthorized",
    404: "NotFound",
    415: "UnsupportedMediaType",
    429: "QuotaExceeded",
    503: "ServiceUnavailable",
}
_FIXED_MESSAGES = {
    403: "Access to requested resource is denied.",
    429: "You exceeded your quota for the requested resource.",
}


def error(status: int, message: str = "", details: str = "") -> Answer:
    code, message = _CODES.get(status, "InternalFailure"), _FIXED_MESSAGES.get(status, message)
    answer = json_answer({"errors": [{"code": code, "message": message, "details": details}]}, status)
    if status == 429:
        return replace(answer, headers={"x-amzn-ErrorType": "TooManyRequestsException"})
    return answer


def invalid(message: str) -> Refusal:
    return Refusal(error(400, message))


def denied(details: str = "") -> Refusal:
    return Refusal(error(403, details=details))


def parse_body(request: Request, shape: type[T]) -> T:
    if request.media_type != "application/json":
        raise Refusal(error(415, "The request payload is in an unsupported format."))
    try:
        return msgspec.json.decode(request.content, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as problem:
        raise invalid(f"Invalid request body: {problem}") from None


def list_parameter(
    request: Request, name: str, maximum: int = 100, allowed: Collection[str] | None = None
) -> list[str]:
    """A comma-separated parameter; empty if it is absent."""
    values = request.query[name].split(",") if name in request.query else []
    if len(values) > maximum:
        raise invalid(f"Too many '{name}' values provided. Expected a maximum of {maximum}.")
    if not all(value and (allowed is None or value in allowed) for value in values):
        raise invalid(f"Invalid '{name}' provided.")
    return values


def time_parameter(request: Request, name: str) -> datetime | None:
    if name not in request.query:
        return None
    try:
        at = datetime.fromisoformat(request.query[name])
    except ValueError:
        at = None
    if at is None or at.tzinfo is None or "T" not in request.query[name]:
        raise invalid(f"Invalid '{name}' provided. Expected an ISO 8601 date and time with a zone.")
    return at.astimezone(UTC)


def page_size(request: Request, maximum: int) -> int:
    text = request.query.get("pageSize", "10")
    if text not in map(str, range(1, maximum + 1)):
        raise invalid(f"Invalid 'pageSize' provided. Expected 1 to {maximum}.")
    return int(text)

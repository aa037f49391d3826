"""What every v1 call shares: its headers, its body and the wording of its errors."""

from typing import TypeVar

import msgspec

from ...login import Credentials, Login
from ...wire import Answer, Refusal, Request, json_answer
from ..access import ADS_PATH, bearer_token

V1_PATH = ADS_PATH + "/adsApi/v1"
MALFORMED = 400000
_STATUS_CODES = {
    400: "BAD_REQUEST",
    401: "UNAUTHORIZED",
    403: "FORBIDDEN",
    404: "NOT_FOUND",
    413: "CONTENT_TOO_LARGE",
    429: "TOO_MANY_REQUESTS",
    500: "500100",
}


class Body(msgspec.Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    """The base of every structure in a request's body."""


B = TypeVar("B", bound=Body)


class Rejection(Refusal):
    """An error about the report itself. With `errors_in_envelope`, it is sent inside a 207 answer."""

    def __init__(self, status: int, code: str, message: str) -> None:
        self.error = {"code": code, "message": message}
        super().__init__(json_answer(self.error, status))


def numbered_error(code: int, text: str) -> Rejection:
    return Rejection(code // 1000, str(code), f"{code}: {text}")


def throttle_error(text: str) -> Rejection:
    return Rejection(429, _STATUS_CODES[429], text)


def error(status: int, text: str) -> Answer:
    return json_answer({"code": _STATUS_CODES.get(status, "INTERNAL_ERROR"), "message": text}, status)


def authenticate(login: Login, request: Request) -> Credentials:
    credentials = login.valid_credentials(bearer_token(request), "ads")
    prefix = "Unauthorized exception while handling 3P Request"
    if credentials is None:
        raise Refusal(error(401, f"{prefix}: Invalid token"))
    if request.headers.get("amazon-ads-clientid") != credentials.client_id:
        raise Refusal(error(401, f"{prefix}: clientId does not match token"))
    if "amazon-advertising-api-scope" in request.headers:
        raise Refusal(error(400, "This API takes no Amazon-Advertising-API-Scope header"))
    return credentials


def parse_body(request: Request, shape: type[B]) -> B:
    if request.media_type != "application/json":
        raise numbered_error(MALFORMED, "Content-Type must be application/json")
    try:
        return msgspec.convert(request.json, shape)
    except msgspec.ValidationError as problem:
        raise numbered_error(MALFORMED, str(problem)) from problem

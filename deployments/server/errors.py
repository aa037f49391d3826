"""Why a call to the Prefect server failed. The error's own text is never shown, since it can quote a secret."""

import os
import re

import httpx

from deployments.server.process import is_temporary_server
from sellerflow.errors import Unreachable


class PrefectUnavailable(Unreachable):
    """The Prefect server does not answer, or refuses us."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}. {fix}")
        self.cause = cause


def server_name() -> str:
    """How messages name the server: by its address, without any user, password or query."""
    if is_temporary_server():
        return "the Prefect server that was started for this run"
    parts = re.fullmatch(r"(\w+://|)(?:[^?#]*@)?([^?#@]*)(?:[?#][^@]*)?", os.environ["PREFECT_API_URL"])
    return f"the Prefect server at {parts[1] + parts[2] if parts else 'PREFECT_API_URL'}"


def unavailable_error(error: Exception) -> PrefectUnavailable:
    if isinstance(error, httpx.HTTPStatusError):
        status = error.response.status_code
        return server_failure(f"answered {status} to {error.request.url.path}", status)
    return server_failure(f"does not answer ({type(error).__name__})")


def server_failure(cause: str, status: int | None = None) -> PrefectUnavailable:
    address = os.environ.get("PREFECT_API_URL", "").lower()
    if is_temporary_server():
        fix = "--verbose shows more"
    elif not (address.startswith(("http://", "https://")) and "/api" in address.partition("://")[2]):
        fix = "PREFECT_API_URL must be the whole address of the API, such as http://127.0.0.1:4200/api"
    elif status in (401, 403):
        fix = (
            "Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY, in the environment or the Prefect profile. "
            "For `sellerflow up`, check server.password, and restart it if that has changed"
        )
    else:
        fix = (
            "Check that it is running, and that PREFECT_API_URL or the Prefect profile has the right address"
        )
    return PrefectUnavailable(f"{server_name()} {cause}", fix)

"""Why a call to the Prefect server failed. The error's own text is never shown, since it can quote a secret."""

import os

import httpx

from deployments.prefect_environment import has_server
from sellerflow.errors import Unreachable


def prefect_trouble(error: Exception) -> Unreachable:
    status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
    cause = f"does not answer ({type(error).__name__})"
    if isinstance(error, httpx.HTTPStatusError):
        cause = f"answered {status} to {error.request.url.path}"
    if not has_server():
        return Unreachable(f"the Prefect server that was started for this run {cause}. --verbose shows more")
    address = os.environ["PREFECT_API_URL"].lower()
    if not (address.startswith(("http://", "https://")) and "/api" in address.partition("://")[2]):
        fix = "It must be the whole address of the API, such as http://127.0.0.1:4200/api"
    elif status in (401, 403):
        fix = "Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY"
    else:
        fix = "Check that it is running, and that the address is right"
    return Unreachable(f"the Prefect server at PREFECT_API_URL {cause}. {fix}")

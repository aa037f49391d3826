"""Try a call again soon when the Prefect server's database was locked.

A server on SQLite answers 503 if a call meets another writer, and Prefect's client then waits 2 s, 4 s, 8 s and so
on. The lock is often free much sooner. This mostly happens to a subflow, since it starts while the server is storing
the states of the tasks that have just ended.
"""

import asyncio
from collections.abc import AsyncGenerator

import httpx
from prefect import get_client
from prefect.client.base import ServerType

_PAUSE_SECONDS = 0.15
_MAX_QUICK_RETRIES = 15
"""httpx counts these as redirects, and raises after twenty."""


class _QuickRetries(httpx.Auth):
    """It adds no credentials. An `Auth` is how httpx lets one send a request again."""

    async def async_auth_flow(self, request: httpx.Request) -> AsyncGenerator[httpx.Request, httpx.Response]:
        for _ in range(_MAX_QUICK_RETRIES):
            response = yield request
            if response.status_code != 503 or "Retry-After" in response.headers:
                return
            await asyncio.sleep(_PAUSE_SECONDS)
        yield request


def retry_quickly_when_busy() -> None:
    """For the rest of this flow run, and its subflows. Prefect's own retries follow if these fail."""
    client = get_client()
    # Prefect has no public way to reach the HTTP client of a run. If a later version moves it, its own retries remain.
    http = getattr(client, "_client", None)
    if not isinstance(http, httpx.AsyncClient) or client.server_type is ServerType.CLOUD:
        return
    # Setting `auth` would replace a login that is there, or in the address.
    if not (http.auth or http.base_url.userinfo):
        http.auth = _QuickRetries()

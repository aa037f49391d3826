"""Login with Amazon: trade a refresh token for access tokens."""

import asyncio
from datetime import datetime, timedelta

import httpx
import msgspec

from sellerflow.amazon.transport import decode, send
from sellerflow.core.clock import Clock
from sellerflow.core.text import quote
from sellerflow.errors import AuthRejected
from sellerflow.settings import Credentials

_RENEW_AHEAD = timedelta(minutes=2)


class TokenRefused(AuthRejected):
    """The credentials give no access token, so every call with them fails."""


class TokenGrant(msgspec.Struct):
    access_token: str
    expires_in: int
    refresh_token: str | None = None


class _Refusal(msgspec.Struct):
    error: str = ""


async def request_token(http: httpx.AsyncClient, url: str, form: dict[str, str], key: str) -> TokenGrant:
    """Exchange a code or a refresh token. `key` names the credentials' table in the settings, for messages."""
    action = "while asking for an access token"
    response = await send(http, action, "POST", url, data=form)
    if response.status_code == 200:
        return decode(response, TokenGrant, action)
    if response.status_code not in (400, 401):
        raise TokenRefused(f"the token service answered {response.status_code}: check {key}.token_url")
    error = quote(decode(response, _Refusal, action).error)
    if error == "invalid_grant" and "code" in form:
        raise TokenRefused(
            "Amazon refused the code (invalid_grant). A code works once, for five minutes, and only with the "
            "redirect URI of its consent. Run `sellerflow auth ads` again"
        )
    if error == "invalid_grant":
        again = (
            "Run `sellerflow auth ads`, which puts"
            if key.endswith(".ads")
            else "Authorise the app again and put"
        )
        raise TokenRefused(
            "Amazon refused the refresh token (invalid_grant): it is revoked, expired or another app's. "
            f"{again} the new token in {key}.refresh_token"
        )
    raise TokenRefused(f"Amazon refused the app ({error}): check {key}.client_id and {key}.client_secret")


class TokenSource:
    """The current access token for one set of credentials, shared by every task of a run."""

    def __init__(
        self, http: httpx.AsyncClient, clock: Clock, credentials: Credentials, *, default_url: str, key: str
    ) -> None:
        self._http = http
        self._clock = clock
        self._credentials = credentials
        self._url = credentials.token_url or default_url
        self._key = key
        self._lock = asyncio.Lock()
        self._current: tuple[str, datetime] | None = None
        self._refusal: str | None = None

    async def get(self) -> str:
        async with self._lock:
            # Remember a refusal for the whole run, so that a hundred tasks do not each ask again.
            if self._refusal:
                raise TokenRefused(self._refusal)
            if self._current is None or self._current[1] <= self._clock.now():
                self._current = await self._renew()
            return self._current[0]

    def discard(self, token: str) -> None:
        """Forget a token that Amazon refused, unless another task has already replaced it."""
        if self._current and self._current[0] == token:
            self._current = None

    async def _renew(self) -> tuple[str, datetime]:
        form = {
            "grant_type": "refresh_token",
            "refresh_token": self._credentials.refresh_token.get_secret_value(),
            "client_id": self._credentials.client_id,
            "client_secret": self._credentials.client_secret.get_secret_value(),
        }
        asked_at = self._clock.now()
        try:
            grant = await request_token(self._http, self._url, form, self._key)
        except TokenRefused as error:
            self._refusal = str(error)
            raise
        return grant.access_token, asked_at + timedelta(seconds=grant.expires_in) - _RENEW_AHEAD

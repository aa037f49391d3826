"""The Ads API: authorising a call, reading its errors, and listing profiles."""

import asyncio
from typing import Any

import httpx
import msgspec

from sellerflow.amazon.tokens import TokenSource
from sellerflow.amazon.transport import decode, error_detail, send
from sellerflow.core.clock import Clock
from sellerflow.core.marketplaces import HOSTS, Region
from sellerflow.errors import AnswerLost, AuthRejected, Refused, SellerflowError
from sellerflow.settings import Credentials

# Amazon gives these 401s no code. A new token does not help with them.
_NO_ACCESS_TEXTS = ("does not have access", "clientid does not match", "not authorized to access")


class Unauthorized(SellerflowError):
    """Amazon answered 401, and not because the token was old."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class _NoAccess(Unauthorized, AuthRejected):
    """The login has no right to this call."""


class _NewTokenRefused(Unauthorized, AnswerLost):
    """Amazon refused a new token too. That can be a passing fault, so it is retried."""


class AccountInfo(msgspec.Struct, rename="camel"):
    id: str = ""
    type: str = ""
    sub_type: str | None = None


class ListedProfile(msgspec.Struct, rename="camel"):
    profile_id: int
    country_code: str = ""
    currency_code: str = ""
    timezone: str = ""
    account_info: AccountInfo = msgspec.field(default_factory=AccountInfo)


class _Problem(msgspec.Struct):
    detail: Any = None
    details: Any = None
    message: Any = None

    def __str__(self) -> str:
        return str(self.detail or self.details or self.message or "")


class AdsClient:
    """One account's access to the Ads API, with at most `limit` calls open at a time."""

    def __init__(
        self,
        account: str,
        login: Credentials,
        region: Region,
        http: httpx.AsyncClient,
        clock: Clock,
        limit: int,
    ) -> None:
        hosts = HOSTS[region]
        self._http = http
        self.client_id = login.client_id
        self._endpoint = login.endpoint or hosts.ads
        self._key = f"accounts.{account}.ads"
        self._tokens = TokenSource(http, clock, login, default_url=hosts.token, key=self._key)
        self._call_slots = asyncio.Semaphore(limit)

    async def profiles(self) -> list[ListedProfile]:
        action = "while listing profiles"
        # Without these, Amazon lists only the profiles that the user may edit.
        readable = {"accessLevel": "view", "apiProgram": "report"}
        return decode(
            await self.call(action, "GET", "/v2/profiles", params=readable), list[ListedProfile], action
        )

    async def call(
        self, action: str, method: str, path: str, *, headers: dict[str, str] | None = None, **options: Any
    ) -> httpx.Response:
        """Return a 2xx answer or raise. A 401 gets one more try, with a new token."""
        for _ in range(2):
            async with self._call_slots:
                token = await self._tokens.get()
                all_headers = {
                    "Authorization": f"Bearer {token}",
                    "Amazon-Advertising-API-ClientId": self.client_id,
                    "Amazon-Ads-ClientId": self.client_id,
                    **(headers or {}),
                }
                response = await send(
                    self._http, action, method, self._endpoint + path, headers=all_headers, **options
                )
            if response.is_success:
                return response
            status, detail = response.status_code, error_detail(response, _Problem)
            if status == 403 or (status == 401 and any(text in detail.lower() for text in _NO_ACCESS_TEXTS)):
                denial = f"Amazon denies access {action} ({detail}). Check {self._key}"
                raise _NoAccess(denial, detail) if status == 401 else AuthRejected(denial)
            if status != 401:
                raise Refused(f"Amazon answered {status} {action}: {detail}", status, detail)
            self._tokens.discard(token)
        raise _NewTokenRefused(
            f"Amazon answered 401 to a new token {action} ({detail}). Check {self._key}", detail
        )

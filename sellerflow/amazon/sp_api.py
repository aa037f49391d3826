"""What every Selling Partner API call shares: its token, its rate, and the meaning of a refusal."""

from typing import Any, TypeVar

import httpx
import msgspec

from sellerflow.amazon.rates import Operation, Rates
from sellerflow.amazon.tokens import TokenSource
from sellerflow.amazon.transport import decode, error_detail, send
from sellerflow.core.clock import Clock
from sellerflow.core.marketplaces import HOSTS
from sellerflow.errors import AnswerLost, AuthRejected, Refused, SettingsError, Throttled, Unreachable
from sellerflow.settings import Account

T = TypeVar("T")

# Unlike the Ads API, the SP-API names one token service for every region.
_TOKEN_URL = HOSTS["na"].token


class AccessDenied(AuthRejected):
    """The token is valid, but does not allow this call. Other operations or marketplaces may still work."""


_USUAL_ROLES = "Product Listing for feeds, Finance and Accounting for settlements"

CALL_ERRORS = (Throttled, Unreachable, AnswerLost, Refused, AccessDenied)
"""The errors of one call, after which other calls may still work."""


class _Problem(msgspec.Struct):
    code: str = ""
    message: str = ""
    details: str | None = None


class _Problems(msgspec.Struct):
    errors: list[_Problem]

    def __str__(self) -> str:
        return "; ".join(f"{each.code}: {each.message} {each.details or ''}".strip() for each in self.errors)


class SpApi:
    """One account's access to the SP-API. Share one within a run, so that the run asks for one token."""

    def __init__(
        self, account: str, settings: Account, http: httpx.AsyncClient, clock: Clock, rates: Rates
    ) -> None:
        self._key = f"accounts.{account}.sp_api"
        if settings.sp_api is None:
            raise SettingsError(f"{self._key}: required for feeds and settlements, and not set")
        self.account = account
        self.seller_id = settings.seller_id
        self.http = http
        self._clock = clock
        self._rates, self._seller = rates, settings.seller_key
        self._endpoint = settings.sp_api.endpoint or HOSTS[settings.region].sp_api
        self._tokens = TokenSource(http, clock, settings.sp_api, default_url=_TOKEN_URL, key=self._key)

    async def call(
        self, operation: Operation, action: str, method: str, path: str, shape: type[T], **options: Any
    ) -> T:
        """Wait for the operation's rate, call it and decode the answer. `options` are httpx's."""
        await self.wait_for_rate(operation)
        return decode(await self.request(action, method, path, role=operation.role, **options), shape, action)

    async def wait_for_rate(self, operation: Operation) -> None:
        """Get a token and wait for the operation's rate, so that the next `request` is sent without delay."""
        await self._tokens.get()
        await self._rates.take(self._seller, operation)

    async def request(
        self, action: str, method: str, path: str, *, role: str = "", **options: Any
    ) -> httpx.Response:
        """Make one call without waiting for a rate, and return a 2xx answer. A refused token is renewed once.

        Raises:
            Throttled, Unreachable, AnswerLost: as `transport.send` does.
            AuthRejected: for a 401 or 403.
            Refused: for any other status, with Amazon's words in `detail`.
        """
        extra_headers = options.pop("headers", {})
        for _ in range(2):
            token = await self._tokens.get()
            headers = {"x-amz-access-token": token, "x-amz-date": f"{self._clock.now():%Y%m%dT%H%M%SZ}"}
            response = await send(
                self.http, action, method, self._endpoint + path, headers=headers | extra_headers, **options
            )
            if response.is_success:
                return response
            status, detail = response.status_code, error_detail(response, _Problems)
            if status not in (401, 403):
                raise Refused(f"Amazon answered {status} {action}: {detail}", status, detail)
            # Only Amazon's words tell an expired secret, a missing role and a bad token apart.
            if "secret" in detail.lower():
                raise AuthRejected(
                    "Amazon says that the app's client secret has expired. Rotate the secret in Seller "
                    f"Central's developer console and put the new one in {self._key}.client_secret"
                )
            if status == 403 and "access token" not in detail.lower():
                raise AccessDenied(
                    f"Amazon denied access {action} ({detail}). Check that the app has the role for it "
                    f"({role or _USUAL_ROLES}), and that "
                    f"accounts.{self.account}.region and seller_id are this seller's"
                )
            self._tokens.discard(token)
        raise AuthRejected(
            f"Amazon refused a new access token {action} ({detail}). "
            f"Authorise the app again and put the new token in {self._key}.refresh_token"
        )

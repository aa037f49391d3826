"""Who may call the Ads API, and for which profiles."""

from typing import Any

from ..login import Login
from ..wire import Answer, Operation, Refusal, Request, Subject, json_answer
from ..world import SHOP_NAME
from .entities import Profile
from .state import Ads

ADS_PATH = "/ads/{region}"
_CLIENT_HEADER = "amazon-advertising-api-clientid"
_SCOPE_HEADER = "amazon-advertising-api-scope"


def error(status: int, detail: str) -> Answer:
    return json_answer({"code": str(status), "detail": detail}, status)


def bad_request(detail: str) -> Refusal:
    return Refusal(error(400, detail))


def _unauthorized(reason: str) -> Refusal:
    return Refusal(
        json_answer({"message": f"Unauthorized exception while handling 3P Request: {reason}"}, 401)
    )


class Access:
    def __init__(self, login: Login, ads: Ads) -> None:
        self._login = login
        self._ads = ads

    def operations(self) -> list[Operation]:
        return [Operation("profiles", "GET", ADS_PATH + "/v2/profiles", self.subject, self._profiles, error)]

    def subject(self, request: Request) -> Subject:
        profile = self._scope(request)
        return Subject(self._login.account(bearer_token(request)), profile.marketplace if profile else None)

    def account(self, request: Request) -> str:
        """The account that the request's token and client id belong to. Refuses the request otherwise."""
        credentials = self._login.valid_credentials(bearer_token(request), "ads")
        if credentials is None:
            raise _unauthorized("Invalid token")
        if request.headers.get(_CLIENT_HEADER) != credentials.client_id:
            raise _unauthorized("clientId does not match token")
        return credentials.account

    def profile(self, request: Request) -> Profile:
        """The profile that the scope header names. Refuses one of another account or region."""
        account = self.account(request)
        if _SCOPE_HEADER not in request.headers:
            raise bad_request("Amazon-Advertising-API-Scope header is required")
        profile = self._scope(request)
        if profile is None or not _is_visible(profile, account, request):
            raise _unauthorized(f"User does not have access to profile {request.headers[_SCOPE_HEADER]}")
        return profile

    def _scope(self, request: Request) -> Profile | None:
        scope = request.headers.get(_SCOPE_HEADER)
        return next((profile for profile in self._ads.profiles if profile.profile_id == scope), None)

    def _profiles(self, request: Request) -> Answer:
        account = self.account(request)
        level = request.query.get("accessLevel", "edit")
        if level not in ("edit", "view"):
            raise bad_request("accessLevel must be edit or view")
        viewing = level == "view" and request.query.get("apiProgram") == "report"
        types = request.query.get("profileTypeFilter", "seller,vendor,agency").split(",")
        return json_answer(
            [
                _to_json(profile)
                for profile in self._ads.profiles
                if _is_visible(profile, account, request)
                and profile.type in types
                and (viewing or not profile.read_only)
            ]
        )


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


def _is_visible(profile: Profile, account: str, request: Request) -> bool:
    return profile.account == account and profile.store.region == request.params["region"]


def _to_json(profile: Profile) -> dict[str, Any]:
    return {
        "profileId": int(profile.profile_id),
        "countryCode": "UK" if profile.marketplace == "GB" else profile.marketplace,
        "currencyCode": profile.store.currency,
        "timezone": profile.store.timezone,
        "accountInfo": {
            "marketplaceStringId": profile.store.id,
            "id": profile.seller_id,
            "type": profile.type,
            **({"subType": profile.sub_type} if profile.sub_type else {}),
            "name": SHOP_NAME,
            "validPaymentMethod": True,
        },
    }

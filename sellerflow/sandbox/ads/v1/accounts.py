"""Advertiser accounts: which profiles each one holds, and who sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta

from ...login import Login
from ...wire import Answer, Operation, Request, Subject, json_answer
from ...world import SHOP_NAME, World
from ..access import bearer_token
from ..entities import Profile
from ..state import Ads
from .calls import MALFORMED, V1_PATH, Body, authenticate, error, numbered_error, parse_body


@dataclass(frozen=True)
class AdvertiserAccount:
    id: str
    is_global: bool
    profiles: Sequence[Profile]


class _Ids(Body):
    include: Annotated[list[str], Meta(min_length=1, max_length=100)]


class _IsGlobal(Body):
    include: Annotated[list[bool], Meta(min_length=1, max_length=1)]


class _Query(Body):
    advertiser_account_id_filter: _Ids | None = None
    is_global_account_filter: _IsGlobal | None = None
    max_results: Annotated[int, Meta(ge=10, le=100)] = 100
    next_token: str = ""


def entity_id(profile: Profile) -> str:
    return f"ENTITY{int(profile.profile_id):X}"


class Accounts:
    def __init__(self, world: World, login: Login, ads: Ads) -> None:
        self._world = world
        self._login = login
        self._ads = ads
        self._offsets: dict[tuple[object, ...], int] = {}

    def operations(self) -> list[Operation]:
        path = V1_PATH + "/query/advertiserAccounts"
        return [Operation("advertiser_accounts", "POST", path, self.subject, self._query, error)]

    def subject(self, request: Request) -> Subject:
        return Subject(self._login.account(bearer_token(request)))

    def visible(self, request: Request) -> dict[str, AdvertiserAccount]:
        """The caller's accounts. A global one is visible in every region, and any other only in its own."""
        seller, region = self.subject(request).account, request.params["region"]
        return {
            account.id: account
            for account in self._all_accounts()
            if any(
                profile.account == seller and (account.is_global or profile.store.region == region)
                for profile in account.profiles
            )
        }

    def _all_accounts(self) -> list[AdvertiserAccount]:
        options, profiles = self._ads.v1, self._ads.profiles
        match options.accounts:
            case "shared":
                accounts = [self._global_account("shared", profiles)]
            case "per_seller":
                accounts = [
                    self._global_account(
                        ("seller", name), [each for each in profiles if each.account == name]
                    )
                    for name in self._world.accounts
                ]
            case "per_profile":
                accounts = [AdvertiserAccount(entity_id(each), False, [each]) for each in profiles]
            case other:
                raise ValueError(f"No account layout {other!r}. Use shared, per_seller or per_profile.")
        return accounts + [
            self._global_account(index, held) for index, held in enumerate(options.extra_accounts)
        ]

    def _global_account(self, key: object, profiles: Sequence[Profile]) -> AdvertiserAccount:
        name = self._world.seeded_hex(25, "advertiser", key)
        return AdvertiserAccount(f"amzn1.ads-account.g.{name}", True, profiles)

    def _query(self, request: Request) -> Answer:
        seller, options = authenticate(self._login, request).account, self._ads.v1
        query = parse_body(request, _Query)
        ids, global_filter = query.advertiser_account_id_filter, query.is_global_account_filter
        is_global = global_filter.include[0] if global_filter else True
        found = [
            account
            for account in self.visible(request).values()
            if account.is_global == is_global and (ids is None or account.id in ids.include)
        ]
        search = (seller, request.params["region"], is_global, ids and tuple(ids.include))
        start = self._offsets.get((query.next_token, *search)) if query.next_token else 0
        if start is None:
            raise numbered_error(MALFORMED, "nextToken does not belong to this query")
        empty = options.empty_first_page and not query.next_token
        end = start if empty else start + min(query.max_results, options.accounts_per_page)
        body = options.optional(values=["nextToken"])
        body["advertiserAccounts"] = [_to_json(account) for account in found[start:end]]
        if empty or end < len(found):
            body["nextToken"] = token = self._world.unique_hex(40)
            self._offsets[token, *search] = end
        return json_answer(body)


def _to_json(account: AdvertiserAccount) -> dict[str, Any]:
    home = account.profiles[0].store
    return {
        "advertiserAccountId": account.id,
        "displayName": SHOP_NAME,
        "isGlobalAccount": account.is_global,
        "currencyCode": home.currency,
        "timeZoneIana": home.timezone,
        "businessDetails": [{}],
        "status": {"statusCode": "APPROVED", "statusMessage": "The account is approved."},
        "alternateIds": [
            {"countryCode": each.marketplace, "entityId": entity_id(each), "profileId": each.profile_id}
            for each in account.profiles
        ],
    }

"""Sellers v1: the marketplaces that an account sells in."""

from ...wire import Answer, Operation, Request, json_answer
from ...world import MARKETPLACES, Account
from ..products import LANGUAGES, store_name
from .access import Access


def participations(access: Access) -> Operation:
    route = "GET /sellers/v1/marketplaceParticipations"
    return access.operation("marketplace_participations", route, None, _participations)


def _participations(_: Request, account: Account) -> Answer:
    payload = [
        {
            "marketplace": {
                "id": store.id,
                "name": store_name(store),
                "countryCode": store.code,
                "defaultCurrencyCode": store.currency,
                "defaultLanguageCode": LANGUAGES[store.code],
                "domainName": "www." + store_name(store).lower(),
            },
            "participation": {"isParticipating": True, "hasSuspendedListings": False},
            "storeName": "Sandbox Kitchen & Café",
        }
        for store in (MARKETPLACES[code] for code in account.marketplaces)
    ]
    return json_answer({"payload": payload})

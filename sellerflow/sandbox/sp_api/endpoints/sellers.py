"""Sellers v1: the marketplaces that an account sells in."""

from ...wire import Answer, Request, json_answer
from ...world import MARKETPLACES, SHOP_NAME, Account


def list_participations(_: Request, account: Account) -> Answer:
    payload = [
        {
            "marketplace": {
                "id": store.id,
                "name": store.name,
                "countryCode": store.code,
                "defaultCurrencyCode": store.currency,
                "defaultLanguageCode": store.language,
                "domainName": "www." + store.name.lower(),
            },
            "participation": {"isParticipating": True, "hasSuspendedListings": False},
            "storeName": SHOP_NAME,
        }
        for store in (MARKETPLACES[code] for code in account.marketplaces)
    ]
    return json_answer({"payload": payload})

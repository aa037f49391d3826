"""Every operation of the Selling Partner API. The Sellers API has only one, which is answered here."""

from ...login import Login
from ...storage import Storage
from ...wire import Answer, Operation, Request, json_answer
from ...world import MARKETPLACES, SHOP_NAME, Account, World
from ..state import SpApi
from .access import Access
from .fba_stock import FbaInventoryApi
from .feeds import FeedsApi
from .finances import FinancesApi
from .listings import ListingsApi
from .payouts import PayoutsApi
from .reports import ReportsApi


def sp_api_operations(world: World, login: Login, storage: Storage, state: SpApi) -> list[Operation]:
    access = Access(world, login, state)
    route = "GET /sellers/v1/marketplaceParticipations"
    return [
        access.operation("marketplace_participations", route, None, _list_participations),
        *FeedsApi(world, state, storage).operations(access),
        *FbaInventoryApi(world, state).operations(access),
        *ReportsApi(world, state, storage).operations(access),
        *ListingsApi(world, state).operations(access),
        *FinancesApi(world, state).operations(access),
        *PayoutsApi(world, state).operations(access),
    ]


def _list_participations(_: Request, account: Account) -> Answer:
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

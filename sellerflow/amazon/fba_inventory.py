"""The FBA Inventory API, version 1. Every field of a summary is optional, as in Amazon's model."""

from typing import Annotated

import msgspec

from sellerflow.amazon.rates import Operation
from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.errors import Refused

GET_SUMMARIES = Operation(
    "getInventorySummaries", per_second=2, burst=2, role="Amazon Fulfillment or Product Listing"
)
MAX_SKUS = 50
"""How many SKUs one call may name."""
_PATH = "/fba/inventory/v1/summaries"

_Units = Annotated[int, msgspec.Meta(gt=-(10**15), lt=10**15)] | None


class _Part(msgspec.Struct, frozen=True, rename="camel"):
    pass


class Reserved(_Part, frozen=True):
    total_reserved_quantity: _Units = None


class Unfulfillable(_Part, frozen=True):
    total_unfulfillable_quantity: _Units = None


class Details(_Part, frozen=True):
    fulfillable_quantity: _Units = None
    inbound_working_quantity: _Units = None
    inbound_shipped_quantity: _Units = None
    inbound_receiving_quantity: _Units = None
    reserved_quantity: Reserved | None = None
    unfulfillable_quantity: Unfulfillable | None = None


class Summary(_Part, frozen=True):
    seller_sku: str | None = None
    asin: str | None = None
    fn_sku: str | None = None
    total_quantity: _Units = None
    inventory_details: Details | None = None


class _Payload(_Part, frozen=True):
    inventory_summaries: list[Summary]


class _Pagination(_Part, frozen=True):
    next_token: str | None = None


class _Answer(_Part, frozen=True):
    # Required, so that an unrelated document with status 200 is not read as an empty warehouse.
    payload: _Payload
    pagination: _Pagination | None = None


async def get_summaries(
    api: SpApi, marketplace: str, query: dict[str, str], token: str | None = None
) -> tuple[list[Summary], str | None]:
    """One page of a marketplace's stock, and the token of the next. `query` holds further parameters."""
    place = MARKETPLACES[marketplace].id
    # No startDateTime is sent: with one, Amazon misses changes to inbound stock.
    params = {"granularityType": "Marketplace", "granularityId": place, "marketplaceIds": place}
    if token:
        params["nextToken"] = token
    action = f"while reading the FBA stock of {marketplace}"
    try:
        answer = await api.call(
            GET_SUMMARIES, action, "GET", _PATH, _Answer, params=params | {"details": "true"} | query
        )
    except AccessDenied as error:
        raise AccessDenied(
            f"{error}. To go without FBA stock, remove fba_stock from accounts.{api.account}.pull"
        ) from None
    except Refused as error:
        # This is how Amazon answers a seller who has no FBA there.
        if not token and error.status == 400 and "InvalidInput" in error.detail:
            return [], None
        raise
    return answer.payload.inventory_summaries, answer.pagination.next_token if answer.pagination else None

"""The Listings Items API (2021-08-01): change one listing, and read listings back."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import quote as in_path

import msgspec

from sellerflow.amazon.feeds import Issue
from sellerflow.amazon.marketplaces import MARKETPLACES
from sellerflow.amazon.rates import Operation
from sellerflow.amazon.sp_api import SpApi
from sellerflow.amazon.transport import decode
from sellerflow.errors import AnswerLost, Refused

PATCH = Operation("patchListingsItem", 5, 5)
_GET = Operation("getListingsItem", 5, 5)
_SEARCH = Operation("searchListingsItems", 5, 5)

SKUS_A_SEARCH = 20
_INCLUDED = "attributes,offers,fulfillmentAvailability"


@dataclass(frozen=True)
class Listing:
    """What Amazon shows for a SKU in one marketplace."""

    price: Decimal | None
    """The regular price, whether or not a sale is on."""
    quantity: int | None
    fba: bool


class _Issue(msgspec.Struct, rename="camel"):
    code: str
    message: str
    severity: str
    attribute_names: list[str] = []


class _Patched(msgspec.Struct):
    status: str
    issues: list[_Issue] = []


class _Amount(msgspec.Struct):
    value_with_tax: Decimal | None = None


class _Scheduled(msgspec.Struct):
    schedule: list[_Amount] = []


class _Terms(msgspec.Struct):
    marketplace_id: str | None = None
    audience: str = "ALL"
    our_price: list[_Scheduled] = []
    discounted_price: list[_Scheduled] | None = None


class _Attributes(msgspec.Struct):
    purchasable_offer: list[_Terms] = []


class _Money(msgspec.Struct):
    amount: Decimal


class _Offer(msgspec.Struct, rename="camel"):
    marketplace_id: str
    offer_type: str
    price: _Money


class _Availability(msgspec.Struct, rename="camel"):
    fulfillment_channel_code: str
    quantity: int | None = None


class _Item(msgspec.Struct, rename="camel"):
    sku: str
    attributes: _Attributes = msgspec.field(default_factory=_Attributes)
    offers: list[_Offer] = []
    fulfillment_availability: list[_Availability] = []


class _Results(msgspec.Struct):
    items: list[_Item]


async def patch_listing(api: SpApi, marketplace: str, sku: str, body: bytes) -> list[Issue]:
    """Send one patch, after the caller has taken its `PATCH` turn. It is rejected if an issue is an ERROR."""
    doing = "while patching a listing"
    response = await api.request(
        doing,
        "PATCH",
        _path(api, sku),
        params={"marketplaceIds": MARKETPLACES[marketplace].id, "issueLocale": "en_US"},
        headers={"Content-Type": "application/json"},
        content=body,
    )
    answer = decode(response, _Patched, doing)
    if answer.status not in ("ACCEPTED", "INVALID"):
        raise AnswerLost(f"Amazon's answer {doing} was neither ACCEPTED nor INVALID")
    accepted = answer.status == "ACCEPTED"
    issues = [
        Issue(
            "WARNING" if accepted and issue.severity == "ERROR" else issue.severity,
            issue.message,
            issue.code,
            attribute_name=", ".join(issue.attribute_names),
        )
        for issue in answer.issues
    ]
    if not accepted and all(issue.severity != "ERROR" for issue in issues):
        issues.append(Issue("ERROR", "Amazon answered INVALID and gave no reason"))
    return issues


async def read_listings(api: SpApi, marketplace: str, skus: Sequence[str]) -> dict[str, Listing]:
    """Read up to `SKUS_A_SEARCH` SKUs. One that the marketplace does not list is absent from the result."""
    doing = "while reading listings"
    store = MARKETPLACES[marketplace].id
    query = {"marketplaceIds": store, "includedData": _INCLUDED}
    items: list[_Item] = []
    if plain := [sku for sku in skus if "," not in sku]:
        search = {"identifiers": ",".join(plain), "identifiersType": "SKU", "pageSize": str(SKUS_A_SEARCH)}
        items += (await api.call(_SEARCH, doing, "GET", _path(api), _Results, params=query | search)).items
    # A search would read a comma as the end of the SKU.
    for sku in (sku for sku in skus if "," in sku):
        try:
            items.append(await api.call(_GET, doing, "GET", _path(api, sku), _Item, params=query))
        except Refused as refusal:
            if refusal.status != 404:
                raise
    return {item.sku: _listing(item, store) for item in items}


def _path(api: SpApi, *sku: str) -> str:
    # Dots are escaped too, or a SKU of ".." would be read as a step up the path.
    parts = (in_path(part, safe="").replace(".", "%2E") for part in (api.seller_id, *sku))
    return "/listings/2021-08-01/items/" + "/".join(parts)


def _listing(item: _Item, store: str) -> Listing:
    terms = [
        each
        for each in item.attributes.purchasable_offer
        if each.marketplace_id in (None, store) and each.audience == "ALL"
    ]
    submitted = [step.value_with_tax for each in terms for price in each.our_price for step in price.schedule]
    shown = [
        each.price.amount for each in item.offers if (each.marketplace_id, each.offer_type) == (store, "B2C")
    ]
    # An offer shows the price that buyers see, which during a sale is not the regular one.
    prices = [*submitted, *shown] if any(each.discounted_price for each in terms) else [*shown, *submitted]
    channels = {each.fulfillment_channel_code: each.quantity for each in item.fulfillment_availability}
    return Listing(
        price=next((price for price in prices if price is not None), None),
        quantity=channels.get("DEFAULT"),
        fba=any(channel.startswith("AMAZON") for channel in channels),
    )

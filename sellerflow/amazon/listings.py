"""The Listings Items API (2021-08-01): change one listing or preview the change, and read listings back."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any
from urllib.parse import quote as in_path

import msgspec

from sellerflow.amazon.feeds import Issue
from sellerflow.amazon.rates import Operation
from sellerflow.amazon.sp_api import SpApi
from sellerflow.amazon.transport import decode, format_time
from sellerflow.core.marketplaces import MARKETPLACES, Marketplace
from sellerflow.errors import AnswerLost, Refused
from sellerflow.files.numbers import parse_money, parse_whole

PATCH = Operation("patchListingsItem", 5, 5)
_GET = Operation("getListingsItem", 5, 5)
_SEARCH = Operation("searchListingsItems", 5, 5)

SKUS_PER_SEARCH = 20
MAX_RESULTS = 1000
"""A search gives no more, however many it counts."""
_READING = "while reading listings"
_PATCHING = "while patching a listing"
_PREVIEWING = "while previewing a patch"
_INCLUDED = "summaries,attributes,offers,fulfillmentAvailability"


@dataclass(frozen=True)
class Listing:
    """What Amazon shows for a SKU in one marketplace."""

    price: Decimal | None
    """The regular price, whether or not a sale is on."""
    quantity: int | None
    fba: bool
    """Only Amazon fulfils it: it has an FBA channel, and no quantity of the seller's."""
    terms: dict[str, Any] = field(default_factory=dict)
    """Its handling time, restock date, price bounds and sale, under the names of our stock and price columns."""


class _Issue(msgspec.Struct, rename="camel"):
    message: str
    severity: str
    code: str | int | None = None
    attribute_names: list[str] | None = None


class _PatchAnswer(msgspec.Struct):
    status: str
    issues: list[_Issue] = []


class _Amount(msgspec.Struct):
    value_with_tax: Decimal | None = None


class _Scheduled(msgspec.Struct):
    schedule: list[_Amount] = []


class _Terms(msgspec.Struct):
    marketplace_id: str | None = None
    audience: str | None = None
    our_price: list[_Scheduled] = []
    discounted_price: Any = None
    minimum_seller_allowed_price: Any = None
    maximum_seller_allowed_price: Any = None


class _Attributes(msgspec.Struct):
    purchasable_offer: list[_Terms] = []
    condition_type: Any = None
    fulfillment_availability: Any = None


class _Money(msgspec.Struct):
    amount: Decimal


class _Audience(msgspec.Struct):
    value: str = "ALL"


class _Offer(msgspec.Struct, rename="camel"):
    marketplace_id: str
    offer_type: str
    price: _Money
    audience: _Audience | None = None


class _Availability(msgspec.Struct, rename="camel"):
    fulfillment_channel_code: str
    quantity: int | None = None


class _Summary(msgspec.Struct, rename="camel"):
    marketplace_id: str


class _Item(msgspec.Struct, rename="camel"):
    sku: str
    summaries: list[_Summary] = []
    attributes: _Attributes = msgspec.field(default_factory=_Attributes)
    offers: list[_Offer] = []
    fulfillment_availability: list[_Availability] = []

    def is_listed(self, store: Marketplace) -> bool:
        """Amazon also returns an item for an unlisted SKU that was sent values. That item has no summary."""
        return any(summary.marketplace_id == store.id for summary in self.summaries)


class _Results(msgspec.Struct):
    items: list[_Item]


class _Pagination(msgspec.Struct, rename="camel"):
    next_token: str | None = None


class _Page(_Results, rename="camel"):
    number_of_results: int
    pagination: _Pagination | None = None


async def patch_listing(api: SpApi, marketplace: str, sku: str, body: bytes) -> list[Issue]:
    """Send one patch, once the caller has waited for the `PATCH` rate. It was rejected if an issue is an ERROR."""
    return _parse_issues(await _patch(api, _PATCHING, marketplace, sku, body), "ACCEPTED", _PATCHING)


async def preview_patch(api: SpApi, marketplace: str, sku: str, body: bytes) -> list[Issue]:
    """Have Amazon check a patch and store nothing. It would be rejected if an issue is an ERROR.

    Raises:
        Refused: also if Amazon answers as it does to a real patch.
    """
    await api.wait_for_rate(PATCH)
    answer = await _patch(api, _PREVIEWING, marketplace, sku, body, mode="VALIDATION_PREVIEW")
    if answer.status == "ACCEPTED":
        detail = "it did not treat the patch as a preview, and may have stored it"
        raise Refused(f"Amazon answered ACCEPTED {_PREVIEWING}: {detail}", 200, detail)
    return _parse_issues(answer, "VALID", _PREVIEWING)


async def _patch(
    api: SpApi, action: str, marketplace: str, sku: str, body: bytes, **query: str
) -> _PatchAnswer:
    response = await api.request(
        action,
        "PATCH",
        _path(api, sku),
        params={"marketplaceIds": MARKETPLACES[marketplace].id, "issueLocale": "en_US", **query},
        headers={"Content-Type": "application/json"},
        content=body,
    )
    return decode(response, _PatchAnswer, action)


def _parse_issues(answer: _PatchAnswer, success_status: str, action: str) -> list[Issue]:
    if answer.status not in (success_status, "INVALID"):
        raise AnswerLost(f"Amazon's answer {action} was neither {success_status} nor INVALID")
    accepted = answer.status == success_status
    issues = [
        Issue(
            "WARNING" if accepted and issue.severity == "ERROR" else issue.severity,
            issue.message,
            issue.code,
            attribute_name=", ".join(issue.attribute_names or ()),
        )
        for issue in answer.issues
    ]
    if not accepted and all(issue.severity != "ERROR" for issue in issues):
        issues.append(Issue("ERROR", "Amazon answered INVALID and gave no reason"))
    return issues


async def read_listings(api: SpApi, marketplace: str, skus: Sequence[str]) -> dict[str, Listing]:
    """Read up to `SKUS_PER_SEARCH` SKUs. One that the marketplace does not list is absent from the result."""
    store = MARKETPLACES[marketplace]
    query = {"marketplaceIds": store.id, "includedData": _INCLUDED}
    items: list[_Item] = []
    if without_comma := [sku for sku in skus if "," not in sku]:
        search = {
            "identifiers": ",".join(without_comma),
            "identifiersType": "SKU",
            "pageSize": str(SKUS_PER_SEARCH),
        }
        items += (await api.call(_SEARCH, _READING, "GET", _path(api), _Results, params=query | search)).items
    # A search would read a comma as the end of the SKU.
    for sku in (sku for sku in skus if "," in sku):
        try:
            items.append(await api.call(_GET, _READING, "GET", _path(api, sku), _Item, params=query))
        except Refused as refusal:
            if refusal.status != 404:
                raise
    return {item.sku: _parse_listing(item, store) for item in items if item.is_listed(store)}


async def changed_since(api: SpApi, marketplace: str, moment: datetime) -> set[str] | None:
    """The SKUs whose listings were updated at or after a time. None if Amazon does not name them all."""
    query, skus = {"lastUpdatedAfter": format_time(moment), "sortBy": "sku"}, set[str]()
    for _ in range(MAX_RESULTS // SKUS_PER_SEARCH):
        page = await _search_page(api, marketplace, query)
        skus.update(item.sku for item in page.items)
        token = page.pagination and page.pagination.next_token
        if not token or page.number_of_results > MAX_RESULTS:
            break
        query["pageToken"] = token
    return skus if len(skus) >= page.number_of_results else None


async def count_unchanged_since(api: SpApi, marketplace: str, moment: datetime) -> int:
    """How many listings were last updated at or before a time."""
    return (
        await _search_page(api, marketplace, {"lastUpdatedBefore": format_time(moment)})
    ).number_of_results


async def _search_page(api: SpApi, marketplace: str, query: dict[str, str]) -> _Page:
    page = {"marketplaceIds": MARKETPLACES[marketplace].id, "pageSize": str(SKUS_PER_SEARCH)}
    return await api.call(_SEARCH, _READING, "GET", _path(api), _Page, params=page | query)


async def no_op_patch(api: SpApi, marketplace: str) -> tuple[str, bytes] | None:
    """A SKU, and a patch that sets its condition to the current value. None if the first page has no such listing.

    A price or a quantity would be unsafe: if Amazon stored it, even unchanged, it would override a queued feed.
    """
    store = MARKETPLACES[marketplace]
    query = {"marketplaceIds": store.id, "includedData": _INCLUDED, "pageSize": str(SKUS_PER_SEARCH)}
    for item in (await api.call(_SEARCH, _READING, "GET", _path(api), _Results, params=query)).items:
        match item.attributes.condition_type:
            case [{"value": str()}] as condition if item.is_listed(store):
                patch = {"op": "replace", "path": "/attributes/condition_type", "value": condition}
                return item.sku, msgspec.json.encode({"productType": "PRODUCT", "patches": [patch]})
    return None


def _path(api: SpApi, *sku: str) -> str:
    # Dots are escaped too, or a SKU of ".." would be read as a step up the path.
    parts = (in_path(part, safe="").replace(".", "%2E") for part in (api.seller_id, *sku))
    return "/listings/2021-08-01/items/" + "/".join(parts)


def _parse_listing(item: _Item, store: Marketplace) -> Listing:
    terms = [
        each
        for each in item.attributes.purchasable_offer
        if each.marketplace_id in (None, store.id) and each.audience in (None, "ALL")
    ]
    submitted = [step.value_with_tax for each in terms for price in each.our_price for step in price.schedule]
    displayed = [
        each.price.amount
        for each in item.offers
        if (each.marketplace_id, each.offer_type, (each.audience or _Audience()).value)
        == (store.id, "B2C", "ALL")
    ]
    # An offer shows the price that buyers see, which during a sale is not the regular one.
    prices = (
        [*submitted, *displayed] if any(each.discounted_price for each in terms) else [*displayed, *submitted]
    )
    channels = {each.fulfillment_channel_code: each.quantity for each in item.fulfillment_availability}
    quantity = channels.get("DEFAULT")
    price = next((price for price in prices if price is not None), None)
    with suppress(ValueError):
        price = price and parse_money(price, store.currency)
    return Listing(
        price=price,
        quantity=quantity,
        fba=quantity is None and any(channel.startswith("AMAZON") for channel in channels),
        terms=_stock_terms(item.attributes.fulfillment_availability)
        | (_offer_terms(terms[0], store.currency) if terms else {}),
    )


def _stock_terms(channels: object) -> dict[str, Any]:
    """Amazon returns whatever any program once sent in these attributes, so an invalid value is left out."""
    found: dict[str, Any] = {}
    for channel in channels if isinstance(channels, list) else ():
        if isinstance(channel, dict) and channel.get("fulfillment_channel_code") == "DEFAULT":
            with suppress(ValueError):
                found["lead_time_days"] = parse_whole(channel.get("lead_time_to_ship_max_days"))
            with suppress(TypeError, ValueError):
                found["restock_date"] = (
                    datetime.fromisoformat(channel.get("restock_date", "")).date().isoformat()
                )
    return found


def _offer_terms(terms: _Terms, currency: str) -> dict[str, Any]:
    steps = {
        "min_price": _first_schedule_entry(terms.minimum_seller_allowed_price),
        "max_price": _first_schedule_entry(terms.maximum_seller_allowed_price),
        "sale_price": _first_schedule_entry(terms.discounted_price),
    }
    found: dict[str, Any] = {}
    for name, step in steps.items():
        with suppress(ValueError):
            found[name] = str(parse_money(step.get("value_with_tax"), currency))
    for name, key in (("sale_start", "start_at"), ("sale_end", "end_at")):
        if isinstance(text := steps["sale_price"].get(key), str) and text and text.isprintable():
            found[name] = text
    return found


def _first_schedule_entry(price: object) -> dict[str, Any]:
    match price:
        case [{"schedule": [dict(step), *_]}, *_]:
            return step
    return {}

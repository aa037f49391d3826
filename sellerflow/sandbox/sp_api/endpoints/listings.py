"""Listings Items 2021-08-01: patch, get and search."""

from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Annotated, Any

import msgspec

from ... import products
from ...wire import Answer, Operation, Refusal, Request, Subject, json_answer, timestamp
from ...world import MARKETPLACES, Account, Marketplace, World
from ..catalogue import FBA_CHANNELS, Listing
from ..messages import MISSING, OFFER, PRICES, SALE_DATES, STOCK, Issue, Patch, decode
from ..state import LISTING_ROLE, SpApi
from .access import Access, marketplace_code, seller_marketplace
from .errors import denied, error, invalid, list_parameter, page_size, parse_body, time_parameter

_ITEMS = "/listings/2021-08-01/items/{seller}"
_SECTIONS = (
    *("summaries", "attributes", "issues", "offers"),
    *("fulfillmentAvailability", "procurement", "relationships", "productTypes"),
)
_SEARCH_PARAMETERS = {
    *("marketplaceIds", "issueLocale", "includedData", "identifiers", "identifiersType"),
    *("sortBy", "sortOrder", "pageSize", "pageToken", "lastUpdatedAfter", "lastUpdatedBefore"),
}
_AUDIENCES = {"BZR": "Amazon Haul", "ALL": "Sell on Amazon"}
_CREATED_AT = datetime(2020, 1, 6, 9, tzinfo=UTC)
_MAX_RESULTS = 1000
_PREVIEW = "VALIDATION_PREVIEW"


class _PatchRequest(msgspec.Struct, rename="camel"):
    product_type: str
    patches: Annotated[list[Patch], msgspec.Meta(min_length=1)]


class ListingsApi:
    def __init__(self, world: World, state: SpApi) -> None:
        self._world = world
        self._catalogue = state.catalogue
        self._pages: dict[tuple[str, str], int] = {}

    def operations(self, access: Access) -> list[Operation]:
        patch, *reads = (
            access.operation(name, route, LISTING_ROLE, handler, _subject)
            for name, route, handler in (
                ("patch_listing", f"PATCH {_ITEMS}/{{sku:path}}", self._patch),
                ("get_listing", f"GET {_ITEMS}/{{sku:path}}", self._get),
                ("search_listings", f"GET {_ITEMS}", self._search),
            )
        )
        # A preview has a name of its own in faults and the call log, and shares a patch's role and rate.
        return [replace(patch, name="preview_patch", matches=_is_preview), patch, *reads]

    def _patch(self, request: Request, account: Account) -> Answer:
        marketplace, sku = _marketplace(request, account), _sku(request)
        product_type = parse_body(request, _PatchRequest).product_type
        list_parameter(request, "includedData", allowed=("identifiers", "issues"))
        list_parameter(request, "mode", 1, (_PREVIEW,))
        preview = _is_preview(request)
        message = {"messageId": 1, "sku": sku, "operationType": "PATCH", "productType": product_type}
        message["patches"] = decode(request.content)["patches"]
        origin = self._catalogue.new_write("patch", account.name, marketplace.code, sku, {})
        issue = self._catalogue.submit(message, origin, self._catalogue.reject, preview)
        rejected = issue and issue.severity == "ERROR"
        return json_answer(
            {
                "sku": sku,
                "status": "INVALID" if rejected else "VALID" if preview else "ACCEPTED",
                "submissionId": self._world.unique_hex(32),
                "issues": [_issue(issue)] if issue else [],
            }
        )

    def _get(self, request: Request, account: Account) -> Answer:
        marketplace, sku, sections = _marketplace(request, account), _sku(request), _sections(request)
        item = self._read(account, sku, marketplace, sections)
        if item is None:
            raise Refusal(error(404, f"SKU '{sku}' not found in marketplace {marketplace.id}"))
        return json_answer(item)

    def _search(self, request: Request, account: Account) -> Answer:
        marketplace, sections = _marketplace(request, account), _sections(request)
        size = page_size(request, 20)
        if unknown := request.query.keys() - _SEARCH_PARAMETERS:
            raise invalid(f"The sandbox cannot search by {min(unknown)}.")
        skus = list_parameter(request, "identifiers", 20)
        if bool(skus) != bool(list_parameter(request, "identifiersType", 1, ("SKU",))):
            raise invalid("'identifiers' and 'identifiersType' must be provided together.")
        start = (
            self._pages.get((account.name, request.query["pageToken"])) if "pageToken" in request.query else 0
        )
        if start is None:
            raise invalid("Invalid 'pageToken' provided.")
        read = cache(lambda sku: self._read(account, sku, marketplace, sections))
        if skus:
            found = [sku for sku in set(skus) if read(sku)]
        else:
            where = account.name, marketplace.code
            found = self._catalogue.skus(*where) + self._catalogue.incomplete_skus(*where)
        after, before = (time_parameter(request, f"lastUpdated{end}") for end in ("After", "Before"))
        if after or before:
            times = self._catalogue.update_times(account.name, marketplace.code)
            dated = ((sku, times.get(sku, _CREATED_AT)) for sku in found)
            found = [sku for sku, at in dated if (after or at) <= at <= (before or at)]
        found.sort(reverse=list_parameter(request, "sortOrder", 1, ("ASC", "DESC")) != ["ASC"])
        page = found[:_MAX_RESULTS][start : start + size]
        answer = {"numberOfResults": len(found), "items": [read(sku) for sku in page]}
        if start + size < min(len(found), _MAX_RESULTS):
            token = self._world.unique_hex(40) + "+/=="
            self._pages[account.name, token] = start + size
            answer["pagination"] = {"nextToken": token}
        return json_answer(answer)

    def _read(
        self, account: Account, sku: str, store: Marketplace, sections: list[str]
    ) -> dict[str, Any] | None:
        if listed := self._catalogue.listing(account.name, sku, store.code):
            item = self._item(listed)
        elif incomplete := self._catalogue.incomplete(account.name, sku, store.code):
            item = self._item(incomplete) | {"summaries": []}
        else:
            return None
        return {"sku": sku, **{name: item.get(name, []) for name in sections}}

    def _item(self, listing: Listing) -> dict[str, Any]:
        marketplace = MARKETPLACES[listing.marketplace]
        today = marketplace.day(self._world.now())
        where = {"marketplaceId": marketplace.id}
        summary = {
            **where,
            "asin": products.asin(self._world.seed, listing.sku),
            "productType": listing.product_type,
            "conditionType": "new_new",
            "status": ["BUYABLE", "DISCOVERABLE"] if listing.buyable(today) else ["DISCOVERABLE"],
            "itemName": str(listing.attributes.get("item_name", [{}])[0].get("value", listing.sku)),
            "createdDate": timestamp(_CREATED_AT),
            "lastUpdatedDate": timestamp(listing.updated_at or _CREATED_AT),
        }
        # An offer shows what a buyer pays today; the regular price is only among the attributes.
        on_sale = listing.sale_price and (listing.sale_start or today) <= today <= (listing.sale_end or today)
        prices = {"BZR": listing.haul_price, "ALL": listing.sale_price if on_sale else listing.price}
        offers = [
            {
                **where,
                "offerType": "B2C",
                "price": {"currencyCode": listing.currency, "amount": str(price)},
                "audience": {"value": audience, "displayName": _AUDIENCES[audience]},
            }
            for audience, price in prices.items()
            if price
        ]
        channels: list[dict[str, Any]] = []
        if listing.fba:
            channels.append({"fulfillmentChannelCode": _fba_channel(listing)})
        if listing.quantity is not None:
            channels.append({"fulfillmentChannelCode": "DEFAULT", "quantity": listing.quantity})
        return {
            "summaries": [summary],
            "attributes": _attributes(listing, marketplace),
            "offers": offers,
            "fulfillmentAvailability": channels,
            "productTypes": [{**where, "productType": listing.product_type}],
        }


def _is_preview(request: Request) -> bool:
    return request.query.get("mode") == _PREVIEW


def _fba_channel(listing: Listing) -> str:
    return listing.fba_channel or FBA_CHANNELS[MARKETPLACES[listing.marketplace].region]


def _subject(request: Request) -> Subject:
    return Subject(marketplace=marketplace_code(request.query.get("marketplaceIds")))


def _marketplace(request: Request, account: Account) -> Marketplace:
    if request.params["seller"] != account.seller_id:
        raise invalid("Invalid 'sellerId' provided.")
    marketplace_ids = list_parameter(request, "marketplaceIds", 1)
    if not marketplace_ids:
        raise invalid("Missing required 'marketplaceIds'.")
    return seller_marketplace(account, marketplace_ids[0])


def _sku(request: Request) -> str:
    # A slash that was not percent-encoded makes another path, which Amazon answers with a bare 403.
    if not request.params["sku"] or request.raw_path.partition(b"/items/")[2].count(b"/") != 1:
        raise denied()
    return request.params["sku"]


def _sections(request: Request) -> list[str]:
    return list_parameter(request, "includedData", allowed=_SECTIONS) or ["summaries"]


def _issue(issue: Issue) -> dict[str, Any]:
    return {
        **_without_none(code=issue.code),
        "message": issue.message,
        "severity": issue.severity,
        "attributeNames": [issue.attribute] if issue.attribute else [],
        "categories": ["MISSING_ATTRIBUTE" if issue.code == MISSING else "INVALID_ATTRIBUTE"],
    }


def _without_none(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _price_schedule(amount: Decimal, **dates: Any) -> list[dict[str, Any]]:
    return [{"schedule": [_without_none(value_with_tax=amount, **dates)]}]


def _attributes(listing: Listing, marketplace: Marketplace) -> dict[str, Any]:
    stock = [{"fulfillment_channel_code": _fba_channel(listing)}] if listing.fba else []
    if listing.quantity is not None:
        stock.append(
            _without_none(
                fulfillment_channel_code="DEFAULT",
                quantity=listing.submitted_quantity,
                lead_time_to_ship_max_days=listing.lead_time_days,
                restock_date=listing.restock_date,
            )
        )
    where = {"marketplace_id": marketplace.id, "currency": listing.currency}
    offer = _without_none(**where, audience="ALL", end_at=listing.offer_end)
    for name, field in PRICES.items():
        if amount := getattr(listing, field):
            dates = {key: getattr(listing, day) for key, day in SALE_DATES.items() if field == "sale_price"}
            offer[name] = _price_schedule(amount, **dates)
    offers = ([offer] if listing.price else []) + ([listing.b2b_offer] if listing.b2b_offer else [])
    if listing.haul_price:
        offers.insert(0, {**where, "audience": "BZR", "our_price": _price_schedule(listing.haul_price)})
    return listing.attributes | _without_none(**{STOCK: stock or None, OFFER: offers or None})

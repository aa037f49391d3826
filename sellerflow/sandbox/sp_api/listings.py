"""Listings Items 2021-08-01: patch, get and search."""

from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec

from ..wire import Answer, Operation, Refusal, Request, Subject, json_answer, timestamp
from ..world import MARKETPLACES, Account, Marketplace, World
from . import goods
from .access import Access, code, store
from .catalogue import Listing, Write
from .errors import body, denied, error, invalid, names, page_size
from .messages import MISSING, OFFER, PRICES, SALE_DATES, STOCK, Issue, Patch, decode
from .state import LISTING_ROLE, SpApi

_ITEMS = "/listings/2021-08-01/items/{seller}"
_SECTIONS = (
    *("summaries", "attributes", "issues", "offers"),
    *("fulfillmentAvailability", "procurement", "relationships", "productTypes"),
)
_SEARCH_PARAMETERS = {
    *("marketplaceIds", "issueLocale", "includedData", "identifiers", "identifiersType"),
    *("sortBy", "sortOrder", "pageSize", "pageToken"),
}
_FBA_CHANNELS = {"na": "AMAZON_NA", "eu": "AMAZON_EU", "fe": "AMAZON_JP"}
_OPENED = datetime(2020, 1, 6, 9, tzinfo=UTC)
_MOST_RESULTS = 1000


class _PatchRequest(msgspec.Struct, rename="camel"):
    product_type: str
    patches: Annotated[list[Patch], msgspec.Meta(min_length=1)]


class ListingsApi:
    def __init__(self, world: World, state: SpApi, access: Access) -> None:
        self._world = world
        self._catalogue = state.catalogue
        self._access = access
        self._pages: dict[tuple[str, str], int] = {}

    def operations(self) -> list[Operation]:
        return [
            self._access.operation(name, route, LISTING_ROLE, handler, _subject)
            for name, route, handler in (
                ("patch_listing", f"PATCH {_ITEMS}/{{sku:path}}", self._patch),
                ("get_listing", f"GET {_ITEMS}/{{sku:path}}", self._get),
                ("search_listings", f"GET {_ITEMS}", self._search),
            )
        ]

    def _patch(self, request: Request, account: Account) -> Answer:
        marketplace, sku, now = _store(request, account), _sku(request), self._world.now()
        product_type = body(request, _PatchRequest).product_type
        names(request, "includedData", allowed=("identifiers", "issues"))
        preview = bool(names(request, "mode", 1, ("VALIDATION_PREVIEW",)))
        message = {"messageId": 1, "sku": sku, "operationType": "PATCH", "productType": product_type}
        message["patches"] = decode(request.content)["patches"]
        origin = Write(
            now, now, "patch", account.name, marketplace.code, sku, {}, next(self._catalogue.turns)
        )
        issue = self._catalogue.submit(message, origin, self._catalogue.reject, preview)
        rejected = issue and issue.severity == "ERROR"
        return json_answer(
            {
                "sku": sku,
                "status": "INVALID" if rejected else "VALID" if preview else "ACCEPTED",
                "submissionId": self._world.unique(32),
                "issues": [_issue(issue)] if issue else [],
            }
        )

    def _get(self, request: Request, account: Account) -> Answer:
        marketplace, sku, sections = _store(request, account), _sku(request), _sections(request)
        listing = self._catalogue.listing(account.name, sku, marketplace.code)
        if listing is None:
            raise Refusal(error(404, f"SKU '{sku}' not found in marketplace {marketplace.id}"))
        return json_answer(self._item(listing, sections))

    def _search(self, request: Request, account: Account) -> Answer:
        marketplace, sections, size = _store(request, account), _sections(request), page_size(request, 20)
        if unknown := request.query.keys() - _SEARCH_PARAMETERS:
            raise invalid(f"The sandbox cannot search by {min(unknown)}.")
        skus = names(request, "identifiers", 20)
        if bool(skus) != bool(names(request, "identifiersType", 1, ("SKU",))):
            raise invalid("'identifiers' and 'identifiersType' must be provided together.")
        start = (
            self._pages.get((account.name, request.query["pageToken"])) if "pageToken" in request.query else 0
        )
        if start is None:
            raise invalid("Invalid 'pageToken' provided.")
        listed = self._catalogue.listing
        found = [sku for sku in set(skus) if listed(account.name, sku, marketplace.code)]
        found = found if skus else self._catalogue.skus(account.name, marketplace.code)
        found.sort(reverse=names(request, "sortOrder", 1, ("ASC", "DESC")) != ["ASC"])
        page = (
            listed(account.name, sku, marketplace.code) for sku in found[:_MOST_RESULTS][start : start + size]
        )
        answer = {
            "numberOfResults": len(found),
            "items": [self._item(each, sections) for each in page if each],
        }
        if start + size < min(len(found), _MOST_RESULTS):
            token = self._world.unique(40) + "+/=="
            self._pages[account.name, token] = start + size
            answer["pagination"] = {"nextToken": token}
        return json_answer(answer)

    def _item(self, listing: Listing, sections: list[str]) -> dict[str, Any]:
        marketplace = MARKETPLACES[listing.marketplace]
        today = marketplace.day(self._world.now())
        where = {"marketplaceId": marketplace.id}
        summary = {
            **where,
            "asin": goods.asin(self._world.seed, listing.sku),
            "productType": listing.product_type,
            "conditionType": "new_new",
            "status": ["BUYABLE", "DISCOVERABLE"] if listing.buyable(today) else ["DISCOVERABLE"],
            "itemName": str(listing.attributes.get("item_name", [{}])[0].get("value", listing.sku)),
            "createdDate": timestamp(_OPENED),
            "lastUpdatedDate": timestamp(listing.updated_at or _OPENED),
        }
        # An offer shows what a buyer pays today; the regular price is only among the attributes.
        on_sale = listing.sale_price and (listing.sale_start or today) <= today <= (listing.sale_end or today)
        price = listing.sale_price if on_sale else listing.price
        offer = {
            **where,
            "offerType": "B2C",
            "price": {"currencyCode": listing.currency, "amount": str(price)},
        }
        channels: list[dict[str, Any]] = []
        if listing.fba:
            channels.append({"fulfillmentChannelCode": _FBA_CHANNELS[marketplace.region]})
        if listing.quantity is not None:
            channels.append({"fulfillmentChannelCode": "DEFAULT", "quantity": listing.quantity})
        item = {
            "summaries": [summary],
            "attributes": _attributes(listing, marketplace),
            "offers": [offer] if price else [],
            "fulfillmentAvailability": channels,
            "productTypes": [{**where, "productType": listing.product_type}],
        }
        return {"sku": listing.sku, **{name: item.get(name, []) for name in sections}}


def _subject(request: Request) -> Subject:
    return Subject(marketplace=code(request.query.get("marketplaceIds")))


def _store(request: Request, account: Account) -> Marketplace:
    if request.params["seller"] != account.seller_id:
        raise invalid("Invalid 'sellerId' provided.")
    marketplace_ids = names(request, "marketplaceIds", 1)
    if not marketplace_ids:
        raise invalid("Missing required 'marketplaceIds'.")
    return store(account, marketplace_ids[0])


def _sku(request: Request) -> str:
    # A slash that was not percent-encoded makes another path, which Amazon answers with a bare 403.
    if not request.params["sku"] or request.raw_path.partition(b"/items/")[2].count(b"/") != 1:
        raise denied()
    return request.params["sku"]


def _sections(request: Request) -> list[str]:
    return names(request, "includedData", allowed=_SECTIONS) or ["summaries"]


def _issue(issue: Issue) -> dict[str, Any]:
    return {
        "code": issue.code,
        "message": issue.message,
        "severity": issue.severity,
        "attributeNames": [issue.attribute] if issue.attribute else [],
        "categories": ["MISSING_ATTRIBUTE" if issue.code == MISSING else "INVALID_ATTRIBUTE"],
    }


def _present(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _attributes(listing: Listing, marketplace: Marketplace) -> dict[str, Any]:
    stock = [{"fulfillment_channel_code": _FBA_CHANNELS[marketplace.region]}] if listing.fba else []
    if listing.quantity is not None:
        stock.append(
            _present(
                fulfillment_channel_code="DEFAULT",
                quantity=listing.submitted_quantity,
                lead_time_to_ship_max_days=listing.lead_time_days,
                restock_date=listing.restock_date,
            )
        )
    offer = _present(
        marketplace_id=marketplace.id, currency=listing.currency, audience="ALL", end_at=listing.offer_end
    )
    for name, field in PRICES.items():
        if amount := getattr(listing, field):
            dates = {key: getattr(listing, day) for key, day in SALE_DATES.items() if field == "sale_price"}
            offer[name] = [{"schedule": [_present(value_with_tax=amount, **dates)]}]
    offers = ([offer] if listing.price else []) + ([listing.b2b_offer] if listing.b2b_offer else [])
    return listing.attributes | _present(**{STOCK: stock or None, OFFER: offers or None})

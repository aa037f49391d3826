"""Turn a row's wanted values into Amazon's JSON message, and pack messages into feed documents.

A message names only the fields that differ from what Amazon is known to hold. The same body serves as a Listings Items
patch and as a message in a JSON_LISTINGS_FEED.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.listings import BASE, PRODUCT_TYPE

MAX_MESSAGES = 25_000
MAX_BYTES = 10 * 1024 * 1024 - 1

Json = dict[str, Any]
_ENCODER = msgspec.json.Encoder(decimal_format="number")
encode, encode_lines = _ENCODER.encode, _ENCODER.encode_lines
decode = msgspec.json.Decoder(Json, float_hook=Decimal).decode

SALE = ("sale_price", "sale_start", "sale_end")
CORE_FIELD: dict[Kind, str] = {"inventory": "quantity", "price": "price"}
OPTIONAL_FIELDS: dict[Kind, tuple[tuple[str, ...], ...]] = {
    "inventory": (("lead_time_days",), ("restock_date",)),
    "price": (SALE, ("min_price", "max_price")),
}
"""The other fields of a message, in groups that are sent or omitted together."""

_STOCK_FIELDS = {"lead_time_days": "lead_time_to_ship_max_days", "restock_date": "restock_date"}
_PRICE_FIELDS = {
    "price": "our_price",
    "min_price": "minimum_seller_allowed_price",
    "max_price": "maximum_seller_allowed_price",
}
_SALE_DATES = {"sale_start": "start_at", "sale_end": "end_at"}


@dataclass(frozen=True, slots=True)
class Item:
    """One pending row."""

    sku: str
    revision: int
    since: datetime
    wanted: Json
    known: Json
    """What Amazon is sure to hold, whether or not it applies an unanswered message. Empty for a resend."""
    shown: Json | None = None
    """For stock, what Amazon showed when it was last read."""

    @property
    def changed_fields(self) -> set[str]:
        return set(changed_fields(self.wanted, self.known) or self.wanted)


@dataclass(frozen=True)
class Document:
    items: tuple[Item, ...]
    """In the order of their message ids, which start at 1."""
    content: bytes


def changed_fields(wanted: Json, known: Json) -> list[str]:
    """The fields whose wanted value is not the known one. In `known`, False means unknown, and must not equal 0."""
    return [
        name for name, value in wanted.items() if (old := known.get(name, False)) is False or old != value
    ]


def build_message(kind: Kind, marketplace: str, item: Item) -> Json:
    if kind == "listing":
        return {"sku": item.sku, **_listing_body(item)}
    return {"sku": item.sku, "operationType": "PATCH", **build_patch(kind, marketplace, item)}


def build_patch(kind: Kind, marketplace: str, item: Item) -> Json:
    """A stock or price change. `merge` leaves alone what it does not name, such as the handling time."""
    if kind == "inventory":
        attribute, (op, value) = "fulfillment_availability", _stock_value(item)
    else:
        attribute, op, value = "purchasable_offer", "merge", _offer_value(marketplace, item)
    return {
        "productType": "PRODUCT",
        "patches": [{"op": op, "path": f"/attributes/{attribute}", "value": [value]}],
    }


def as_patch(message: Json) -> Json | None:
    """A feed's message as the Listings Items API takes it. None for one that replaces or deletes a listing."""
    if message["operationType"] not in ("PATCH", "PARTIAL_UPDATE"):
        return None
    replaced = [
        {"op": "replace", "path": f"/attributes/{name}", "value": value}
        for name, value in message.get("attributes", {}).items()
    ]
    return {"productType": message["productType"], "patches": message.get("patches", replaced)}


def build_documents(
    seller_id: str, kind: Kind, marketplace: str, items: Iterable[Item]
) -> Iterator[Document]:
    """Split items over as few feeds as Amazon's limits on count and size allow, keeping their order."""
    header = encode({"sellerId": seller_id, "version": "2.0", "issueLocale": "en_US"})
    opening, closing = b'{"header":' + header + b',"messages":[', b"]}"
    max_size = MAX_BYTES - len(opening) - len(closing)
    taken: list[Item] = []
    parts: list[bytes] = []
    used = 0
    for item in items:
        body = build_message(kind, marketplace, item)
        part = encode({"messageId": len(parts) + 1, **body})
        if parts and (len(parts) == MAX_MESSAGES or used + len(part) > max_size):
            yield Document(tuple(taken), opening + b",".join(parts) + closing)
            taken, parts, used = [], [], 0
            part = encode({"messageId": 1, **body})
        taken.append(item)
        parts.append(part)
        used += len(part) + 1
    if parts:
        yield Document(tuple(taken), opening + b",".join(parts) + closing)


def _stock_value(item: Item) -> tuple[str, Json]:
    """Amazon's schema allows no null in stock. To clear a field, we `replace` the attribute with the other fields."""
    op, values = "merge", {field: item.wanted[field] for field in item.changed_fields & _STOCK_FIELDS.keys()}
    if None in values.values() and (item.shown is not None or item.wanted.keys() >= _STOCK_FIELDS.keys()):
        op, values = "replace", (item.shown or {}) | item.wanted
    others = {name: values[field] for field, name in _STOCK_FIELDS.items() if values.get(field) is not None}
    return op, {"fulfillment_channel_code": "DEFAULT", "quantity": item.wanted["quantity"], **others}


def _offer_value(marketplace: str, item: Item) -> Json:
    store, wanted, changed = MARKETPLACES[marketplace], item.wanted, item.changed_fields
    offer: Json = {"marketplace_id": store.id, "currency": store.currency, "audience": "ALL"}
    for field, name in _PRICE_FIELDS.items():
        if field in changed:
            offer[name] = _price_schedule(wanted[field], {})
    if "sale_price" in wanted and not changed.isdisjoint(SALE):
        dates = {name: wanted[field] for field, name in _SALE_DATES.items() if wanted.get(field)}
        offer["discounted_price"] = _price_schedule(wanted["sale_price"], dates)
    return offer


def _price_schedule(amount: str | None, dates: Mapping[str, str]) -> list[Json] | None:
    return None if amount is None else [{"schedule": [{**dates, "value_with_tax": Decimal(amount)}]}]


def _listing_body(item: Item) -> Json:
    operation, _, rest = item.wanted[BASE].partition(" ")
    if operation == "DELETE":
        return {"operationType": operation}
    attributes = {name: value for name, value in item.wanted.items() if name not in (BASE, PRODUCT_TYPE)}
    changed = item.changed_fields
    body = {"productType": item.wanted[PRODUCT_TYPE]}
    if operation == "UPDATE" and (BASE in changed or item.known.keys() - item.wanted.keys()):
        requirements = rest.partition(" ")[0]
        return {"operationType": operation, **body, "requirements": requirements, "attributes": attributes}
    updates = {name: value for name, value in attributes.items() if name in changed}
    return {"operationType": "PARTIAL_UPDATE", **body, "attributes": updates or attributes}

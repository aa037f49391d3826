"""Validates one listings message, and turns it into the values that it sets."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

import msgspec

from ..world import Marketplace

Message = dict[str, Any]
Values = dict[str, Any]

STOCK, OFFER = "fulfillment_availability", "purchasable_offer"
PRICES = {
    "our_price": "price",
    "discounted_price": "sale_price",
    "minimum_seller_allowed_price": "min_price",
    "maximum_seller_allowed_price": "max_price",
}
SALE_DATES = {"start_at": "sale_start", "end_at": "sale_end"}
PRICE_FIELDS = (*PRICES.values(), *SALE_DATES.values(), "offer_end")
STOCK_FIELDS = ("quantity", "lead_time_days", "restock_date", "fba", "fba_channel")
FIELDS = frozenset((*STOCK_FIELDS, *PRICE_FIELDS, "b2b_offer", "haul_price", "listed", "product_type"))
"""The fields of a listing. Any other name among its values is a product attribute."""
MALFORMED, MISSING, TOO_FEW = "4002008", "90220", "99022"
decode = msgspec.json.Decoder(float_hook=Decimal).decode

_MAX_LEAD_TIME_DAYS = 30
_STOCK_KEYS = {"fulfillment_channel_code", "quantity", "lead_time_to_ship_max_days", "restock_date"}
_OFFER_KEYS = {"marketplace_id", "currency", "audience", "start_at", "end_at", *PRICES}
_PATH = re.compile(r"/attributes/([a-z][a-z0-9_]*)")
_REQUIRED_AND_FORBIDDEN = {
    "UPDATE": ({"productType", "attributes"}, {"patches"}),
    "PARTIAL_UPDATE": ({"productType", "attributes"}, {"requirements", "patches"}),
    "PATCH": ({"productType", "patches"}, {"requirements", "attributes"}),
    "DELETE": (set(), {"productType", "requirements", "attributes", "patches"}),
}


@dataclass(frozen=True)
class Issue:
    code: str | None
    """With None, the answer has no code."""
    message: str
    severity: Literal["ERROR", "WARNING", "INFO"] = "ERROR"
    attribute: str | None = None


INTERNAL_ERROR = Issue("4000000", "An internal error has occurred. Try again.")

Reject = Callable[[str, Message], Issue | None]
"""A test's hook. It takes a marketplace code and a message, and may return an issue. Only an ERROR rejects."""


class Rejection(Exception):
    def __init__(self, code: str, message: str, attribute: str | None = None) -> None:
        self.issue = Issue(code, message, attribute=attribute)


class Patch(msgspec.Struct):
    op: Literal["add", "replace", "merge", "delete"]
    path: str
    value: list[dict[str, Any]] = []


class _Envelope(msgspec.Struct, rename="camel"):
    message_id: Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)]
    sku: Annotated[str, msgspec.Meta(min_length=1, max_length=40)]
    operation_type: Literal["UPDATE", "PARTIAL_UPDATE", "PATCH", "DELETE"]
    product_type: Annotated[str, msgspec.Meta(min_length=1)] = "PRODUCT"
    requirements: Literal["LISTING", "LISTING_PRODUCT_ONLY", "LISTING_OFFER_ONLY"] = "LISTING"
    attributes: Annotated[dict[str, list[dict[str, Any]]], msgspec.Meta(min_length=1)] = {}
    patches: Annotated[list[Patch], msgspec.Meta(min_length=1)] = []


@dataclass(frozen=True)
class Change:
    sku: str
    values: Values
    """None clears a field. `listed` is True to create the listing and False to delete it."""
    clears_other_attributes: bool


@dataclass
class Assumptions:
    """Switches for behaviour of Amazon's that is unknown, or on which reports disagree."""

    price_replace_wipes: bool = False
    merge_changes_lead_time: bool = True
    stock_replace_resets: bool = True
    stock_spreads_from_unlisted: bool = True
    ended_sale_is_rejected: bool = True


def read(message: object, store: Marketplace, assumptions: Assumptions, now: datetime) -> Change:
    envelope = _parse_envelope(message)
    values: Values = {}
    replacements = [
        Patch("replace", f"/attributes/{name}", value) for name, value in envelope.attributes.items()
    ]
    for patch in envelope.patches or replacements:
        values |= _patch_values(patch, store, assumptions, now)
    if envelope.operation_type == "DELETE":
        values["listed"] = False
    if envelope.operation_type != "UPDATE":
        return Change(envelope.sku, values, False)
    offer_only = envelope.requirements == "LISTING_OFFER_ONLY"
    required = (
        ("merchant_suggested_asin", "externally_assigned_product_identifier")
        if offer_only
        else ("item_name",)
    )
    if not any(name in values for name in required):
        raise _missing(required[0], required[0])
    values |= {"listed": True, "product_type": envelope.product_type}
    return Change(envelope.sku, values, not offer_only)


def _parse_envelope(message: Any) -> _Envelope:
    try:
        envelope = msgspec.convert(message, _Envelope)
    except msgspec.ValidationError as problem:
        raise Rejection(MALFORMED, f"The message does not match the schema: {problem}") from None
    required, forbidden = _REQUIRED_AND_FORBIDDEN[envelope.operation_type]
    if wrong := (required - message.keys()) | (forbidden & message.keys()):
        raise Rejection(MALFORMED, f"{envelope.operation_type} lacks or must not have {sorted(wrong)}.")
    return envelope


def _missing(name: str, attribute: str) -> Rejection:
    return Rejection(MISSING, f"'{name}' is required but not supplied.", attribute)


def _invalid(name: str, attribute: str) -> Rejection:
    return Rejection(MALFORMED, f"The value provided for '{name}' is invalid.", attribute)


def _patch_values(patch: Patch, store: Marketplace, assumptions: Assumptions, now: datetime) -> Values:
    found = _PATH.fullmatch(patch.path)
    if found is None:
        raise Rejection(MALFORMED, f"Invalid path {patch.path}. Only top-level attributes can be patched.")
    name = found[1]
    if not patch.value and (patch.op != "delete" or name in (STOCK, OFFER)):
        raise Rejection(TOO_FEW, f"'{name}' does not have enough values. The minimum is 1.", name)
    if any(entry.get("marketplace_id", store.id) != store.id for entry in patch.value):
        raise _invalid("marketplace_id", name)
    if name not in (STOCK, OFFER):
        if patch.op == "merge":
            raise Rejection(MALFORMED, f"'{name}' does not support merge.", name)
        if name in FIELDS:
            raise Rejection(MALFORMED, f"'{name}' is not an attribute.", name)
        return {name: None if patch.op == "delete" else patch.value}
    values: Values = {}
    for entry in patch.value:
        values |= (
            _stock_values(patch.op, entry, assumptions)
            if name == STOCK
            else _offer_values(patch.op, entry, store, assumptions)
        )
        if assumptions.ended_sale_is_rejected and _sale_has_ended(entry, store, now):
            raise Rejection(MALFORMED, "The 'end_at' of 'discounted_price' is in the past.", OFFER)
    return values


def _stock_values(op: str, entry: Mapping[str, Any], assumptions: Assumptions) -> Values:
    channel = entry.get("fulfillment_channel_code")
    if channel is None:
        raise _missing("fulfillment_channel_code", STOCK)
    if unknown := entry.keys() - _STOCK_KEYS:
        raise _invalid(min(unknown), STOCK)
    if str(channel).startswith("AMAZON_"):
        return {"fba": op != "delete"}
    if channel != "DEFAULT":
        raise _invalid("fulfillment_channel_code", STOCK)
    if op == "delete":
        return dict.fromkeys(("quantity", "lead_time_days", "restock_date"))
    if entry.get("quantity") is None:
        raise _missing("quantity", STOCK)
    if nulls := [name for name, value in entry.items() if value is None]:
        raise _invalid(nulls[0], STOCK)
    resets = op != "merge" and assumptions.stock_replace_resets
    values: Values = {"quantity": _whole_number(entry, "quantity")}
    if resets or "lead_time_to_ship_max_days" in entry:
        values["lead_time_days"] = _whole_number(entry, "lead_time_to_ship_max_days", _MAX_LEAD_TIME_DAYS)
    if op == "merge" and not assumptions.merge_changes_lead_time:
        values.pop("lead_time_days", None)
    if resets or "restock_date" in entry:
        values["restock_date"] = _date(entry, "restock_date", STOCK)
    return values


def _whole_number(entry: Mapping[str, Any], name: str, maximum: int | None = None) -> int | None:
    if name not in entry:
        return None
    value = entry[name]
    if type(value) is not int or value < 0:
        raise _invalid(name, STOCK)
    if maximum is not None and value > maximum:
        raise Rejection(
            MALFORMED, f"The value provided for '{name}' is above the maximum of {maximum}.", STOCK
        )
    return value


def _date(entry: Mapping[str, Any], name: str, attribute: str) -> date | None:
    try:
        return None if entry.get(name) is None else datetime.fromisoformat(entry[name]).date()
    except (TypeError, ValueError):
        raise _invalid(name, attribute) from None


def _offer_values(op: str, entry: Mapping[str, Any], store: Marketplace, assumptions: Assumptions) -> Values:
    for name in ("marketplace_id", "currency"):
        if name not in entry:
            raise _missing(name, OFFER)
    if entry["currency"] != store.currency:
        raise _invalid("currency", OFFER)
    if entry.get("audience") == "B2B":
        return {"b2b_offer": None if op == "delete" else dict(entry)}
    if entry.get("audience", "ALL") != "ALL":
        raise _invalid("audience", OFFER)
    if unknown := entry.keys() - _OFFER_KEYS:
        raise _invalid(min(unknown), OFFER)
    wipes = op == "delete" or (op != "merge" and assumptions.price_replace_wipes)
    values: Values = dict.fromkeys(PRICE_FIELDS) if wipes else {}
    if op == "delete":
        return values
    for name in PRICES:
        if name in entry:
            values |= _price_values(op, name, entry[name])
    if "end_at" in entry:
        values["offer_end"] = _date(entry, "end_at", OFFER)
    return values


def _sale_has_ended(entry: Mapping[str, Any], store: Marketplace, now: datetime) -> bool:
    """Whether the sale is over. An end without a time zone includes that whole day in the marketplace."""
    match entry:
        case {"discounted_price": [{"schedule": [{"end_at": str(text)}]}]}:
            try:
                end = datetime.fromisoformat(text)
            except ValueError:
                raise _invalid("end_at", OFFER) from None
            return end < now if end.tzinfo else end.date() < store.day(now)
    return False


def _price_values(op: str, name: str, value: object) -> Values:
    dates = SALE_DATES if name == "discounted_price" else {}
    match value:
        case None if op == "merge" and name != "our_price":
            return dict.fromkeys((PRICES[name], *dates.values()))
        case [{"schedule": [{"value_with_tax": int() | Decimal() as amount} as schedule]}] if (
            amount is not True and amount > 0
        ):
            if missing := [key for key in dates if schedule.get(key) is None]:
                raise _missing(missing[0], OFFER)
            days = {field: _date(schedule, key, OFFER) for key, field in dates.items()}
            return {PRICES[name]: Decimal(amount), **days}
    raise _invalid(name, OFFER)

"""The fields of a listing."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.feeds.inputs.fields import KEY_COLUMNS, BadCells, parse_cells
from sellerflow.feeds.inputs.qualifiers import LISTING_QUALIFIERS
from sellerflow.files.cells import is_blank, parse_text, quote_cell
from sellerflow.files.choices import parse_choice
from sellerflow.files.layout import Layout
from sellerflow.files.records import parse_json

LAYOUT = Layout(
    {
        **KEY_COLUMNS,
        "operation": ("operation_type",),
        "product_type": (),
        "attributes": (),
        "requirements": (),
    },
    required=("sku", "marketplace", "operation"),
    qualifiers=LISTING_QUALIFIERS,
)

_OPERATIONS = {
    "UPDATE": ("fullupdate", "create", "replace"),
    "PARTIAL_UPDATE": ("partial", "patch"),
    "DELETE": ("remove",),
}
_REQUIREMENTS = {
    "LISTING": (),
    "LISTING_PRODUCT_ONLY": ("productonly",),
    "LISTING_OFFER_ONLY": ("offeronly",),
}


def read_values(marketplace: str, cells: Sequence[object]) -> dict[str, Any]:
    operation, *cells = cells
    values = parse_cells({"operation": partial(parse_choice, choices=_OPERATIONS)}, [operation])
    if is_blank(operation):
        raise BadCells(("operation", f"is empty; use one of {', '.join(_OPERATIONS)}"))
    if values["operation"] == "DELETE":
        return values
    values |= parse_cells(
        {
            "product_type": _parse_product_type,
            "attributes": partial(_parse_attributes, marketplace=marketplace),
            "requirements": partial(parse_choice, choices=_REQUIREMENTS),
        },
        cells,
    )
    faults = [
        (field, f"is empty, and {values['operation']} needs it")
        for field in ("product_type", "attributes")
        if not values.get(field)
    ]
    if "requirements" in values and values["operation"] != "UPDATE":
        faults.append(("requirements", "goes only with UPDATE; remove it"))
    if faults:
        raise BadCells(*faults)
    return values


def _parse_product_type(cell: object) -> str:
    name = re.sub("[ -]+", "_", parse_text(cell).upper())
    if not re.fullmatch("[A-Z0-9_]{1,100}", name):
        raise ValueError(f"{quote_cell(cell)} is not one of Amazon's product types, such as RUG or PRODUCT")
    return name


def _parse_attributes(cell: object, marketplace: str) -> dict[str, list[dict[str, Any]]]:
    attributes = parse_json(cell)
    if not isinstance(attributes, dict):
        raise ValueError('must be an object, such as {"item_name": [{"value": "Mat"}]}')
    own = MARKETPLACES[marketplace].id
    for name, value in attributes.items():
        entries = attributes[name] = [value] if isinstance(value, dict) else value
        if not re.fullmatch(r"\w+", name, re.ASCII):
            raise ValueError(
                f"{quote_cell(name)} is not the name of a top-level attribute, such as item_name"
            )
        if not (entries and isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
            raise ValueError(f'{quote_cell(name)} must be a list of objects, such as [{{"value": "Mat"}}]')
        for entry in entries:
            if (other := entry.get("marketplace_id", own)) != own:
                raise ValueError(
                    f"{quote_cell(name)} has marketplace_id {quote_cell(other)}, but {marketplace} is {own}"
                )
            _refuse_price_and_stock(name, entry)
    return attributes


def _refuse_price_and_stock(name: str, entry: dict[str, Any]) -> None:
    """A price inside a listing would bypass the guards, and a quantity would be resent however old it was."""
    if name.lower() == "purchasable_offer":
        raise ValueError(f"{quote_cell(name)} would get past the price guard; give prices in a price file")
    fba = str(entry.get("fulfillment_channel_code")).startswith("AMAZON_") and "quantity" not in entry
    if name.lower() == "fulfillment_availability" and not fba:
        raise ValueError(
            f"{quote_cell(name)} may only name an FBA channel, such as AMAZON_EU; "
            "give quantities and handling times in a stock file"
        )

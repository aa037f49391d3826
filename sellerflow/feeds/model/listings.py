"""Combine several changes to one listing.

A listing's wanted values are its attributes, its product type, and its base: the last operation that replaced the whole
listing. Partial updates are applied on top of the base.
"""

import hashlib
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec

BASE = "$base"
"""`DELETE`, `PARTIAL` if nothing has replaced the listing, or `UPDATE`, its requirements and its digest."""
PRODUCT_TYPE = "$product_type"

DatedFields = dict[str, tuple[Any, datetime]]
"""Each field's value, with its as_of."""


def apply_change(listing: DatedFields, change: Mapping[str, Any], as_of: datetime) -> DatedFields:
    """The listing after one more change. Fields that are newer than the change keep their values."""
    base, base_as_of = listing.get(BASE, ("PARTIAL", as_of))
    if base != "PARTIAL" and as_of < base_as_of:
        return listing
    newer = {name: field for name, field in listing.items() if name != BASE and field[1] > as_of}
    if change["operation"] == "DELETE":
        return {BASE: ("PARTIAL" if newer else "DELETE", as_of), **newer}
    values = {**change["attributes"], PRODUCT_TYPE: change["product_type"]}
    given = {name: (value, as_of) for name, value in values.items()}
    if change["operation"] == "UPDATE":
        digest = hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:16]
        return {BASE: (f"UPDATE {change.get('requirements') or 'LISTING'} {digest}", as_of), **given, **newer}
    kept = {} if base == "DELETE" else listing
    return {BASE: ("PARTIAL", as_of), **kept, **given, **newer}

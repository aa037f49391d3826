"""The products that every account starts with. Each is computed on demand, so a large catalogue is free."""

import re
from decimal import Decimal
from typing import Any

from .world import GOODS, Marketplace, seeded_numbers

_COLOURS = (("BK", "black"), ("RD", "red"), ("GR", "grey"))
_NUMBERED = re.compile(r"[A-Z]{3}-([0-9]{5,9})-.+")
QUOTED = 49
"""The index of the one product whose SKU holds a quotation mark."""


def sku(index: int) -> str:
    variant = '12"' if index == QUOTED else _COLOURS[index % len(_COLOURS)][0]
    return f"{GOODS[index % len(GOODS)][0]}-{index + 1:05}-{variant}"


def index_of(text: str, size: int) -> int | None:
    """The index of a SKU, or None if it is not one of the first `size` products."""
    found = _NUMBERED.fullmatch(text)
    index = int(found[1]) - 1 if found else -1
    return index if 0 <= index < size and sku(index) == text else None


def title(index: int) -> str:
    return f"{GOODS[index % len(GOODS)][1]}, {_COLOURS[index % len(_COLOURS)][1]}"


def asin(seed: int, text: str) -> str:
    return f"B0{seeded_numbers(seed, 'asin', text)[0] % 16**8:08X}"


def price(seed: int, index: int, store: Marketplace) -> Decimal:
    dollars = 18 + seeded_numbers(seed, "price", index)[0] % 40
    return store.money((dollars * store.units_per_dollar // 100 + 1) * 100 - 1)


def stock(seed: int, account: str, index: int) -> dict[str, Any]:
    quantity, lead_time, *_ = seeded_numbers(seed, "stock", account, index)
    return {"quantity": 5 + quantity % 200, "lead_time_days": 1 + lead_time % 3}


def listing(seed: int, index: int, store: Marketplace) -> dict[str, Any]:
    name = {"value": title(index), "language_tag": store.language, "marketplace_id": store.id}
    return {
        "listed": True,
        "product_type": "KITCHEN",
        "price": price(seed, index, store),
        "item_name": [name],
        "condition_type": [{"value": "new_new", "marketplace_id": store.id}],
    }

"""The seeded products. Each is worked out from its SKU when asked for, so their number costs nothing."""

import re
from decimal import Decimal
from typing import Any

from ..world import Marketplace, seeded_numbers

_KINDS = (
    ("TOR", "Crème brûlée torch"),
    ("SKL", 'Skillet 12", cast iron'),
    ("SCA", "Küchenwaage"),
    ("KNF", "Chef's knife"),
    ("JAM", "Jamón stand"),
    ("POT", "Żeliwny garnek"),
    ("BEN", "Bento box 弁当箱"),
    ("MIL", "Salt & pepper mills"),
)
_COLOURS = (("BK", "black"), ("RD", "red"), ("GR", "grey"))
_NUMBERED = re.compile(r"[A-Z]{3}-([0-9]{5,9})-[A-Z]{2}")

LANGUAGES = {
    "US": "en_US", "CA": "en_CA", "MX": "es_MX", "BR": "pt_BR", "GB": "en_GB", "DE": "de_DE",
    "FR": "fr_FR", "IT": "it_IT", "ES": "es_ES", "NL": "nl_NL", "BE": "fr_BE", "IE": "en_IE",
    "PL": "pl_PL", "SE": "sv_SE", "TR": "tr_TR", "AE": "en_AE", "SA": "ar_AE", "EG": "ar_AE",
    "ZA": "en_ZA", "IN": "en_IN", "JP": "ja_JP", "AU": "en_AU", "SG": "en_SG",
}  # fmt: skip
_DOMAINS = {
    "US": "com", "GB": "co.uk", "JP": "co.jp", "ZA": "co.za",
    "MX": "com.mx", "BR": "com.br", "BE": "com.be", "TR": "com.tr", "AU": "com.au",
}  # fmt: skip


def store_name(store: Marketplace) -> str:
    return "Amazon." + _DOMAINS.get(store.code, store.code.lower())


def sku(index: int) -> str:
    return f"{_KINDS[index % len(_KINDS)][0]}-{index + 1:05}-{_COLOURS[index % len(_COLOURS)][0]}"


def index_of(text: str, size: int) -> int | None:
    """Where a SKU stands among the first `size`, if it is one of them."""
    found = _NUMBERED.fullmatch(text)
    index = int(found[1]) - 1 if found else -1
    return index if 0 <= index < size and sku(index) == text else None


def title(index: int) -> str:
    return f"{_KINDS[index % len(_KINDS)][1]}, {_COLOURS[index % len(_COLOURS)][1]}"


def asin(seed: int, text: str) -> str:
    return f"B0{seeded_numbers(seed, 'asin', text)[0] % 16**8:08X}"


def price(seed: int, index: int, store: Marketplace) -> Decimal:
    dollars = 18 + seeded_numbers(seed, "price", index)[0] % 40
    return store.money((dollars * store.units_per_dollar // 100 + 1) * 100 - 1)


def stock(seed: int, account: str, index: int) -> dict[str, Any]:
    quantity, lead_time, *_ = seeded_numbers(seed, "stock", account, index)
    return {"quantity": 5 + quantity % 200, "lead_time_days": 1 + lead_time % 3}


def listing(seed: int, index: int, store: Marketplace) -> dict[str, Any]:
    name = {"value": title(index), "language_tag": LANGUAGES[store.code], "marketplace_id": store.id}
    return {
        "listed": True,
        "product_type": "KITCHEN",
        "price": price(seed, index, store),
        "item_name": [name],
        "condition_type": [{"value": "new_new", "marketplace_id": store.id}],
    }

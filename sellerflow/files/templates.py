"""Seller Central's names for a SKU, and its templates, in which labels, paths and an example stand above the data."""

import re
from collections.abc import Iterable, Sequence

SKU_PATH = "contribution_sku#1.value"
SKU_NAMES = ("seller-sku", "item_sku", "merchant-sku", "msku")
# The listing reports' names in German, French, Italian, Spanish, Polish, Turkish, Japanese, Chinese and Arabic.
SKU_FALLBACKS = (
    *("Händler-SKU", "sku-vendeur", "SKU venditore", "SKU del vendedor", "sku-sprzedawcy"),
    *("seller-sku (satıcı sku)", "出品者SKU", "卖家 SKU", "sku-البائع", SKU_PATH),  # noqa: RUF001
)

_EXAMPLE_SKU = "ABC123"
_SELECTOR = re.compile(r"\[(marketplace_id=\w+|audience=ALL)\]")
_STORE = re.compile(r"\[marketplace_id=(\w+)\]")
_ROW_SETTING = re.compile(r"\b(attributeRow|dataRow)=(\d{1,3})\b")


def plain_path(name: str) -> str:
    """An attribute path without its marketplace. An audience other than ALL is kept, so that it matches no column."""
    return _SELECTOR.sub("", name)


def marketplace_id_in(name: str) -> str | None:
    """The marketplace id in an attribute path."""
    found = _STORE.search(name)
    return found[1] if found else None


def row_settings(top: Iterable[Sequence[object]]) -> dict[str, int]:
    """The row numbers that a template states in its first row. Empty for any other table."""
    return {
        name: int(number)
        for cells in top
        for cell in cells
        if isinstance(cell, str) and cell.lstrip().startswith("settings")
        for name, number in _ROW_SETTING.findall(cell)
    }


def example_rows(top: Sequence[Sequence[object]], header: int) -> range:
    """The indexes of the rows that lie between a template's attribute paths and its data."""
    settings = row_settings(top[:header])
    paths = next((at for at, cells in enumerate(top) if at >= header and SKU_PATH in cells), None)
    first = 1 + (header if paths is None else paths)
    if len(settings) == 2:
        return range(first, first - 1 + settings["dataRow"] - settings["attributeRow"])
    below = top[first : first + 1] if paths is not None else []
    return range(first, first + any(_EXAMPLE_SKU in cells for cells in below))

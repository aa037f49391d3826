"""The columns and cell parsers that stock, price and listing input share."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from typing import Any, TypeVar

from sellerflow.files.cells import is_blank, parse_identifier, quote_cell
from sellerflow.files.templates import SKU_PATH

T = TypeVar("T")
Parser = Callable[[object], Any]

KEY_COLUMNS = {
    "sku": ("seller-sku", "item_sku", "merchant-sku", "msku"),
    "marketplace": ("marketplace_id", "country", "country_code"),
    "as_of": ("as_of_date", "as_of_time"),
}
# The listing reports' names in German, French, Italian, Spanish, Polish, Turkish, Japanese, Chinese and Arabic.
SKU_FALLBACKS = (
    *("Händler-SKU", "sku-vendeur", "SKU venditore", "SKU del vendedor", "sku-sprzedawcy"),
    *("seller-sku (satıcı sku)", "出品者SKU", "卖家 SKU", "sku-البائع", SKU_PATH),  # noqa: RUF001
)
MAX_SKU_LENGTH = 40

_MAX_CACHED = 200_000
_CLEAR = ("clear", "delete")
_TOTALS = ("total", "totals", "grand total", "subtotal", "summe", "gesamtergebnis")


class BadCells(Exception):
    """A row's faults, as pairs of column and cause."""

    def __init__(self, *faults: tuple[str, str]) -> None:
        self.faults = faults


class _ParseCache(dict[object, T]):
    def __init__(self, parser: Callable[[object], T]) -> None:
        self._parser = parser

    def __missing__(self, cell: object) -> T:
        value = self._parser(cell)
        # Numbers are not cached, because True, 1 and 1.0 are the same key.
        cacheable = (cell is None or isinstance(cell, str | date)) and not _is_ambiguous_time(cell)
        if cacheable and len(self) < _MAX_CACHED:
            self[cell] = value
        return value


def _is_ambiguous_time(cell: object) -> bool:
    """Whether it is in the hour that repeats when clocks go back. Python takes both occurrences for one key."""
    return isinstance(cell, datetime) and cell.replace(fold=0).utcoffset() != cell.replace(fold=1).utcoffset()


def cached_parser(parser: Callable[[object], T]) -> Callable[[object], T]:
    """Parse each distinct cell once. Large files repeat their SKUs, prices and dates many times."""
    return _ParseCache(parser).__getitem__


def parse_sku(cell: object) -> str:
    sku = parse_identifier(cell)
    if len(sku) > MAX_SKU_LENGTH:
        raise ValueError(f"{quote_cell(sku)} has {len(sku)} characters, and Amazon allows {MAX_SKU_LENGTH}")
    if sku.lower() in _TOTALS and not sku.isupper():
        raise ValueError(f"{quote_cell(sku)} looks like a row of totals; remove it")
    return sku


def clearable(parser: Parser) -> Parser:
    return lambda cell: None if _is_clear_word(cell) else parser(cell)


def not_clearable(parser: Parser) -> Parser:
    def parse(cell: object) -> Any:
        if _is_clear_word(cell):
            raise ValueError("cannot be cleared; give a value, or leave the cell empty to keep the last one")
        return parser(cell)

    return parse


def parse_cells(parsers: Mapping[str, Parser], cells: Sequence[object]) -> dict[str, Any]:
    """The value of each cell that is not blank."""
    values, faults = {}, []
    for (column, parse), cell in zip(parsers.items(), cells, strict=False):
        if cell is None or cell == "":
            continue
        try:
            values[column] = parse(cell)
        except ValueError as error:
            if not is_blank(cell):
                faults.append((column, str(error)))
        except TypeError:
            # A list or an object is not hashable, so a cached parser fails on it.
            faults.append((column, f"{quote_cell(cell)} is not a single value"))
    if faults:
        raise BadCells(*faults)
    return values


def _is_clear_word(cell: object) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in _CLEAR

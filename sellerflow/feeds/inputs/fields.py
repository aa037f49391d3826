"""The columns and cell parsers that stock, price and listing input share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sellerflow.files.cells import is_blank, is_clear_word, quote_cell
from sellerflow.files.choices import MARKETPLACE_NAMES
from sellerflow.files.templates import SKU_NAMES

Parser = Callable[[object], Any]

KEY_COLUMNS = {
    "sku": SKU_NAMES,
    "marketplace": MARKETPLACE_NAMES,
    "as_of": ("as_of_date", "as_of_time"),
}


class BadCells(Exception):
    """A row's faults, as pairs of column and cause."""

    def __init__(self, *faults: tuple[str, str]) -> None:
        self.faults = faults


def clearable(parser: Parser) -> Parser:
    return lambda cell: None if is_clear_word(cell) else parser(cell)


def not_clearable(parser: Parser) -> Parser:
    def parse(cell: object) -> Any:
        if is_clear_word(cell):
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

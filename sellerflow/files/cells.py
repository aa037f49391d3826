"""Cells that hold text and identifiers."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import TypeVar
from uuid import UUID

T = TypeVar("T")

UNCALCULATED = object()
"""Stands for a formula that was saved without its result."""

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"))
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?]|#+)")
_SIMPLE = re.compile(r"[\w./-]+", re.ASCII)
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?[Ee]\+\d+")
_KEPT_AS_TEXT = re.compile(r'="(.*)"')
_PUNCTUATION = re.compile(r"[\W_]+")
_SPREADSHEET_DIGITS = 15
_MAX_SKU_LENGTH = 40
_MAX_CACHED = 200_000
_CLEAR = ("clear", "delete")
_TOTALS = ("total", "totals", "grand total", "subtotal", "summe", "gesamtergebnis")


def quote_cell(cell: object, limit: int = 60) -> str:
    """Quote a cell for a message: short, and with control characters escaped so that they cannot affect a terminal."""
    text = f"a {type(cell).__name__}" if isinstance(cell, dict | list) else str(cell)
    return repr(text if len(text) <= limit else text[: limit - 3] + "...")


def _trim(text: str) -> str:
    return (text if text.isascii() else text.translate(_INVISIBLE)).strip()


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not _trim(cell))


ROWS_IN_CELL = (
    "a cell holds other rows, as happens when a spreadsheet opens a report with a stray quote; "
    "use the report as it was downloaded"
)


def holds_rows(cell: object, width: int) -> bool:
    """Whether a stray quote has put tab-separated rows of this width into one cell, from mid-row to mid-row."""
    if not (isinstance(cell, str) and "\t" in cell and "\n" in cell):
        return False
    # Indented text has tabs too, but only at the start of its lines.
    return cell.count("\t") == cell.count("\n") * (width - 1) and bool(re.search(r"\S\t+\S", cell))


def normalize_name(text: str) -> str:
    """A name in lower case and without spaces or punctuation, for comparing."""
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", text)).casefold()


def parse_text(cell: object, expected: str = "text") -> str:
    if cell is UNCALCULATED:
        raise ValueError("the formula has no saved result; open the workbook in a spreadsheet and save it")
    if is_blank(cell):
        raise ValueError("is empty")
    if not isinstance(cell, str):
        raise ValueError(f"{quote_cell(cell)} is not {expected}")
    text = _trim(cell)
    if text[0] == "#" and _SPREADSHEET_ERROR.fullmatch(text):
        raise ValueError(f"{quote_cell(text)} is a spreadsheet's error, not a value")
    if text[0] == "=" and (kept := _KEPT_AS_TEXT.fullmatch(text)):
        return parse_text(kept[1])
    return text


def parse_identifier(cell: object) -> str:
    """A SKU or an id as text, refused where a spreadsheet has changed it beyond repair."""
    fix = "format the column as text and enter it again"
    if isinstance(cell, str) and _SIMPLE.fullmatch(cell):
        return cell
    if isinstance(cell, date | time):
        raise ValueError(f"{quote_cell(cell)} has been turned into a date; {fix}")
    if isinstance(cell, float | Decimal):
        number = Decimal(cell)
        if not number.is_finite() or number != number.to_integral_value():
            raise ValueError(f"{quote_cell(cell)} is stored as a number, which may have changed it; {fix}")
        if number.adjusted() >= (_SPREADSHEET_DIGITS if isinstance(cell, float) else 40):
            raise ValueError(f"{quote_cell(cell)} is stored as a number, which loses its last digits; {fix}")
        return str(int(number))
    if type(cell) is int or isinstance(cell, UUID):
        return str(cell)
    text = unicodedata.normalize("NFC", parse_text(cell))
    if _SCIENTIFIC.fullmatch(text):
        raise ValueError(f"{quote_cell(text)} is a long number that a spreadsheet has shortened; {fix}")
    if "\ufffd" in text or not (text.isprintable() or text.replace("\xa0", " ").isprintable()):
        raise ValueError(f"{quote_cell(text)} holds a line break, or a control or damaged character")
    return text


def parse_sku(cell: object) -> str:
    sku = parse_identifier(cell)
    if len(sku) > _MAX_SKU_LENGTH:
        raise ValueError(f"{quote_cell(sku)} has {len(sku)} characters, and Amazon allows {_MAX_SKU_LENGTH}")
    if sku.lower() in _TOTALS and not sku.isupper():
        raise ValueError(f"{quote_cell(sku)} looks like a row of totals; remove it")
    return sku


def is_clear_word(cell: object) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in _CLEAR


class _ParseCache(dict[object, T]):
    def __init__(self, parser: Callable[[object], T]) -> None:
        self._parser = parser

    def __missing__(self, cell: object) -> T:
        value = self._parser(cell)
        # Numbers are not cached, because True, 1 and 1.0 are the same key.
        cacheable = (
            isinstance(cell, str) or cell is None or (isinstance(cell, date) and not _is_ambiguous_time(cell))
        )
        if cacheable and len(self) < _MAX_CACHED:
            self[cell] = value
        return value


def _is_ambiguous_time(cell: object) -> bool:
    """Whether it is in the hour that repeats when clocks go back. Python takes both occurrences for one key."""
    return isinstance(cell, datetime) and cell.replace(fold=0).utcoffset() != cell.replace(fold=1).utcoffset()


def cached_parser(parser: Callable[[object], T]) -> Callable[[object], T]:
    """Parse each distinct cell once. Large files repeat their SKUs, prices and dates many times."""
    return _ParseCache(parser).__getitem__

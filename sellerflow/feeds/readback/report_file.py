"""The prices in a listings report. A line that is in any doubt is left out, so that its SKU is read directly."""

from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import IO

from sellerflow.amazon.reports import read_lines
from sellerflow.errors import MalformedReport
from sellerflow.files.numbers import parse_money

_COLUMNS = ("seller-sku", "price", "status")
_LISTED = ("active", "inactive")
"""An inactive listing is not on sale, as when it is sold out. The third status is `Incomplete`."""
_LOST_LETTERS = frozenset("?\ufffd")
"""What becomes of a letter that the charset lacks. Such a SKU could be taken for another."""


@dataclass(frozen=True)
class ReportedPrices:
    by_sku: dict[str, Decimal | None]
    """None for a SKU whose line is in doubt."""
    listings: int
    """How many the file has, with those whose SKU cannot be read."""


def read_prices(file: IO[bytes], charset: str | None, currency: str) -> ReportedPrices:
    """Columns are found by their English names, and never by position."""
    lines = (line for line in read_lines(file, charset) if line.strip())
    header = [name.strip("\ufeff \r\n").lower() for name in next(lines, "").split("\t")]
    if unclear := [name for name in _COLUMNS if header.count(name) != 1]:
        raise MalformedReport(f"its first line does not have exactly one column named {unclear[0]}")
    places = [header.index(name) for name in _COLUMNS]
    prices: dict[str, Decimal | None] = {}
    tabs = 0
    for line in lines:
        tabs += line.count("\t")
        # Nothing is quoted, so a tab or a line break in a description moves the cells after it.
        if len(cells := line.split("\t")) != len(header) or not line.endswith("\n"):
            continue
        sku, price, status = (cells[place].rstrip("\r\n") for place in places)
        usable = sku not in prices and status.strip().lower() in _LISTED and _LOST_LETTERS.isdisjoint(sku)
        prices[sku] = None
        if usable:
            with suppress(ValueError):
                prices[sku] = amount if (amount := parse_money(price, currency)) > 0 else None
    return ReportedPrices(prices, listings=tabs // (len(header) - 1))

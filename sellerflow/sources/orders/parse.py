"""Turn an order report into the text of a COPY. Only the columns that are listed here leave this module.

The file is tab-separated with no quoting. A message names a line and a column but never a cell's text, because a
shifted cell can hold a buyer's address.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import IO, NamedTuple

from sellerflow.amazon.reports import quote_file, read_lines
from sellerflow.core.marketplaces import MARKETPLACES, country_code
from sellerflow.errors import MalformedReport
from sellerflow.files.choices import parse_marketplace

_BATCH = 2000


def _time(cell: str) -> str:
    with suppress(ValueError):
        if (at := datetime.fromisoformat(cell)).tzinfo and 1970 < at.year < 9999:
            return at.astimezone(UTC).isoformat()
    raise ValueError("is not a time with a zone")


def _matching(pattern: str, problem: str) -> Callable[[str], str]:
    matches = re.compile(pattern).fullmatch

    def check(cell: str) -> str:
        if matches(cell):
            return cell
        raise ValueError(problem)

    return check


@lru_cache(maxsize=256)
def _marketplace(channel: str) -> str:
    with suppress(ValueError):
        if channel.lower().startswith("amazon."):
            return parse_marketplace(channel, list(MARKETPLACES), optional=True) or ""
    return ""


_money = _matching(r"-?[0-9]{1,15}(\.[0-9]{1,9})?", "is not an amount such as 1234.50")
_id = _matching("[^\ufffd]{1,255}", "is too long, or not in the charset that Amazon named")


class _Column(NamedTuple):
    name: str
    header: str
    parse: Callable[[str], str] = str
    optional: bool = True
    """Whether a file may lack the column."""
    may_be_blank: bool = True


_COLUMNS = (
    _Column("order_id", "amazon-order-id", _id, optional=False, may_be_blank=False),
    _Column("purchased_at", "purchase-date", _time, optional=False, may_be_blank=False),
    _Column("updated_at", "last-updated-date", _time, optional=False, may_be_blank=False),
    _Column("status", "order-status", optional=False),
    _Column("marketplace", "sales-channel", _marketplace, optional=False),
    _Column("sku", "sku", _id, optional=False),
    _Column("quantity", "quantity", _matching("[0-9]{1,9}", "is not a whole number"), optional=False),
    _Column("currency", "currency", _matching("[A-Z]{3}", "is not a currency's code"), optional=False),
    _Column("item_price", "item-price", _money, optional=False),
    *(
        _Column(name, name.replace("_", "-"), parse)
        for name, parse in {
            "item_status": str,
            "sales_channel": str,
            "fulfillment_channel": str,
            "order_item_id": str,
            "asin": str,
            "product_name": str,
            "item_tax": _money,
            "shipping_price": _money,
            "shipping_tax": _money,
            "gift_wrap_price": _money,
            "gift_wrap_tax": _money,
            "item_promotion_discount": _money,
            "ship_promotion_discount": _money,
            "ship_country": lambda cell: country_code(cell) if len(cell) == 2 else "",
            "is_business_order": _matching("(?i)true|false", "is neither true nor false"),
        }.items()
    ),
)
COLUMNS = [column.name for column in _COLUMNS]
"""The columns of `raw.amazon_order_lines` that `copy_text` gives, in its order."""


def copy_text(file: IO[bytes], charset: str | None) -> Iterator[str]:
    """Batches of rows, in which an empty cell stands for null."""
    lines = enumerate(read_lines(file, charset), 1)
    first = next((line for _, line in lines if line.strip()), "")
    header = [name.strip("\ufeff \r\n").lower() for name in first.split("\t")]
    needed = dict.fromkeys(column.header for column in _COLUMNS if not column.optional)
    if missing := [name for name in needed if name not in header]:
        lacks = f"has no column {', '.join(missing)}, and " if len(missing) < len(needed) else ""
        found = f"{lacks}begins {quote_file(file, charset)}" if first else "is empty"
        raise MalformedReport(f"the download is not an order report: it {found}")
    if "\r" in first.strip():
        # The whole file would pass for a header, and so for a report without orders.
        raise _damaged(1, "it ends without a line feed")
    # A column that the file lacks is read from a blank cell after the last.
    places = [(header.index(each.header) if each.header in header else -1, each) for each in _COLUMNS]
    fewest = max(map(header.index, needed)) + 1
    batch = []
    for number, line in lines:
        if not line.strip():
            continue
        cells = line.replace("\0", "").split("\t")
        # Blank cells at the end may be left out. But if the line's end is missing too, the file was cut off.
        too_few = len(cells) < (fewest if line.endswith("\n") else len(header))
        if too_few or "".join(cells[len(header) :]).strip():
            raise _damaged(number, f"it has {len(cells)} cells, and the header has {len(header)}")
        cells += [""] * max(len(header) - len(cells) + 1, 1)
        batch.append(_row(number, cells, places))
        if len(batch) == _BATCH:
            yield _escape(batch)
            batch = []
    yield _escape(batch)


def _row(number: int, cells: list[str], places: list[tuple[int, _Column]]) -> str:
    row = []
    for place, column in places:
        try:
            if cell := cells[place].strip():
                cell = column.parse(cell)
            elif not column.may_be_blank:
                raise ValueError("is blank")
        except ValueError as error:
            raise _damaged(number, f"{column.header} {error}") from None
        row.append(cell)
    return "\t".join(row) + "\n"


def _escape(rows: list[str]) -> str:
    return "".join(rows).replace("\\", "\\\\").replace("\r", "\\r")


def _damaged(number: int, problem: str) -> MalformedReport:
    return MalformedReport(f"the downloaded report is damaged in line {number:,}: {problem}")

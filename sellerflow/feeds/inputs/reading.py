"""From a file or rows to changes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from sellerflow.feeds.change import Change, Kind
from sellerflow.feeds.inputs import inventory, listings, prices
from sellerflow.feeds.inputs.fields import BadCells, parse_as_of, parse_marketplace, parse_sku, remembered
from sellerflow.files import (
    Calendar,
    Layout,
    Problems,
    Row,
    calendar_of,
    modified_at,
    read_json,
    read_records,
    read_table,
    shown,
)
from sellerflow.settings import Account

_LAYOUTS = {"inventory": inventory.LAYOUT, "price": prices.LAYOUT, "listing": listings.LAYOUT}
_ROW_BITS = 32
# A named tuple's own constructor is a Python function, and takes twice as long.
_new = tuple.__new__


def read_file(kind: Kind, path: Path, account: Account, *, now: datetime, zone: ZoneInfo) -> Iterator[Change]:
    """A file's changes, in its order.

    A bad file raises `InputError`, at the latest after its last row, so keep nothing until the end.
    """
    problems = Problems(str(path))
    as_of = modified_at(path, problems)
    layout = _layout(kind, account)
    rows = (read_json if kind == "listing" else read_table)(path, layout, problems)
    return _changes(kind, rows, account, problems, as_of, now, calendar_of(path, layout, zone))


def read_rows(
    kind: Kind,
    rows: Iterable[Mapping[str, object]],
    account: Account,
    *,
    as_of: datetime,
    now: datetime,
    zone: ZoneInfo,
) -> Iterator[Change]:
    """The changes in a query's or a caller's rows, numbered from one. It raises as `read_file` does."""
    problems = Problems(f"The {kind} rows")
    records = read_records(enumerate(rows, 1), _layout(kind, account), problems)
    default = as_of if as_of.tzinfo else as_of.replace(tzinfo=zone)
    return _changes(kind, records, account, problems, default, now, Calendar(zone))


def _layout(kind: Kind, account: Account) -> Layout:
    layout = _LAYOUTS[kind]
    if len(account.marketplaces) > 1:
        return layout
    return replace(layout, required=[column for column in layout.required if column != "marketplace"])


def _changes(
    kind: Kind,
    rows: Iterator[Row],
    account: Account,
    problems: Problems,
    default: datetime,
    now: datetime,
    calendar: Calendar,
) -> Iterator[Change]:
    stock, listing = kind == "inventory", kind == "listing"
    keys: dict[str, Callable[[object], Any]] = {
        "sku": parse_sku,
        "marketplace": partial(parse_marketplace, codes=account.marketplaces, optional=stock),
        "as_of": partial(parse_as_of, default=default, now=now, calendar=calendar),
    }
    read_sku, read_marketplace, read_as_of = map(remembered, keys.values())
    read_values = _values_reader(kind, account, calendar)
    # For each SKU, a digest of its values with its first row in the low bits: one integer keeps a million rows small.
    seen: defaultdict[str, dict[str | None, int]] = defaultdict(dict)

    for number, cells in rows:
        try:
            sku, marketplace, as_of = read_sku(cells[0]), read_marketplace(cells[1]), read_as_of(cells[2])
            values = read_values(marketplace, cells[3:])
        except (ValueError, TypeError, BadCells):
            if not _explain(kind, (number, cells), keys, read_values, problems):
                raise
            continue
        if not values:
            if stock:
                # It changes nothing, but a SKU that is named is not missing, and so is not zeroed.
                yield Change(number, sku, marketplace, as_of, values)
            continue
        if not listing:
            fields = values.items() if stock else (as_of, *values.items())
            mark = (hash(tuple(fields)) << _ROW_BITS) + number
            first = seen[sku].setdefault(None if stock else marketplace, mark)
            if first != mark and first >> _ROW_BITS != mark >> _ROW_BITS:
                problems.add(number, "sku", _conflict(kind, sku, marketplace, first % 2**_ROW_BITS))
                continue
            if first != mark and not stock:
                continue
        yield _new(Change, (number, sku, marketplace, as_of, values, None))
    problems.raise_any()


def _values_reader(kind: Kind, account: Account, calendar: Calendar) -> Callable[..., dict[str, Any]]:
    if kind == "inventory":
        return inventory.values_reader(account.region, calendar)
    return prices.values_reader(calendar) if kind == "price" else listings.read_values


def _explain(
    kind: Kind,
    row: Row,
    keys: Mapping[str, Callable[[object], Any]],
    read_values: Callable[..., object],
    problems: Problems,
) -> bool:
    """Read a row that failed again, cell by cell, to note each of its faults. Says whether it found any."""
    number, cells = row
    before = len(problems)
    _, marketplace, _ = (
        problems.parse(number, column, parser, cell)
        for (column, parser), cell in zip(keys.items(), cells, strict=False)
    )
    if marketplace or kind == "inventory":
        try:
            read_values(marketplace, cells[3:])
        except BadCells as error:
            for column, cause in error.faults:
                problems.add(number, column, cause)
    return len(problems) > before


def _conflict(kind: Kind, sku: str, marketplace: str | None, row: int) -> str:
    if kind == "inventory":
        return (
            f"{shown(sku)} has different values in row {row}; "
            "Amazon keeps one stock level for a SKU in all the account's marketplaces"
        )
    return f"{shown(sku)} already has a different row for {marketplace}, row {row}; keep one row"

"""Read a seller's file, or a caller's rows, into a `Snapshot` of changes.

`sellerflow.files` finds the columns and yields the cells. This module parses each row into one `Change`, with the
parsers in `inventory.py`, `prices.py` or `listings.py`. It collects every fault and raises them together after the last
row, so that the user can correct the file in one go. A large price file is first tried by column.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from sellerflow.errors import BadInput
from sellerflow.feeds.inputs import inventory, listings, prices
from sellerflow.feeds.inputs.fields import BadCells
from sellerflow.feeds.inputs.qualifiers import Qualifiers, is_unstocked
from sellerflow.feeds.inputs.repeats import ROW_BITS, check_repeated_price, merchant_stock
from sellerflow.feeds.inputs.skipped import Skipped
from sellerflow.feeds.inputs.times import AsOf, AsOfResolver
from sellerflow.feeds.model.change import LONG_AGO, Change, Kind, Prices, Snapshot
from sellerflow.files.cells import cached_parser, is_blank, parse_sku, parse_text
from sellerflow.files.choices import parse_marketplace
from sellerflow.files.dates import Calendar
from sellerflow.files.layout import Layout, Row
from sellerflow.files.problems import Problems
from sellerflow.files.records import read_records
from sellerflow.files.tables import Table, read_table
from sellerflow.settings import Account

Input = str | PathLike[str] | Iterable[Mapping[str, object]]

_LAYOUTS = {"inventory": inventory.LAYOUT, "price": prices.LAYOUT, "listing": listings.LAYOUT}
# A named tuple's own constructor is a Python function, and takes twice as long.
_new = tuple.__new__


def read_snapshot(
    kind: Kind,
    data: Input,
    account: Account,
    *,
    now: datetime,
    zone: ZoneInfo,
    as_of: datetime | str | None = None,
    marketplace: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Snapshot:
    """The arguments are those of `enqueue`. Nothing is opened or checked until the first change is asked for.

    Bad input raises `InputError` as late as after the last row, so the caller must commit nothing before the end.
    """
    source = Path(data) if isinstance(data, str | PathLike) else data
    snapshot = Snapshot(source.name if isinstance(source, Path) else "rows")

    problems = Problems(str(source) if isinstance(source, Path) else f"The {kind} rows")

    def new_reader() -> _Reader:
        return _Reader(kind, account, snapshot, problems, marketplace, columns or {})

    @cache
    def open_file(path: Path) -> tuple[_Reader, Table, AsOfResolver]:
        reader = new_reader()
        table = read_table(path, reader.layout, problems, json=kind == "listing")
        saved = table.file.modified_at
        return reader, table, AsOfResolver(snapshot, table.calendar(zone), now=now, given=as_of, saved=saved)

    def by_column() -> Iterator[Prices]:
        if kind == "price" and isinstance(source, Path):
            reader, table, resolver = open_file(source)
            if found := reader.plain_prices(table, resolver):
                yield found

    def changes() -> Iterator[Change]:
        if not isinstance(source, Path):
            reader = new_reader()
            resolver = AsOfResolver(snapshot, Calendar(zone), now=now, given=as_of)
            yield from reader.changes(read_records(enumerate(source, 1), reader.layout, problems), resolver)
            return
        reader, table, resolver = open_file(source)
        with table.file.unchanged():
            yield from reader.changes(table, resolver)
        snapshot.notes += table.notes
        if kind == "price" and table.columns and "price" not in table.columns:
            snapshot.notes.append("The file has no price column, so the regular prices stay as they are.")

    snapshot.by_column, snapshot.changes = by_column(), changes()
    return snapshot


class _Reader:
    """Parses rows whose cells are in the layout's order: sku, marketplace, as_of, and then the values."""

    def __init__(
        self,
        kind: Kind,
        account: Account,
        snapshot: Snapshot,
        problems: Problems,
        marketplace: str | None,
        columns: Mapping[str, str],
    ) -> None:
        self._kind, self._account, self._snapshot, self._problems = kind, account, snapshot, problems
        self._former = snapshot.former_marketplaces.difference(account.marketplaces)
        self._skipped = Skipped()
        self._named: set[str | None] = set()
        self._any_rows = self._all_plain = False
        try:
            self._default = None if marketplace is None else self._parse_marketplace(parse_text(marketplace))
        except ValueError as error:
            raise BadInput(f"the marketplace {error}") from None
        self._read_marketplace = cached_parser(self._marketplace)
        layout = _LAYOUTS[kind]
        if self._default or len(account.marketplaces) == 1:
            layout = replace(layout, required=[each for each in layout.required if each != "marketplace"])
        self.layout: Layout = replace(layout, skips=self._is_former_marketplace).with_columns(columns)

    def plain_prices(self, table: Table, resolver: AsOfResolver) -> Prices | None:
        """All of the file's prices, or None if a row is at fault, skipped or there twice.

        `changes` then reads the rows, so that it alone words the faults and the notes.
        """
        if not (columns := table.plain_columns()):
            return None
        # Imported here, because Arrow is slow to import.
        from sellerflow.feeds.inputs.price_columns import parse_columns

        def read_marketplace(cell: str) -> str:
            code = self._read_marketplace(cell)
            if code is None or code in self._former:
                raise ValueError("the row is skipped")
            return code

        if found := parse_columns(columns, read_marketplace, resolver):
            self._all_plain = self._any_rows = True
        return found

    def changes(self, rows: Iterable[Row], resolver: AsOfResolver) -> Iterator[Change]:
        changes = iter(()) if self._all_plain else self._parse_rows(rows, resolver)
        yield from merchant_stock(changes, self._problems) if self._kind == "inventory" else changes
        self._problems.raise_any()
        self._skipped.report(self._snapshot)
        resolver.report(self._kind, any_rows=self._any_rows)
        if self._default and (others := sorted(filter(None, self._named - {self._default} - self._former))):
            self._snapshot.notes.append(
                f"Rows that name {', '.join(others)} keep their own marketplace. "
                f"{self._default} applies only to rows that name none."
            )

    def _parse_rows(self, rows: Iterable[Row], resolver: AsOfResolver) -> Iterator[Change]:
        read_sku, read_marketplace = cached_parser(parse_sku), self._read_marketplace
        read_as_of, read_values = cached_parser(resolver.resolve), self._values_reader(resolver.calendar)
        qualifiers = Qualifiers(self.layout, self._problems, self._skipped, self._known_marketplace)
        width, former = len(self.layout.columns), self._former
        price = self._kind == "price"
        seen: defaultdict[str, dict[str | None, int]] = defaultdict(dict)
        row = None
        for row in rows:
            for number, cells in (row,) if len(row[1]) == width else qualifiers.apply(row):
                try:
                    if (marketplace := read_marketplace(cells[1])) in former:
                        why = f"for {marketplace}, which is no longer one of the account's marketplaces"
                        yield from self._skip(why, (number, cells), read_as_of)
                        continue
                    sku, (as_of, earliest) = read_sku(cells[0]), read_as_of(cells[2])
                    values = read_values(marketplace, cells[3:])
                except (ValueError, TypeError, BadCells):
                    if self._kind == "inventory" and is_unstocked(cells) and self._may_skip(cells):
                        yield from self._skip('whose quantity is "not stocked"', (number, cells), read_as_of)
                    elif not self._report_faults((number, cells), read_values, resolver):
                        raise
                    continue
                change = _new(Change, (number, sku, marketplace, as_of, values, earliest))
                if not price:
                    yield change
                elif values:
                    # This check is inline because one more generator would slow the largest files.
                    fingerprint = (hash((as_of, *values.items())) << ROW_BITS) + number
                    if (first := seen[sku].setdefault(marketplace, fingerprint)) is fingerprint:
                        yield change
                    else:
                        check_repeated_price(change, first, fingerprint, self._problems)
        self._any_rows = row is not None

    def _may_skip(self, cells: Sequence[Any]) -> bool:
        return is_blank(cells[1]) or self._known_marketplace(cells[1]) is not None

    def _skip(self, why: str, row: Row, read_as_of: Callable[[object], AsOf]) -> Iterator[Change]:
        """Count a skipped row. For stock, yield an empty change, so that `zero_missing` does not zero the SKU."""
        number, cells = row
        sku = None
        when: AsOf = (LONG_AGO, None)
        with suppress(ValueError, TypeError):
            sku = parse_sku(cells[0])
            when = read_as_of(cells[2])
        self._skipped.add(why, sku)
        if sku and self._kind == "inventory":
            yield Change(number, sku, None, when[0], {}, when[1])

    def _parse_marketplace(self, cell: object) -> str | None:
        stock = self._kind == "inventory"
        return parse_marketplace(cell, self._account.marketplaces, optional=stock, former=self._former)

    def _marketplace(self, cell: object) -> str | None:
        if self._default and is_blank(cell):
            return self._default
        self._named.add(code := self._parse_marketplace(cell))
        return code

    def _known_marketplace(self, cell: object) -> str | None:
        try:
            return self._read_marketplace(cell)
        except (ValueError, TypeError):
            return None

    def _is_former_marketplace(self, cells: Sequence[Any]) -> bool:
        return self._known_marketplace(cells[1]) in self._former

    def _values_reader(self, calendar: Calendar) -> Callable[..., dict[str, Any]]:
        if self._kind == "inventory":
            return inventory.values_reader(self._account.region, calendar)
        return prices.values_reader(calendar) if self._kind == "price" else listings.read_values

    def _report_faults(self, row: Row, read_values: Callable[..., object], resolver: AsOfResolver) -> bool:
        """Parse a failed row again, cell by cell, to report each of its faults. Returns whether it found any."""
        number, cells = row
        problems, before = self._problems, len(self._problems)
        problems.parse(number, "sku", parse_sku, cells[0])
        marketplace = problems.parse(number, "marketplace", self._marketplace, cells[1])
        problems.parse(number, "as_of", resolver.resolve, cells[2])
        if marketplace or self._kind == "inventory":
            try:
                read_values(marketplace, cells[3:])
            except BadCells as error:
                for column, cause in error.faults:
                    problems.add(number, column, cause)
        return len(problems) > before

"""From a file or rows to changes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from sellerflow.errors import BadInput
from sellerflow.feeds.inputs import inventory, listings, prices
from sellerflow.feeds.inputs.fields import BadCells, cached_parser, parse_sku
from sellerflow.feeds.inputs.qualifiers import Qualifiers, is_unstocked
from sellerflow.feeds.inputs.repeats import ROW_BITS, check_repeated_price, merchant_stock
from sellerflow.feeds.inputs.skipped import Skipped
from sellerflow.feeds.inputs.times import AsOf, AsOfResolver
from sellerflow.feeds.model.change import LONG_AGO, Change, Kind, Snapshot
from sellerflow.files import (
    Calendar,
    Layout,
    Problems,
    Row,
    is_blank,
    parse_text,
    read_json,
    read_records,
    read_table,
)
from sellerflow.files.choices import parse_marketplace
from sellerflow.settings import Account

_LAYOUTS = {"inventory": inventory.LAYOUT, "price": prices.LAYOUT, "listing": listings.LAYOUT}
# A named tuple's own constructor is a Python function, and takes twice as long.
_new = tuple.__new__


@dataclass(frozen=True)
class Options:
    marketplace: str | None = None
    """For rows that name none."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The input's own names for our columns."""
    snapshot: Snapshot = field(default_factory=lambda: Snapshot(""))
    """Gives what the warehouse remembers, and takes what the reader finds."""


def read_file(
    kind: Kind,
    path: Path,
    account: Account,
    *,
    now: datetime,
    zone: ZoneInfo,
    as_of: datetime | str | None = None,
    options: Options | None = None,
) -> Iterator[Change]:
    """A file's changes. It is opened when the first is asked for.

    A bad file raises `InputError`, at the latest after its last row, so keep nothing until the end.
    """
    reader = _Reader(kind, account, options or Options(), Problems(str(path)))
    table = (read_json if kind == "listing" else read_table)(path, reader.layout, reader.problems)
    calendar = table.calendar(zone)
    resolver = AsOfResolver(reader.snapshot, calendar, now=now, given=as_of, saved=table.file.modified_at)
    with table.file.unchanged():
        yield from reader.changes(table, calendar, resolver)
        reader.finish(resolver)
    reader.snapshot.notes += table.notes
    if kind == "price" and table.columns and "price" not in table.columns:
        reader.snapshot.notes.append("The file has no price column, so the regular prices stay as they are.")


def read_rows(
    kind: Kind,
    rows: Iterable[Mapping[str, object]],
    account: Account,
    *,
    now: datetime,
    zone: ZoneInfo,
    as_of: datetime | str | None = None,
    options: Options | None = None,
) -> Iterator[Change]:
    """The changes in a query's or a caller's rows, numbered from one. It raises as `read_file` does."""
    reader = _Reader(kind, account, options or Options(), Problems(f"The {kind} rows"))
    calendar = Calendar(zone)
    resolver = AsOfResolver(reader.snapshot, calendar, now=now, given=as_of)
    yield from reader.changes(
        read_records(enumerate(rows, 1), reader.layout, reader.problems), calendar, resolver
    )
    reader.finish(resolver)


class _Reader:
    def __init__(self, kind: Kind, account: Account, options: Options, problems: Problems) -> None:
        self._kind, self._account = kind, account
        self.snapshot, self.problems = options.snapshot, problems
        self._former = self.snapshot.former_marketplaces.difference(account.marketplaces)
        self._skipped = Skipped()
        self._named: set[str | None] = set()
        self._any_rows = False
        self._default = None
        if options.marketplace is not None:
            try:
                self._default = self._parse_marketplace(parse_text(options.marketplace))
            except ValueError as error:
                raise BadInput(f"the marketplace {error}") from None
        self._read_marketplace = cached_parser(self._marketplace)
        layout = _LAYOUTS[kind]
        if self._default or len(account.marketplaces) == 1:
            layout = replace(layout, required=[each for each in layout.required if each != "marketplace"])
        self.layout: Layout = replace(layout, skips=self._is_former_marketplace).mapped(options.columns)

    def changes(self, rows: Iterable[Row], calendar: Calendar, resolver: AsOfResolver) -> Iterator[Change]:
        changes = self._parse_rows(iter(rows), self._values_reader(calendar), resolver)
        return merchant_stock(changes, self.problems) if self._kind == "inventory" else changes

    def finish(self, resolver: AsOfResolver) -> None:
        self.problems.raise_any()
        self._skipped.report(self.snapshot)
        resolver.report(self._kind, any_rows=self._any_rows)
        if self._default and (others := sorted(filter(None, self._named - {self._default} - self._former))):
            self.snapshot.notes.append(
                f"Rows that name {', '.join(others)} keep their own marketplace. "
                f"{self._default} applies only to rows that name none."
            )

    def _parse_rows(
        self, rows: Iterator[Row], read_values: Callable[..., dict[str, Any]], resolver: AsOfResolver
    ) -> Iterator[Change]:
        read_sku, read_marketplace, read_as_of = (
            cached_parser(parse_sku),
            self._read_marketplace,
            cached_parser(resolver.resolve),
        )
        qualifiers = Qualifiers(self.layout, self.problems, self._skipped, self._known_marketplace)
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
                    # Checked here, because one more generator would slow the largest files.
                    fingerprint = (hash((as_of, *values.items())) << ROW_BITS) + number
                    if (first := seen[sku].setdefault(marketplace, fingerprint)) is fingerprint:
                        yield change
                    else:
                        check_repeated_price(change, first, fingerprint, self.problems)
        self._any_rows = row is not None

    def _may_skip(self, cells: Sequence[Any]) -> bool:
        return is_blank(cells[1]) or self._known_marketplace(cells[1]) is not None

    def _skip(self, why: str, row: Row, read_as_of: Callable[[object], AsOf]) -> Iterator[Change]:
        """Count the row. Stock changes nothing, but a SKU that is named is not missing, and so is not zeroed."""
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
        """Read a row that failed again, cell by cell, to note each of its faults. Says whether it found any."""
        number, cells = row
        problems, before = self.problems, len(self.problems)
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

"""Read a seller's file, or a query's rows, into costs. One bad row refuses them all."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sellerflow.core.text import counted, name_some
from sellerflow.errors import BadInput
from sellerflow.files.cells import cached_parser, is_blank, is_clear_word, parse_sku, quote_cell
from sellerflow.files.choices import MARKETPLACE_NAMES, parse_marketplace
from sellerflow.files.dates import Calendar
from sellerflow.files.layout import CURRENCY, Layout, Qualifier, Row
from sellerflow.files.numbers import (
    AmbiguousNumber,
    is_currency_sign,
    parse_currency,
    parse_decimal,
    split_currency,
)
from sellerflow.files.problems import Problems
from sellerflow.files.records import read_records
from sellerflow.files.tables import read_table
from sellerflow.files.templates import SKU_FALLBACKS, SKU_NAMES

Input = Path | Iterable[Mapping[str, object]]

_LAYOUT = Layout(
    {
        "sku": SKU_NAMES,
        "unit_cost": ("cost_per_unit", "cost per item"),
        "currency": ("currency_code",),
        "valid_from": ("valid_since", "effective_from", "effective_date", "start_date", "from_date"),
        "marketplace": MARKETPLACE_NAMES,
    },
    required=("sku", "unit_cost", "currency"),
    dates=("valid_from",),
    unrelated=("count", "county", "unit_count"),
    fallbacks={
        "sku": SKU_FALLBACKS,
        "unit_cost": ("cost", "cost_price", "cost_of_goods", "cogs"),
        "currency": ("Währung", "devise", "valuta", "moneda", "divisa"),
        "valid_from": ("gültig ab",),
    },
    money=("unit_cost",),
)
_PLACES = Decimal("0.000001")
_DECIMAL_MARK = re.compile(r"([.,])\d+\D*$")


class Cost(NamedTuple):
    sku: str
    marketplace: str
    """Empty for every marketplace."""
    valid_from: date | None
    unit_cost: Decimal | None
    """None removes a stored cost."""
    currency: str | None


@dataclass
class Costs:
    origin: str
    rows: list[Cost] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)


def read_costs(
    data: Input,
    marketplaces: Sequence[str],
    *,
    marketplace: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Costs:
    """A row may name one of `marketplaces`. `marketplace` is for the rows that name none. This blocks."""
    layout = _LAYOUT.with_columns(columns or {})
    problems = Problems(str(data) if isinstance(data, Path) else "The cost rows")
    try:
        default = parse_marketplace(marketplace, marketplaces, optional=True) or ""
    except ValueError as error:
        raise BadInput(f"the marketplace {error}") from None
    reader = _Reader(problems, marketplaces, default)
    if not isinstance(data, Path):
        return reader.read("a query", read_records(enumerate(data, 1), layout, problems), Calendar(UTC))
    table = read_table(data, layout, problems)
    with table.file.unchanged():
        costs = reader.read(data.name, table, table.calendar(UTC))
    costs.notes += table.notes
    return costs


class _Reader:
    def __init__(self, problems: Problems, marketplaces: Sequence[str], default: str) -> None:
        self._problems, self._marketplaces, self._default = problems, marketplaces, default
        self._blank: list[str] = []
        self._decimal_marks: dict[str, set[str]] = {}

    def read(self, origin: str, rows: Iterable[Row], calendar: Calendar) -> Costs:
        seen: dict[tuple[object, ...], tuple[int, Cost]] = {}
        for number, cost in self._parse_rows(rows, calendar):
            first, same = seen.setdefault(cost[:3], (number, cost))
            if same != cost:
                cause = f"{quote_cell(cost.sku)} has another cost in row {first}"
                self._problems.add(number, "sku", f"{cause}; keep one row, or give each its own valid_from")
        self._problems.raise_any()
        costs = Costs(origin, [cost for _, cost in seen.values()])
        if blank := self._blank:
            costs.notes.append(f"Skipped {counted(len(blank), 'row')} with no cost: {name_some(blank, 10)}.")
        if free := [quote_cell(cost.sku) for cost in costs.rows if cost.unit_cost == 0]:
            costs.notes.append(
                f"A cost of zero counts as free goods: {name_some(free, 10)}. Leave an unknown cost empty."
            )
        return costs

    def _parse_rows(self, rows: Iterable[Row], calendar: Calendar) -> Iterator[tuple[int, Cost]]:
        problems = self._problems
        read_day, read_currency = cached_parser(calendar.day), cached_parser(parse_currency)
        read_marketplace = partial(parse_marketplace, codes=self._marketplaces, optional=True)
        ambiguous: list[tuple[int, Cost, AmbiguousNumber]] = []
        for number, (sku, amount, currency, day, store, *qualifiers) in rows:
            before = len(problems)
            if any(isinstance(cell, dict | list) for cell in (currency, day)):
                problems.add(number, None, "a list or an object stands where one value is expected")
                continue
            sku = problems.parse(number, "sku", parse_sku, sku) or ""
            if is_blank(amount):
                self._blank.append(quote_cell(sku))
                continue
            store = problems.parse(number, "marketplace", read_marketplace, store) or self._default
            day = None if is_blank(day) else problems.parse(number, "valid_from", read_day, day)
            cost = Cost(sku, store, day, None, None)
            if not is_clear_word(amount) and (
                currency := problems.parse(number, "currency", read_currency, currency)
            ):
                try:
                    cost = Cost(sku, store, day, self._parse_amount(amount, currency, *qualifiers), currency)
                except AmbiguousNumber as doubt:
                    ambiguous.append((number, cost._replace(currency=currency), doubt))
                    continue
                except ValueError as error:
                    # The currency of a cost is that of its row.
                    problems.add(number, "unit_cost", str(error).replace("the marketplace's", "the row's"))
            if len(problems) == before:
                yield number, cost
        # Costs often have three decimal places, so the other rows may settle what 1.234 means, as they do for dates.
        for number, cost, each in ambiguous:
            if self._decimal_marks.get(str(cost.currency)) == {each.mark} and each.decimal > 0:
                yield number, cost._replace(unit_cost=each.decimal)
            else:
                fix = "write it with no thousands separator, or add a zero as its fourth decimal place"
                problems.add(number, "unit_cost", f"{each.doubt}; {fix}")

    def _parse_amount(self, cell: object, currency: str, qualifiers: Sequence[Qualifier] = ()) -> Decimal:
        for meaning, name, _ in qualifiers:
            split = split_currency(name) if meaning == CURRENCY else None
            if split and not is_currency_sign(split[1], currency):
                raise ValueError(f"its header {quote_cell(name)} names another currency than {currency}")
        amount = parse_decimal(cell, currency)
        if amount < 0:
            raise ValueError(f"{quote_cell(cell)} is negative")
        if isinstance(cell, str) and amount % 1 and (mark := _DECIMAL_MARK.search(cell)):
            self._decimal_marks.setdefault(currency, set()).add(mark[1])
        # A formula's result has more places than a saved CSV shows, and the two must be the same cost.
        return amount if amount == amount.quantize(_PLACES) else amount.quantize(_PLACES)

"""A profit and loss statement: the rows of `analytics.profit_by_sku_daily`, added up and converted."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, Literal

from sellerflow.core.days import DAY, Window, last_days
from sellerflow.errors import BadInput
from sellerflow.profit.settings import store_profit_settings
from sellerflow.profit.statement_notes import (
    Gap,
    Note,
    UncostedSku,
    read_gaps,
    read_notes,
    read_uncosted_skus,
)
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

Grouping = Literal["sku", "marketplace", "month", "week"]
AMOUNTS = (
    "sales",
    "promotions",
    "refunds",
    "fees",
    "storage",
    "reimbursements",
    "other",
    "advertising",
    "cost_of_goods",
)
"""The signed amounts that add up to profit."""
USUAL_DAYS = 30
MAX_DAYS = 3660
_SQL = statements(__file__)


@dataclass(frozen=True, kw_only=True)
class Line:
    """The amounts are signed and not rounded."""

    key: str | None
    """A SKU, a marketplace, or the first day of a week or month. None for money that names none, and for a total."""
    currency: str
    units: int
    units_refunded: int
    sales: Decimal
    promotions: Decimal
    refunds: Decimal
    fees: Decimal
    storage: Decimal
    reimbursements: Decimal
    other: Decimal
    advertising: Decimal
    cost_of_goods: Decimal | None
    """The known costs. None if goods were sold, and the cost of none of them is known."""
    tax: Decimal
    lacks_cost: bool
    """Some goods have no known cost, so the profit is too high or unknown."""
    complete: bool
    """False while a day that bears on this line is missing or not final."""

    @property
    def before_cost_of_goods(self) -> Decimal:
        income = self.sales + self.promotions + self.refunds + self.reimbursements
        return income + self.fees + self.storage + self.other + self.advertising

    @property
    def profit(self) -> Decimal | None:
        return None if self.cost_of_goods is None else self.before_cost_of_goods + self.cost_of_goods

    @property
    def margin(self) -> Decimal | None:
        return self.share_of_sales(self.profit)

    @property
    def tacos(self) -> Decimal | None:
        return self.share_of_sales(-self.advertising)

    @property
    def break_even_acos(self) -> Decimal | None:
        """The share of a sale that ads could take before it made a loss."""
        return None if self.profit is None else self.share_of_sales(self.profit - self.advertising)

    def share_of_sales(self, amount: Decimal | None) -> Decimal | None:
        return amount / self.sales if amount is not None and self.sales > 0 else None


@dataclass(frozen=True)
class Part:
    """The lines in one currency."""

    total: Line
    lines: tuple[Line, ...]
    """Weeks and months in their order. Others by profit, largest first, then unknown ones, then the line of no key."""

    @property
    def currency(self) -> str:
        return self.total.currency


@dataclass(frozen=True)
class Statement:
    by: Grouping
    window: Window
    parts: tuple[Part, ...]
    """The reporting currency comes first. Money that cannot be converted stays in a part of its own currency."""
    uncosted: tuple[UncostedSku, ...]
    notes: tuple[Note, ...]
    """What is missing or not final."""
    lacks_days: bool
    """The sales or the ad spend of some day are not loaded."""


def usual_window(runtime: Runtime) -> Window:
    """The 30 days that end yesterday."""
    today = runtime.settings.local_day(runtime.clock.now())
    return last_days(USUAL_DAYS, today - DAY)


async def choose_window(runtime: Runtime, by: Grouping, start: date | None, end: date | None) -> Window:
    """Fill in the dates that a user left out. Days that have not begun anywhere are cut off."""
    if start and end and start > end:
        raise BadInput(f"the start date {start} is after the end date {end}")
    yesterday, latest = usual_window(runtime).end, runtime.clock.now().date() + DAY
    if start and start > latest:
        raise BadInput(f"the start date {start} is in the future")
    if (oldest := start or end) and (yesterday - oldest).days > MAX_DAYS:
        raise BadInput(f"{oldest} is over ten years ago, which is as far as a statement reaches")
    end = min(end, latest) if end else max(yesterday, start or yesterday)
    if start or by != "month":
        return Window(start, end) if start else last_days(USUAL_DAYS, end)
    twelve_months = date(end.year - (end.month < 12), end.month % 12 + 1, 1)
    first_stored = (await runtime.warehouse.fetch_one(_SQL["first_day"])).day or end
    return Window(max(twelve_months, min(first_stored, end)), end)


async def has_sales(runtime: Runtime, window: Window) -> bool:
    """Far cheaper than a statement, which adds up the ad spend even if nothing was sold."""
    return bool(await runtime.warehouse.execute(_SQL["has_sales"], start=window.start, end=window.end))


async def read_statement(runtime: Runtime, by: Grouping, window: Window) -> Statement:
    await store_profit_settings(runtime)
    gaps = await read_gaps(runtime, window)
    parts = await read_parts(runtime, by, window, gaps)
    lacks_cost = any(part.total.lacks_cost for part in parts)
    uncosted = await read_uncosted_skus(runtime, window) if lacks_cost else ()
    notes = await read_notes(runtime, window, [part.currency for part in parts], uncosted, gaps)
    return Statement(by, window, parts, uncosted, notes, any(gap.is_missing for gap in gaps))


async def read_parts(runtime: Runtime, by: Grouping, window: Window, gaps: Sequence[Gap]) -> tuple[Part, ...]:
    """It uses the profit settings that are stored, so call `read_statement` first."""
    rows = await runtime.warehouse.fetch(_SQL["lines"], by=by, start=window.start, end=window.end)
    # Spend that is not split by SKU is still in every other kind of line.
    open_keys = {_key_of(gap, by) for gap in gaps if gap.is_missing or gap.is_not_final}

    def make_line(row: Any) -> Line:
        figures = row._asdict()
        if figures.pop("is_total"):
            return Line(**figures, complete=not open_keys)
        if by == "sku" or row.key is None:
            return Line(**figures, complete=not gaps)
        return Line(**figures, complete=row.key not in open_keys)

    parts = []
    for total in (row for row in rows if row.is_total):
        lines = [make_line(row) for row in rows if not row.is_total and row.currency == total.currency]
        lines.sort(key=lambda line: line.key or "")
        if by in ("sku", "marketplace"):
            lines.sort(key=_rank)
        parts.append(Part(make_line(total), tuple(lines)))
    reporting = runtime.settings.reporting_currency
    return tuple(
        sorted(parts, key=lambda part: (part.currency != reporting, -part.total.units, part.currency))
    )


def _key_of(gap: Gap, by: Grouping) -> str:
    if by == "month":
        return str(gap.date.replace(day=1))
    return str(gap.date - DAY * gap.date.weekday()) if by == "week" else gap.marketplace


def _rank(line: Line) -> tuple[bool, bool, Decimal]:
    return line.key is None, line.profit is None, -(line.sales if line.profit is None else line.profit)

"""Read the contents of the business page."""

from collections.abc import Set
from dataclasses import dataclass
from datetime import date

from sellerflow.core.days import DAY, Window, last_days
from sellerflow.profit.statement import Grouping, Line, Part, read_parts, read_statement, usual_window
from sellerflow.profit.statement_notes import Note, missing_days, read_gaps
from sellerflow.report.business.bars import Card
from sellerflow.report.business.charts import has_amazon_money, waterfall, weekly
from sellerflow.report.business.figures import period
from sellerflow.report.business.headline import Tile, headline, tiles
from sellerflow.report.business.payouts import payouts_card
from sellerflow.report.business.rankings import best_and_worst, stores, uncosted
from sellerflow.report.business.stock import stock_card
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_WEEKS = 13
_SHIFT = DAY * 28
"""Periods are compared with the same weekdays, four weeks earlier."""
_MIN_COMPARED_DAYS = 14


@dataclass(frozen=True)
class Result:
    """All that the page shows of the money in one currency."""

    total: Line
    headline: str
    tiles: tuple[Tile, ...]
    waterfall: Card
    weeks: Card
    skus: tuple[Card, ...]
    stores: Card


@dataclass(frozen=True)
class Business:
    period: str = ""
    results: tuple[Result, ...] = ()
    """Empty if there is no money to show."""
    notes: tuple[Note, ...] = ()
    cards: tuple[Card, ...] = ()
    """What belongs to no one currency."""
    reporting_currency: str | None = None
    comparison: str = ""
    """Which days the changes compare, or why there are none."""

    @property
    def main(self) -> Result | None:
        """The first result, if it is the only one or in the reporting currency."""
        first = next(iter(self.results), None)
        leads = first and (len(self.results) == 1 or first.total.currency == self.reporting_currency)
        return first if leads else None

    @property
    def headline(self) -> str:
        if self.main:
            return self.main.headline
        return f"Your results in {len(self.results)} currencies" if self.results else "No profit to show yet"


def build_result(
    skus: Part,
    by_store: Part,
    compared: tuple[Part, Part] | None,
    weeks: Part,
    last_day: date,
    missing: frozenset[date],
) -> Result:
    total = skus.total
    return Result(
        total,
        headline(total),
        tiles(total, (compared[0].total, compared[1].total) if compared else None),
        waterfall(total),
        weekly(weeks.lines, last_day, missing),
        best_and_worst(skus),
        stores(by_store, compared),
    )


async def read_business(runtime: Runtime) -> Business:
    window = usual_window(runtime)
    title = f"The last {len(window)} days, {period(window)}"
    weeks = last_days(7 * (_WEEKS - 1) + window.end.isoweekday(), window.end)
    statement = await read_statement(runtime, "sku", window)
    cards = await _read_stock_and_payouts(runtime, window, weeks)
    if not any(has_amazon_money(part.total) for part in statement.parts):
        return Business(title, (), (_why_no_money(runtime),), cards)
    gaps = await read_gaps(runtime, weeks)
    missing = missing_days(gaps, runtime.settings)

    async def by_currency(by: Grouping, days: Window) -> dict[str, Part]:
        parts = await read_parts(runtime, by, days, [gap for gap in gaps if gap.date in days])
        return {part.currency: part for part in parts}

    compared: dict[str, tuple[Part, Part]] = {}
    comparison = "No changes are shown, because some days of the last two months are not loaded."
    if periods := periods_to_compare(window, missing, {gap.date for gap in gaps if gap.is_not_final}):
        now, before = [await by_currency("marketplace", days) for days in periods]
        compared = {currency: (now[currency], before[currency]) for currency in now.keys() & before.keys()}
        comparison = (
            f"▲▼ compare {' with '.join(map(period, periods))}, and leave out days that are not final."
        )
    by_store, by_week = await by_currency("marketplace", window), await by_currency("week", weeks)
    results = (
        build_result(
            part,
            by_store[part.currency],
            compared.get(part.currency),
            by_week[part.currency],
            window.end,
            missing,
        )
        for part in statement.parts
    )
    cards += (uncosted(statement.uncosted),) if statement.uncosted else ()
    return Business(
        title, tuple(results), statement.notes, cards, runtime.settings.reporting_currency, comparison
    )


def periods_to_compare(
    window: Window, missing: Set[date], not_final: Set[date]
) -> tuple[Window, Window] | None:
    """Amazon lists sales up to two days after ad spend, so the newest days would make a steady shop seem to fall."""
    end = max(set(window) - missing - not_final, default=window.start)
    recent = window & last_days(_SHIFT.days, end)
    earlier = last_days(len(recent), end - _SHIFT)
    return (
        (recent, earlier)
        if len(recent) >= _MIN_COMPARED_DAYS and missing.isdisjoint([*recent, *earlier])
        else None
    )


async def _read_stock_and_payouts(runtime: Runtime, window: Window, weeks: Window) -> tuple[Card, ...]:
    settings, fetch = runtime.settings, runtime.warehouse.fetch
    accounts, fresh_from = list(settings.accounts), runtime.clock.now() - settings.stock_cover.max_age
    stock = await fetch(_SQL["stock"], accounts=accounts, fresh_from=fresh_from, zone=settings.timezone)
    payouts = await fetch(_SQL["payouts"], accounts=accounts, start=weeks.start)
    return stock_card(stock, settings), payouts_card(payouts, window, settings)


def _why_no_money(runtime: Runtime) -> Note:
    accounts = runtime.settings.accounts
    if any(each.pulls_settlements for each in accounts.values()):
        return Note("No sales or fees are loaded for these days.", "Run `sellerflow nightly`.")
    name, account = next(iter(accounts.items()))
    fix = (
        f"Set `accounts.{name}.settlements` to true."
        if account.sp_api
        else f"Add the credentials `accounts.{name}.sp_api`."
    )
    return Note("Profit needs Amazon's settlements, which are not turned on.", fix)

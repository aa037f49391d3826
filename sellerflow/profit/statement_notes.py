"""What a statement lacks, and what in it may still change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from sellerflow.core.days import Window, describe_days
from sellerflow.core.marketplaces import TAX_ON_TOP
from sellerflow.core.money import format_money
from sellerflow.core.summary import Grid
from sellerflow.core.text import counted, name_some
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_ALL_TIME = Window(date.min, date.max)
_MAX_NAMES = 4
_UNCOSTED_ON_TERMINAL = 200


class Note(NamedTuple):
    text: str
    fix: str = ""


class Gap(NamedTuple):
    """A store's day that is not complete. The flags are those of `analytics.profit_by_sku_daily`."""

    account: str
    marketplace: str
    date: date
    settlements_missing: bool
    settlements_not_final: bool
    ads_missing: bool
    ads_not_final: bool
    ads_not_split: bool

    @property
    def is_missing(self) -> bool:
        return self.settlements_missing or self.ads_missing

    @property
    def is_not_final(self) -> bool:
        return self.settlements_not_final or self.ads_not_final


@dataclass(frozen=True)
class UncostedSku:
    sku: str | None
    units: int
    sales: Decimal
    currency: str
    cost_currency: str | None
    """Set if the SKU has a cost, which cannot be converted from this currency."""


async def read_gaps(runtime: Runtime, window: Window) -> list[Gap]:
    """This also finds the days that have no rows."""
    accounts = runtime.settings.accounts
    stores = [(name, code) for name, account in accounts.items() for code in account.marketplaces]
    rows = await runtime.warehouse.fetch(
        _SQL["gaps"],
        accounts=[name for name, _ in stores],
        marketplaces=[code for _, code in stores],
        advertisers=[name for name, account in accounts.items() if account.ads],
        start=window.start,
        end=window.end,
    )
    return [Gap(*row) for row in rows]


def missing_days(gaps: Sequence[Gap], settings: Settings) -> frozenset[date]:
    """The days on which the settlements or the ad spend of some store are pulled, and not loaded."""
    unpulled = _without_settlements(settings)
    return frozenset(
        gap.date
        for gap in gaps
        if gap.ads_missing or (gap.settlements_missing and gap.account not in unpulled)
    )


def _without_settlements(settings: Settings) -> list[str]:
    return [name for name, account in settings.accounts.items() if not account.pulls_settlements]


async def read_uncosted_skus(runtime: Runtime, window: Window | None = None) -> tuple[UncostedSku, ...]:
    """The largest sales come first. Sales in different currencies cannot be compared, so each is listed by itself."""
    window = _ALL_TIME if window is None else window
    rows = await runtime.warehouse.fetch(_SQL["uncosted"], start=window.start, end=window.end)
    units: Counter[str] = Counter()
    for row in rows:
        units[row.currency] += row.units
    rows.sort(key=lambda row: (-units[row.currency], row.currency, -row.sales, row.sku or ""))
    return tuple(UncostedSku(*row) for row in rows)


def uncosted_grid(skus: Sequence[UncostedSku]) -> Grid:
    columns = ("SKU", "Units", "Sales", "Currency", "Why")
    shown = len(columns) if any(each.cost_currency for each in skus) else -1
    rows = tuple(
        (
            each.sku or "(no SKU)",
            f"{each.units:,}",
            format_money(each.sales, each.currency),
            each.currency,
            f"No rate for its cost in {each.cost_currency}" if each.cost_currency else "No cost",
        )[:shown]
        for each in skus
    )
    return Grid("Sold without a cost, largest sales first", columns[:shown], rows, _UNCOSTED_ON_TERMINAL)


async def read_notes(
    runtime: Runtime,
    window: Window,
    currencies: Sequence[str],
    uncosted: Sequence[UncostedSku],
    gaps: Sequence[Gap],
) -> tuple[Note, ...]:
    settings, days = runtime.settings, {"start": window.start, "end": window.end}
    untaxed = await runtime.warehouse.fetch(_SQL["untaxed_stores"], **days)
    early_rates = await runtime.warehouse.fetch(_SQL["days_before_their_rate"], **days)
    return (
        *_source_notes(settings, gaps, runtime.clock.now().date()),
        *_cost_notes(settings, uncosted),
        *_currency_notes(settings, currencies),
        *_vat_notes(settings, untaxed),
        *_provisional_notes(settings, gaps, [row.date for row in early_rates]),
    )


def _describe(gaps: Sequence[Gap], settings: Settings) -> str:
    """Such as `2 days (2026-03-01 to 2026-03-02) in DE`. The stores are named only if some are not affected."""
    stores = {(gap.account, gap.marketplace) for gap in gaps}
    is_everywhere = len(stores) == sum(len(account.marketplaces) for account in settings.accounts.values())
    where = "" if is_everywhere else f" in {name_some(sorted({code for _, code in stores}), _MAX_NAMES)}"
    return describe_days(gap.date for gap in gaps) + where


def _source_notes(settings: Settings, gaps: Sequence[Gap], today: date) -> Iterator[Note]:
    accounts = settings.accounts
    if unpulled := _without_settlements(settings):
        yield Note(
            f"No sales or fees are pulled for {name_some(unpulled, _MAX_NAMES)}.",
            "They need `accounts.NAME.sp_api`, with `accounts.NAME.settlements` left on.",
        )
    if without_ads := [name for name, account in accounts.items() if not account.ads]:
        yield Note(
            f"No ad spend is pulled for {name_some(without_ads, _MAX_NAMES)}, so profit leaves it out.",
            "If you advertise, fill in `accounts.NAME.ads`.",
        )
    if days := [gap for gap in gaps if gap.settlements_missing and gap.account not in unpulled]:
        yield Note(
            f"Sales and fees are missing for {_describe(days, settings)}.",
            _pull_fix(days, today, "settlements", settings.settlements.history_days),
        )
    if days := [gap for gap in gaps if gap.ads_missing]:
        yield Note(
            f"Ad spend is missing for {_describe(days, settings)}, so profit is too high.",
            f"{_pull_fix(days, today, 'ads', settings.ads.history_days)} "
            "Days that Amazon has dropped need `sellerflow ads import`.",
        )
    if days := [gap for gap in gaps if gap.ads_not_split]:
        yield Note(
            f"Ad spend is not split by SKU for {_describe(days, settings)}, because the products report is "
            "missing. The totals include it, but a SKU's profit is too high.",
            _pull_fix(days, today, "ads", settings.ads.history_days)
            if "products" in settings.ads.reports
            else 'Add "products" to `ads.reports`, and run `sellerflow nightly`.',
        )


def _pull_fix(gaps: Sequence[Gap], today: date, source: str, history_days: int) -> str:
    """A backfill with dates is not advised, because it would also replace the stored days between the gaps."""
    # A store's day can begin on the UTC day before, and its today can be the UTC day after.
    needed = (today - min(gap.date for gap in gaps)).days + 2
    if needed > history_days:
        return f"Set `{source}.history_days` to {needed}, and run `sellerflow nightly`."
    return "Run `sellerflow nightly`."


def _cost_notes(settings: Settings, uncosted: Sequence[UncostedSku]) -> Iterator[Note]:
    def lacking(skus: Sequence[UncostedSku]) -> str:
        units = counted(sum(each.units for each in skus), "unit")
        return f"Profit leaves out the cost of {units} of {counted(len({each.sku for each in skus}), 'SKU')}"

    if skus := [each for each in uncosted if not each.cost_currency]:
        yield Note(f"{lacking(skus)}, for which no cost is known.", "Run `sellerflow costs import FILE`.")
    if skus := [each for each in uncosted if each.cost_currency]:
        currencies = name_some(sorted({str(each.cost_currency) for each in skus}), _MAX_NAMES)
        yield Note(f"{lacking(skus)}, for want of an exchange rate from {currencies}.", _rates_fix(settings))


def _currency_notes(settings: Settings, currencies: Sequence[str]) -> Iterator[Note]:
    if not (reporting := settings.reporting_currency):
        if len(currencies) > 1:
            yield Note("Each currency is shown by itself.", _rates_fix(settings))
    elif others := [each or "an unknown currency" for each in currencies if each != reporting]:
        yield Note(
            f"The figures in {reporting} leave out money in {name_some(others, _MAX_NAMES)} on days without an "
            "exchange rate. It is shown by itself.",
            _rates_fix(settings),
        )


def _rates_fix(settings: Settings) -> str:
    if settings.reporting_currency:
        return "Run `sellerflow nightly --source exchange_rates`. The ECB has no rate for some currencies, such as EGP."
    return "Set `reporting_currency`, and run `sellerflow nightly`."


def _vat_notes(settings: Settings, untaxed: Sequence[tuple[str, str]]) -> Iterator[Note]:
    accounts = settings.accounts
    codes = [
        code
        for name, code in untaxed
        if code and code not in TAX_ON_TOP and name in accounts
        if code not in accounts[name].profit.vat_rates
    ]
    if codes:
        yield Note(
            f"Amazon calculated no VAT on sales in {name_some(codes, _MAX_NAMES)}, "
            "so any VAT that you owe on them counts as profit.",
            "Give each rate in `accounts.NAME.profit.vat_rates`, or 0 if you owe none.",
        )


def _provisional_notes(
    settings: Settings, gaps: Sequence[Gap], early_rates: Sequence[date]
) -> Iterator[Note]:
    if days := [gap for gap in gaps if gap.is_not_final]:
        yield Note(f"Not final: Amazon may still change {_describe(days, settings)}.")
    if early_rates:
        yield Note(
            f"Not final: an earlier day's exchange rate is used for {describe_days(early_rates)}.",
            "The next `sellerflow nightly` after the ECB has published brings the right one.",
        )

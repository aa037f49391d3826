"""Read a user's own campaign history, from a file or a query's rows, and check all of it."""

import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from sellerflow.core.days import DAY, Window
from sellerflow.files.cells import is_blank, parse_identifier, parse_text, quote_cell
from sellerflow.files.choices import parse_choice, parse_marketplace
from sellerflow.files.dates import Calendar
from sellerflow.files.layout import CURRENCY, Layout, Qualifier, Row
from sellerflow.files.numbers import (
    CurrencyAmount,
    is_currency_sign,
    parse_decimal,
    parse_whole,
    split_currency,
)
from sellerflow.files.problems import Problems
from sellerflow.files.records import read_records
from sellerflow.files.tables import read_table
from sellerflow.settings import Settings
from sellerflow.sources.ads.profiles import Profile

LAYOUT = Layout(
    {
        "date": ("day", "report_date"),
        "campaign_id": (),
        "ad_product": ("ad_type", "campaign_type"),
        "account": (),
        "marketplace": ("marketplace_id", "country", "country_code"),
        "profile_id": (),
        "currency": ("currency_code", "campaignBudgetCurrencyCode"),
        "campaign_name": ("campaign",),
        "impressions": (),
        "clicks": (),
        "cost": ("spend", "total_cost"),
        "purchases": ("orders",),
        "sales": (),
        "units": ("units_sold",),
    },
    required=("date", "campaign_id", "cost"),
    dates=("date",),
    unrelated=("account_id", "portfolio_id", "count", "purchases7d", "purchases14d", "sales7d", "sales1d"),
    fallbacks={
        "currency": (
            "*currency*",
            "*währung*",
            "ccy",
            "devise",
            "valuta",
            "moneda",
            "divisa",
            "waluta",
            "通貨",
        ),
        # The advertising console's names. Its Sponsored Products reports count 7 days, and the others 14.
        "purchases": ("7 Day Total Orders", "14 Day Total Orders"),
        "sales": ("7 Day Total Sales", "14 Day Total Sales"),
        "units": ("7 Day Total Units", "14 Day Total Units"),
    },
    alternatives={"campaign_id": "campaign_name"},
    qualifiers={
        "breakdown": (
            *("ad_group", "ad_group_id", "ad_group_name", "ad_id", "placement", "targeting", "target_id"),
            *("keyword", "keyword_id", "match_type", "search_term", "customer_search_term"),
            *("asin", "sku", "advertised_asin", "advertised_sku", "hour", "start_time"),
        )
    },
    money=("cost", "sales"),
    displayed_currency=True,
)
NAME_PREFIX = "name:"
"""If the input gives no campaign id, this prefix and the campaign's name are stored as the id."""
VALUES = ("campaign_name", "impressions", "clicks", "cost", "purchases", "sales", "units")
EARLIEST = date(2000, 1, 1)

_PRODUCTS = {
    "SP": ("sponsoredproducts", "sponsoredproduct"),
    "SB": ("sponsoredbrands", "sponsoredbrand", "sponsoredbrandsvideo", "sbv", "hsa"),
    "SD": ("sponsoreddisplay",),
}
# A count has no fraction, so 12,500 can only mean 12500. But 12,000 could mean 12, so it does not match.
_THOUSANDS = re.compile(r"([1-9]\d{0,2})[.,](?!000)(\d{3})")

HistoryInput = Path | Iterable[Mapping[str, object]]
Entries = dict[tuple[date, str], tuple[Any, ...]]
"""By day and campaign id: the row's number, then its `VALUES`."""


@dataclass
class History:
    entries: defaultdict[tuple[Profile, str], Entries] = field(default_factory=lambda: defaultdict(dict))
    """By profile and ad product."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many rows were left out, by reason."""
    defaulted_columns: set[str] = field(default_factory=set)
    """The columns in which a default filled an empty cell."""
    names_used_as_ids: bool = False


def parse_product(cell: object) -> str:
    if is_blank(cell):
        raise ValueError("is missing. Give SP, SB or SD in that column, or for all rows with --product")
    return parse_choice(cell, _PRODUCTS)


@dataclass(frozen=True)
class ImportOptions:
    settings: Settings
    profiles: Sequence[Profile]
    defaults: Mapping[str, str]
    """By column, the value for its empty cells."""
    within: Window
    now: datetime


def read_history(data: HistoryInput, layout: Layout, options: ImportOptions) -> History:
    """Raises `InputError` with every fault that it finds."""
    problems = Problems(str(data) if isinstance(data, Path) else "the query's result")
    if not isinstance(data, Path):
        rows = read_records(enumerate(data, 1), layout, problems)
        return _read_rows(rows, Calendar(UTC), None, options, problems)
    table = read_table(data, layout, problems)
    with table.file.unchanged():
        no_ids = None if table.columns is None else "campaign_id" not in table.columns
        return _read_rows(table, table.calendar(UTC), no_ids, options, problems)


def _read_rows(
    rows: Iterable[Row], calendar: Calendar, no_ids: bool | None, options: ImportOptions, problems: Problems
) -> History:
    """`no_ids` says that the input has no campaign ids. If it is None, the first row decides."""
    history = History()
    breakdowns: dict[int, int] = {}
    owners: dict[str, tuple[Profile, str] | None] = {}

    def parse(column: str, parser: Callable[[object], Any]) -> Any:
        return problems.parse(number, column, parser, cells[column])

    for number, row in rows:
        cells = dict(zip(LAYOUT.columns, row, strict=False))
        qualifiers: list[Qualifier] = row[-1] if len(row) > len(cells) else []
        if no_ids is None:
            no_ids = cells["campaign_id"] is None and not is_blank(cells["campaign_name"])
        defaulted = {column: text for column, text in options.defaults.items() if is_blank(cells[column])}
        cells |= defaulted
        history.defaulted_columns.update(defaulted)
        before = len(problems)
        day = parse("date", partial(_parse_day, calendar=calendar))
        if day and day not in options.within:
            history.left_out["outside --start and --end"] += 1
            continue
        # A fault in these cells repeats on thousands of rows. Parsing each combination once reports it once.
        owner_cells = repr([cells[name] for name in ("ad_product", "account", "marketplace", "profile_id")])
        if owner_cells not in owners:
            profile = _find_profile(problems, number, cells, options)
            product = parse("ad_product", parse_product)
            owners[owner_cells] = (profile, product) if profile and product else None
        if not (owner := owners[owner_cells]):
            continue
        by_name = no_ids and is_blank(cells["campaign_id"])
        history.names_used_as_ids |= by_name
        campaign = (
            parse("campaign_name", _id_from_name) if by_name else parse("campaign_id", parse_identifier)
        )
        values = _parse_values(parse, cells, qualifiers, owner[0].currency)
        if parts := [each for each in qualifiers if each.meaning == "breakdown"]:
            breakdowns[number] = hash(repr(parts))
        if len(problems) > before:
            continue
        if day > (yesterday := owner[0].yesterday(options.now)) + DAY * 2:
            problems.add(number, "date", f"{day} is in the future")
        elif day > yesterday:
            history.left_out["dated on a day that has not ended"] += 1
        elif (first := history.entries[owner].setdefault((day, campaign), (number, *values)))[0] != number:
            if breakdowns.get(first[0]) != breakdowns.get(number):
                by = f" by {', '.join(quote_cell(each.name) for each in parts)}" if parts else ""
                cause = f"this row and row {first[0]} split one campaign's day{by}; use the campaign report"
                problems.add(number, None, f"{cause}, or add them up")
            elif first[2:] == values[1:]:
                history.left_out["repeating another row"] += 1
            else:
                cause = (
                    f"row {first[0]} has other figures for this campaign and day; keep one, or add them up"
                )
                problems.add(number, "campaign_id", cause)
    problems.raise_any()
    if not history.entries:
        reasons = "".join(f"; rows {why}: {count:,}" for why, count in history.left_out.items())
        problems.stop(None, f"it has no row to import{reasons}")
    return history


def _parse_day(cell: object, calendar: Calendar) -> date:
    moment = calendar.parse(cell)
    if moment.tzinfo and moment.time() != time():
        raise ValueError(
            f"{quote_cell(cell)} is a moment, whose day depends on the time zone; give the day alone"
        )
    if moment.date() < EARLIEST:
        raise ValueError(f"{quote_cell(cell)} is before {EARLIEST}")
    return moment.date()


def _id_from_name(cell: object) -> str:
    name = parse_text(str(cell) if isinstance(cell, int | float | Decimal | date) else cell)
    return NAME_PREFIX + unicodedata.normalize("NFC", name).replace("\xa0", " ")


def _parse_count(cell: object) -> int:
    grouped = _THOUSANDS.fullmatch(cell.strip()) if isinstance(cell, str) else None
    return parse_whole("".join(grouped.groups()) if grouped else cell)


def _parse_values(
    parse: Callable[..., Any], cells: Mapping[str, object], qualifiers: Sequence[Qualifier], currency: str
) -> tuple[Any, ...]:
    def check_currency(cell: object) -> None:
        # Each currency code or sign that the input gives, with words that say where it was found.
        given = [
            (split[1], f" in {quote_cell(each.name)}")
            for each in qualifiers
            if each.meaning == CURRENCY and (split := split_currency(each.name))
        ]
        if is_blank(cell):
            amounts = [cells[column] for column in LAYOUT.money]
            given += [
                (each.currency, " in the number format")
                for each in amounts
                if isinstance(each, CurrencyAmount)
            ]
        else:
            given.append((parse_text(cell), ""))
        for sign, where in given:
            if not is_currency_sign(sign, currency):
                raise ValueError(
                    f"{quote_cell(sign)}{where} is not {currency}, the profile's currency; "
                    "amounts are never converted, so check the marketplace"
                )

    def parse_figure(cell: object, column: str) -> Decimal | int | None:
        if column != "cost" and is_blank(cell):
            return None
        number = parse_decimal(cell, currency) if column in ("cost", "sales") else _parse_count(cell)
        if number < 0:
            raise ValueError(f"{quote_cell(cell)} is negative")
        return number

    parse("currency", check_currency)
    name = None if is_blank(cell := cells["campaign_name"]) else sys.intern(str(cell).strip())
    return (name, *(parse(column, partial(parse_figure, column=column)) for column in VALUES[1:]))


def _find_profile(
    problems: Problems, row: int, cells: Mapping[str, object], options: ImportOptions
) -> Profile | None:
    """The one known profile that matches the row's account, marketplace and profile id, where those are given."""
    accounts = {name: account for name, account in options.settings.accounts.items() if account.ads}
    codes = list(dict.fromkeys(code for account in accounts.values() for code in account.marketplaces))
    parsers: dict[str, Callable[[object], object]] = {
        "account": partial(parse_choice, choices=dict.fromkeys(accounts, ())),
        "marketplace": partial(parse_marketplace, codes=codes, optional=True),
        "profile_id": parse_identifier,
    }
    given = {
        column: problems.parse(row, column, parser, cells[column])
        for column, parser in parsers.items()
        if not is_blank(cells[column])
    }
    if None in given.values():
        return None
    found = [profile for profile in options.profiles if given.items() <= vars(profile).items()]
    where = " and ".join(f"{column} {value}" for column, value in given.items()) or "this row"
    if (
        not given.keys() - {"account"}
        and len({code for each in found for code in accounts[each.account].marketplaces}) > 1
    ):
        problems.add(
            row, "marketplace", "is missing. Give it in that column, or for all rows with --marketplace"
        )
    elif not found:
        fix = "`sellerflow doctor` shows the profiles, and `sellerflow nightly` picks up a new one"
        problems.add(row, None, f"no advertising profile is known for {where}; {fix}")
    elif len(found) > 1:
        names = ", ".join(f"{each.profile_id} ({each.account}, {each.advertiser_type})" for each in found)
        problems.add(
            row, None, f"{where} has several profiles: {names}; add a profile_id column, or --profile"
        )
    else:
        return found[0]
    return None

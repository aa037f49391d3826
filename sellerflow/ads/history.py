"""Read a user's own campaign history, from a file or a query's rows, and check all of it."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from sellerflow.ads.profiles import Profile
from sellerflow.days import DAY, Window
from sellerflow.feeds.inputs.fields import parse_choice, parse_marketplace
from sellerflow.files import (
    Calendar,
    Layout,
    Problems,
    calendar_of,
    is_blank,
    names_currency,
    parse_decimal,
    parse_identifier,
    parse_text,
    parse_whole,
    read_records,
    read_table,
    shown,
)
from sellerflow.settings import Settings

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
)
VALUES = ("campaign_name", "impressions", "clicks", "cost", "purchases", "sales", "units")
EARLIEST = date(2000, 1, 1)

_PRODUCTS = {
    "SP": ("sponsoredproducts", "sponsoredproduct"),
    "SB": ("sponsoredbrands", "sponsoredbrand", "sponsoredbrandsvideo", "sbv", "hsa"),
    "SD": ("sponsoreddisplay",),
}
# A count has no fraction, so 12,500 reads one way. 12,000 could still be twelve.
_THOUSANDS = re.compile(r"([1-9]\d{0,2})[.,](?!000)(\d{3})")

Data = Path | Iterable[Mapping[str, object]]
Entries = dict[tuple[date, str], tuple[Any, ...]]
"""By day and campaign id: the row's number, then its `VALUES`."""


@dataclass
class History:
    entries: defaultdict[tuple[Profile, str], Entries] = field(default_factory=lambda: defaultdict(dict))
    """By profile and ad product."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Numbers of rows, by the reason."""
    filled: set[str] = field(default_factory=set)
    """The columns in which a default stood in for a cell."""


def parse_product(cell: object) -> str:
    if is_blank(cell):
        raise ValueError("is missing. Give SP, SB or SD in that column, or for all rows with --product")
    return parse_choice(cell, _PRODUCTS)


def read_history(
    data: Data,
    settings: Settings,
    profiles: Sequence[Profile],
    defaults: Mapping[str, str],
    within: Window,
    now: datetime,
) -> History:
    """`defaults` stand in for empty cells, by column. Raises `InputError` with every fault that it met."""
    if isinstance(data, Path):
        problems = Problems(str(data))
        rows, calendar = read_table(data, LAYOUT, problems), calendar_of(data, LAYOUT, UTC)
    else:
        problems = Problems("the query's result")
        rows, calendar = read_records(enumerate(data, 1), LAYOUT, problems), Calendar(UTC)
    history = History()
    places: dict[str, tuple[Profile, str] | None] = {}
    for number, row in rows:
        cells = dict(zip(LAYOUT.columns, row, strict=True))
        standing_in = {column: value for column, value in defaults.items() if is_blank(cells[column])}
        cells |= standing_in
        history.filled.update(standing_in)
        before = len(problems)
        parse = partial(_parse, problems, number, cells)
        day = parse("date", partial(_day, calendar=calendar))
        if day and day not in within:
            history.left_out["outside --start and --end"] += 1
            continue
        # A fault in these repeats on thousands of rows, and is told once.
        spelling = repr([cells[column] for column in ("ad_product", "account", "marketplace", "profile_id")])
        if spelling not in places:
            profile, product = (
                _profile(problems, number, cells, settings, profiles),
                parse("ad_product", parse_product),
            )
            places[spelling] = (profile, product) if profile and product else None
        if not (place := places[spelling]):
            continue
        campaign, values = parse("campaign_id", parse_identifier), _values(parse, cells, place[0].currency)
        if len(problems) > before:
            continue
        if day > (yesterday := place[0].yesterday(now)) + DAY * 2:
            problems.add(number, "date", f"{day} is in the future")
        elif day > yesterday:
            history.left_out["dated on a day that has not ended"] += 1
        elif (first := history.entries[place].setdefault((day, campaign), (number, *values)))[0] != number:
            if first[2:] == values[1:]:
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


def _parse(
    problems: Problems, row: int, cells: Mapping[str, object], column: str, parser: Callable[[object], Any]
) -> Any:
    return problems.parse(row, column, parser, cells[column])


def _day(cell: object, calendar: Calendar) -> date:
    moment = calendar.written(cell)
    if moment.tzinfo and moment.time() != time():
        raise ValueError(f"{shown(cell)} is a moment, whose day depends on the time zone; give the day alone")
    if moment.date() < EARLIEST:
        raise ValueError(f"{shown(cell)} is before {EARLIEST}")
    return moment.date()


def _count(cell: object) -> int:
    grouped = _THOUSANDS.fullmatch(cell.strip()) if isinstance(cell, str) else None
    return parse_whole("".join(grouped.groups()) if grouped else cell)


def _values(parse: Callable[..., Any], cells: Mapping[str, object], currency: str) -> tuple[Any, ...]:
    def check_currency(cell: object) -> None:
        if not (is_blank(cell) or names_currency(parse_text(cell), currency)):
            raise ValueError(f"{shown(cell)} is not {currency}, the profile's currency")

    def figure(cell: object, column: str) -> Decimal | int | None:
        if column != "cost" and is_blank(cell):
            return None
        number = parse_decimal(cell, currency) if column in ("cost", "sales") else _count(cell)
        if number < 0:
            raise ValueError(f"{shown(cell)} is negative")
        return number

    parse("currency", check_currency)
    name = None if is_blank(cell := cells["campaign_name"]) else sys.intern(str(cell).strip())
    return (name, *(parse(column, partial(figure, column=column)) for column in VALUES[1:]))


def _profile(
    problems: Problems, row: int, cells: Mapping[str, object], settings: Settings, profiles: Sequence[Profile]
) -> Profile | None:
    """The one discovered profile that fits all that the row says of its place."""
    accounts = {name: account for name, account in settings.accounts.items() if account.ads}
    codes = list(dict.fromkeys(code for account in accounts.values() for code in account.marketplaces))
    parsers: dict[str, Callable[[object], object]] = {
        "account": partial(parse_choice, choices=dict.fromkeys(accounts, ())),
        "marketplace": partial(parse_marketplace, codes=codes, optional=True),
        "profile_id": parse_identifier,
    }
    said = {
        column: _parse(problems, row, cells, column, parser)
        for column, parser in parsers.items()
        if not is_blank(cells[column])
    }
    if None in said.values():
        return None
    found = [each for each in profiles if all(getattr(each, key) == value for key, value in said.items())]
    where = " and ".join(f"{column} {value}" for column, value in said.items()) or "this row"
    if (
        not said.keys() - {"account"}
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

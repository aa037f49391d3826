"""Dates and times as people and spreadsheets write them. An ambiguous one is refused."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal

from dateutil import parser

from sellerflow.files.cells import parse_text, quote_cell

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?|\d{8}")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?) ?([-/. ]) ?(\d\d?) ?[-/., ] ?(\d{4}|\d\d)(?![\d:])")
_SERIAL = re.compile(r"[3-7]\d{4}([.,]\d+)?")
_SERIAL_ZERO = datetime.combine(date(1899, 12, 30), time())
_TWO_DEFAULTS = [datetime.combine(day, time()) for day in (date(2000, 1, 1), date(2004, 3, 2))]
# The names that Seller Central's reports use.
_ZONE_HOURS = {
    **{"PST": -8, "PDT": -7, "JST": 9},
    **dict.fromkeys(("BST", "CET", "MET", "MEZ"), 1),
    **dict.fromkeys(("CEST", "MEST", "MESZ"), 2),
}
_FIX = "write it as year-month-day, such as 2027-01-31"


@dataclass(frozen=True)
class Calendar:
    """How one input's dates are read."""

    zone: tzinfo
    """The zone of a time that has no offset."""
    day_first: Callable[[], bool | None] = lambda: None
    """Called only for an ambiguous date such as 01/02/2027. If it returns None, that date is refused."""

    def parse(self, cell: object) -> datetime:
        """A date and time as written: naive unless it has an offset, and midnight unless it has a time."""
        if isinstance(cell, datetime):
            moment = cell
        elif isinstance(cell, date):
            moment = datetime.combine(cell, time())
        else:
            number = isinstance(cell, int | float | Decimal)
            moment = _parse_date_text(parse_text(str(cell) if number else cell, "a date"), self.day_first)
        if not 1970 <= moment.year <= 2200:
            raise ValueError(f"{quote_cell(cell)} is not between the years 1970 and 2200")
        return moment

    def day(self, cell: object) -> date:
        return self.parse(cell).date()

    def instant(self, cell: object) -> datetime:
        """The time in UTC."""
        moment = self.parse(cell)
        return (moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).astimezone(UTC)

    def instants(self, cell: object) -> tuple[datetime, datetime]:
        """The earliest and the latest time in UTC that it can mean. They differ where clocks change."""
        moment = self.parse(cell)
        local = (
            [moment] if moment.tzinfo else [moment.replace(tzinfo=self.zone, fold=fold) for fold in (0, 1)]
        )
        readings = [each.astimezone(UTC) for each in local]
        return min(readings), max(readings)


def proven_day_first(cells: Iterable[object]) -> bool | None:
    """Whether the day comes first, judging by dates such as 31/01/2027. None if there are none or they disagree."""
    orders = {
        int(parts[1]) > 12
        for cell in {cell for cell in cells if isinstance(cell, str)}
        if (parts := _DAY_AND_MONTH.search(cell)) and parts[2] != "."
        if (int(parts[1]) > 12) != (int(parts[3]) > 12)
    }
    return orders.pop() if len(orders) == 1 else None


def _parse_date_text(text: str, proven: Callable[[], bool | None]) -> datetime:
    if _SERIAL.fullmatch(text):
        return _SERIAL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    unreadable = ValueError(f"{quote_cell(text)} is not a date; {_FIX}")
    if len(text) > 100 or (text.isdigit() and len(text) not in (8, 14)):
        raise unreadable
    day_first = False
    if parts := _DAY_AND_MONTH.search(text):
        first, mark, second, year = int(parts[1]), parts[2], int(parts[3]), parts[4]
        # Nobody who writes dates with dots puts the month first.
        day_first = mark == "." or first > 12
        if mark == "-" and len(year) == 2:
            raise ValueError(f"{quote_cell(text)} could start with the day, the month or the year; {_FIX}")
        if not day_first and second <= 12 and first != second:
            if (order := proven()) is None:
                raise ValueError(f"{quote_cell(text)} could start with the day or with the month; {_FIX}")
            day_first = order
    try:
        if _ISO.fullmatch(text):
            return datetime.fromisoformat(text)
        # dateutil reads GMT+1 the POSIX way, as an hour behind.
        plain = re.sub(r"(?:UTC|GMT)(?=[-+])", "", " ".join(text.split()))
        # dateutil fills a missing day, month or year from its default. Two defaults then give two results.
        one, other = (
            parser.parse(plain, default=default, dayfirst=day_first, tzinfos=_offset)
            for default in _TWO_DEFAULTS
        )
        # An offset of a day or more raises only once it is used.
        one.utcoffset()
    except (ValueError, ArithmeticError):
        raise unreadable from None
    if one != other:
        raise ValueError(f"{quote_cell(text)} lacks a day, a month or a year; {_FIX}")
    return one


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name is None or seconds is not None:
        return seconds
    if name not in _ZONE_HOURS:
        raise ValueError(name)
    return _ZONE_HOURS[name] * 3600

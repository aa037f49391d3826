from datetime import date
from zoneinfo import ZoneInfo

import pytest

from sellerflow.files.dates import Calendar

BERLIN = Calendar(ZoneInfo("Europe/Berlin"))


@pytest.mark.parametrize(
    "cell",
    [
        "2027-01-15",
        "2027/1/15",
        "20270115",
        "15.01.2027",
        "15.1.27",
        "15/01/2027",
        "1/15/27",
        "15/1 2027",
        "15/1-2027",
        "15-Jan-27",
        46402,
    ],
)
def test_a_day_reads_the_same_in_every_spelling(cell):
    assert BERLIN.day(cell) == date(2027, 1, 15)


def test_dots_put_the_day_first_and_a_leading_year_the_month():
    assert {BERLIN.day(cell) for cell in ("01.02.2027", "2027/02/01", "2027.02.01")} == {date(2027, 2, 1)}


@pytest.mark.parametrize(
    "cell",
    [
        "2027-01-15 14:30",
        "2027-01-15T13:30:00Z",
        "2027-01-15 14:30:00+01",
        "1/15/2027 2:30 PM",
        "15/01/2027 14:30:00 MET",
        "15 Jan 2027 14:30 GMT+1",
        "2027-01-15 05:30:00 PST",
    ],
)
def test_a_time_is_read_in_its_own_zone_or_else_the_calendars(cell):
    assert BERLIN.instant(cell).isoformat() == "2027-01-15T13:30:00+00:00"


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("01/02/2027", "the day or with the month"),
        ("10:00 01/02/2027", "the day or with the month"),
        ("1/2 2027", "the day or with the month"),
        ("1/2-2027", "the day or with the month"),
        ("1/2-27", "the day or with the month"),
        ("1/2, 2027", "the day or with the month"),
        ("27-01-15", "or the year"),
        ("Jan 2027", "lacks a day"),
        ("15 Jan", "lacks a day"),
        ("2027-02-30", "not a date"),
        ("2027-13-01", "not a date"),
        ("2027-01-15 10:00 IST", "not a date"),
        ("1800000000", "not a date"),
        ("9999-12-31", "between the years"),
    ],
)
def test_a_doubtful_date_is_refused_with_its_cause(cell, cause):
    with pytest.raises(ValueError, match=cause):
        BERLIN.instant(cell)

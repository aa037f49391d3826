"""When a row was true, and files that change while they are read."""

import os
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from sellerflow.errors import BadInput
from sellerflow.feeds.inputs.reading import read_snapshot
from sellerflow.feeds.model.change import LONG_AGO
from sellerflow.settings import Account

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 1, 10, 12, tzinfo=UTC)
STOCK = "sku,quantity\nA,1\nB,2\n"
# Berlin's clocks show 02:30 twice on this day.
EARLIER, LATER = (datetime(2026, 10, 25, hour, 30, tzinfo=UTC) for hour in (0, 1))
LOCAL = datetime.fromisoformat("2026-10-25 02:30")


def times(found):
    return [(change.as_of, change.earliest) for change in found.changes]


@pytest.mark.parametrize(
    ("minutes", "expected"),
    [
        (-59, (EARLIER, None)),
        (-6, (EARLIER, None)),
        (0, (LATER, None)),
        (10, (LATER, None)),
        (11, (LATER, EARLIER)),
    ],
)
def test_the_repeated_hour_is_settled_by_when_it_was_written(read_input, minutes, expected):
    moment = LATER + timedelta(minutes=minutes)
    file = {"saved": moment, "now": moment + timedelta(days=1)}
    row = {"sku": "A", "quantity": 1}
    for found in (
        read_input("inventory", f"sku,quantity,as_of\nA,1,{LOCAL}\n", **file),
        read_input("inventory", "sku,quantity\nA,1\n", as_of=str(LOCAL), **file),
        read_input("inventory", [row | {"as_of": LOCAL}], now=moment),
        read_input("inventory", [row], as_of=LOCAL, now=moment),
    ):
        assert times(found) == [expected]


def test_zoned_times_in_the_repeated_hour_stay_apart(read_input):
    rows = [
        {"sku": f"S{fold}", "quantity": 1, "as_of": LOCAL.replace(tzinfo=BERLIN, fold=fold)}
        for fold in (0, 1)
    ]
    assert times(read_input("inventory", rows)) == [(EARLIER, None), (LATER, None)]


def test_a_modification_time_in_the_future_proves_nothing_even_once_it_has_passed(read_input):
    saved = NOW + timedelta(days=1, microseconds=123_457)
    later = NOW + timedelta(days=1, minutes=1)
    for now, history in [(NOW, {}), (later, {saved: NOW})]:
        found = read_input("inventory", STOCK, saved=saved, now=now, future_times=history)
        assert (times(found), found.future_time) == ([(NOW, LONG_AGO)] * 2, saved)
        assert "clock" in found.notes and "raises no quantity" in found.notes


def test_rows_that_do_not_depend_on_a_future_modification_time_are_unharmed(read_input):
    ahead = {"saved": NOW + timedelta(days=1)}
    for found in (
        read_input("inventory", f"sku,quantity,as_of\nA,1,{NOW}\nB,2,{NOW}\n", **ahead),
        read_input("inventory", STOCK, as_of="now", **ahead),
        read_input("inventory", STOCK, saved=NOW + timedelta(minutes=4)),
    ):
        assert (times(found), found.future_time, found.notes) == ([(NOW, None)] * 2, None, "")


def test_a_given_time_fills_in_for_rows_without_one(read_input):
    text = "sku,quantity,as_of\nA,1,2027-01-10T08:00Z\n"
    found = read_input("inventory", text + "B,1,\n", as_of="10.01.2027 10:00")
    assert times(found) == [(NOW.replace(hour=8), None), (NOW.replace(hour=9), None)]
    assert "was not used" in read_input("inventory", text, as_of="now").notes
    for bad, cause in [("2027-01-11", "in the future"), ("soon", "not a date"), ("", "is empty")]:
        with pytest.raises(BadInput, match=cause):
            read_input("inventory", STOCK, as_of=bad)


def append(path):
    with path.open("a") as file:
        file.write("C,3,\n")


def replace(path):
    other, status = path.with_name("other"), path.stat()
    other.write_bytes(path.read_bytes())
    os.utime(other, ns=(status.st_atime_ns, status.st_mtime_ns))
    other.replace(path)


@pytest.mark.parametrize("change", [append, replace, lambda path: path.write_text(""), os.remove])
@pytest.mark.parametrize("rest", ["B,2,", "B,cut", "B,2,01/02/2027\nC,2,20/02/2027"])
def test_a_file_that_changes_while_it_is_read_is_refused_for_that(tmp_path, change, rest):
    path = tmp_path / "stock.csv"
    path.write_text(f"sku,quantity,restock_date\nA,1,\n{rest}\n")
    account = Account(region="eu", seller_id="A1", marketplaces=["DE"])
    changes = read_snapshot("inventory", path, account, now=NOW, zone=BERLIN).changes
    assert next(changes).sku == "A"
    change(path)
    with pytest.raises(BadInput, match="changed while it was being read"):
        list(changes)

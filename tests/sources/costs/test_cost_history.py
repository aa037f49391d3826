import asyncio

import pytest

from sellerflow.errors import BadInput
from sellerflow.runtime import open_runtime
from sellerflow.settings import parse_settings
from sellerflow.setup.account_rows import Rename, move_rows
from sellerflow.sources.costs.importing import import_costs

NOTHING = "0 added, 0 changed, 0 removed"


async def test_a_first_cost_holds_for_all_the_past_and_a_changed_one_from_today(books):
    assert "2 added, 0 changed, 0 removed, 0 left" in await books.load("A,5,EUR", "B,1,EUR")
    books.clock.advance(days=10)
    said = await books.load("A,6,GBP", "B,1.00,EUR", "C,2,EUR")
    assert "1 added, 1 changed, 0 removed, 1 left" in said and "(1970-01-01 for all the past)" in said
    assert f"A | all | changed | 6 GBP from {books.day()} | 5 EUR for all the past" in said
    assert [books.cost(days) for days in (-900, -1, 0, 900)] == ["5 EUR", "5 EUR", "6 GBP", "6 GBP"]
    assert books.cost(-900, sku="C") == "2 EUR" and books.cost(sku="D") is None

    books.clock.advance(days=1)
    await books.load("A,5,EUR")
    assert [books.cost(days) for days in (-2, -1, 0)] == ["5 EUR", "6 GBP", "5 EUR"]
    assert books.cost(sku="B") == "1 EUR"

    books.clock.advance_to(books.clock.now().replace(hour=23))
    books.runtime.settings = parse_settings(books.values | {"timezone": "Asia/Tokyo"})
    assert f"7 EUR from {books.day(1)}" in await books.load("A,7,EUR")


async def test_importing_twice_changes_nothing_on_any_later_day(books):
    await books.load("OLD,1,EUR", "TODAY,2,EUR")
    file = [
        *("A,5,EUR", f"A,6,EUR,{books.day(-30)}", f"A,7,EUR,{books.day(5)}"),
        *("OLD,2,EUR", f"OLD,3,EUR,{books.day(2)}", "TODAY,2,EUR", f"TODAY,3,EUR,{books.day()}"),
        *(f"LATER,4,EUR,{books.day(5)}", "A,8,EUR,,GB"),
    ]
    await books.load(*file)
    assert [books.cost(days) for days in (-31, -30, 4, 5)] == ["5 EUR", "6 EUR", "6 EUR", "7 EUR"]
    assert [books.cost(days, sku="OLD") for days in (-1, 0, 2)] == ["1 EUR", "2 EUR", "3 EUR"]
    assert (books.cost(sku="TODAY"), books.cost(4, sku="LATER")) == ("3 EUR", None)
    assert books.cost(-900, marketplace="GB") == "8 EUR"
    stored = books.rows()
    for days in (0, 1, 1, 3, 400):
        books.clock.advance(days=days)
        assert await books.load(*file) == f"Costs for every account: {NOTHING}, 9 left as they were"
        assert books.rows() == stored


async def test_a_repeated_undated_cost_does_not_undo_a_dated_one_and_says_so(books):
    await books.load("A,5,EUR")
    await books.load(f"A,6,EUR,{books.day(3)}", f"B,6,EUR,{books.day(-3)}")
    books.clock.advance(days=4)
    said = await books.load("A,5,EUR", "B,6,EUR")
    assert NOTHING in said and "a dated one follows it, for 1 SKU: 'A'" in said
    await books.load(f"A,9,EUR,{books.day()}")
    await books.load(f"A,clear,,{books.day()}")
    assert NOTHING in await books.load("A,5,EUR")
    assert NOTHING in await books.load("A,6,EUR")
    await books.load("A,5,EUR", "B,4,EUR", f"B,6,EUR,{books.day(-7)}")
    assert [books.cost(days) for days in (-1, 0)] == ["6 EUR", "5 EUR"]
    assert [books.cost(days, sku="B") for days in (-900, 0)] == ["4 EUR", "6 EUR"]


async def test_a_cost_without_a_date_never_takes_over_from_a_dated_one_in_its_file(books):
    dated = f"A,6,EUR,{books.day(-30)}"
    await books.load("A,5,EUR", dated)
    assert "not stored" not in await books.load("A,5,EUR", dated, account="eu")
    assert "a dated one follows it, for 1 SKU: 'A'" in await books.load("A,4,EUR", dated)
    for store in (("eu", "DE"), ("us", "US")):
        assert [books.cost(days, *store) for days in (-31, -30, 0)] == ["5 EUR", "6 EUR", "6 EUR"]


async def test_the_most_specific_cost_wins_and_does_not_rewrite_the_past(books):
    await books.load("A,1,EUR", "B,1,EUR")
    said = await books.load("A,2,EUR", "C,2,EUR", account="eu")
    assert f"A | all | changed | 2 EUR from {books.day()} | 1 EUR for all the past" in said
    assert (books.cost(-1), books.cost(), books.cost(account="us", marketplace="US")) == (
        "1 EUR",
        "2 EUR",
        "1 EUR",
    )
    await books.load("D,2,USD", account="us")
    await books.load("A,3,GBP", "C,3,GBP", "D,3,GBP", marketplace="uk")
    assert books.cost(-900, marketplace="GB", sku="D") == "3 GBP"
    assert (books.cost(), books.cost(marketplace="GB")) == ("2 EUR", "3 GBP")
    assert books.cost(-1, marketplace="GB", sku="C") == "2 EUR"
    await books.load("A,4,GBP,,amazon.co.uk", account="eu")
    assert books.cost(marketplace="GB") == "4 GBP"
    assert "own cost wins over this one, for 2 SKUs: 'A', 'C'" in await books.load(
        "A,9,EUR", "B,9,EUR", "C,9,EUR"
    )
    assert books.cost(-900, account="us", marketplace="US", sku="C") == "9 EUR"
    with pytest.raises(BadInput, match="there is no account 'uk'"):
        await books.load("A,1,EUR", account="uk")

    accounts = books.values["accounts"]
    added = {"region": "fe", "seller_id": "A3", "marketplaces": ["JP"]}
    renamed = books.values | {"accounts": {"europe": accounts["eu"], "us": accounts["us"], "jp": added}}
    books.runtime.settings = parse_settings(renamed)
    await move_rows(books.runtime, Rename("eu", "europe", "eu"))
    async with open_runtime(books.runtime.settings, books.clock) as books.runtime:
        assert NOTHING in await books.load("A,2,EUR", account="europe")
    assert (books.cost(account="europe"), books.cost(account="jp", marketplace="JP")) == ("2 EUR", "9 EUR")


async def test_a_typo_can_be_corrected_for_the_past(books):
    await books.load(
        "A,50,EUR", f"A,60,EUR,{books.day(-20)}", f"A,7,EUR,{books.day(-10)}", "B,1,EUR", "A,9,EUR,,GB"
    )
    fixes = ("A,5,EUR,1970-01-01", f"A,6,EUR,{books.day(-20)}", f"A,clear,,{books.day(-10)}", "A,clear,,,GB")
    before = books.rows()
    assert "0 added, 2 changed, 2 removed" in await books.load(*fixes, dry_run=True)
    assert books.rows() == before
    await books.load(*fixes)
    assert [books.cost(days, marketplace="GB") for days in (-900, -20, 0)] == ["5 EUR", "6 EUR", "6 EUR"]
    assert NOTHING in await books.load(*fixes)

    await books.load("A,clear,")
    assert (books.cost(), books.cost(sku="B")) == (None, "1 EUR")
    assert "1 added" in await books.load("A,4,EUR")


async def test_two_imports_at_once_store_one_first_cost(books):
    await asyncio.gather(
        *(import_costs(books.runtime, [{"sku": "A", "unit_cost": n, "currency": "EUR"}]) for n in (5, 6))
    )
    assert {books.cost(-1), books.cost()} == {"5 EUR", "6 EUR"}

import json
import os
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from sellerflow.feeds.inputs.reading import read_snapshot
from sellerflow.feeds.model.change import Change
from sellerflow.files.problems import InputError
from sellerflow.settings import Account

EU = Account(region="eu", seller_id="A1", marketplaces=["GB", "DE", "FR"])
JP = Account(region="fe", seller_id="A1", marketplaces=["JP"])
NOW = datetime(2027, 1, 10, 12, tzinfo=UTC)
SAVED = NOW - timedelta(hours=1)
BERLIN = ZoneInfo("Europe/Berlin")
SALE = "sku,marketplace,price,sale_price,sale_start,sale_end\n"
LISTING = {"sku": "A", "marketplace": "DE", "operation": "UPDATE", "product_type": "RUG"}
FBA = {"fulfillment_channel_code": "AMAZON_EU"}
NAME = {"item_name": [{"value": "Fußmatte"}]}


@pytest.fixture
def read(tmp_path):
    def read(kind, text, account=EU, saved=SAVED):
        path = tmp_path / "input.txt"
        path.write_text(text, encoding="utf-8")
        os.utime(path, (saved.timestamp(), saved.timestamp()))
        return list(read_snapshot(kind, path, account, now=NOW, zone=BERLIN).changes)

    return read


def rows(kind, *records):
    return list(read_snapshot(kind, records, EU, as_of=SAVED, now=NOW, zone=BERLIN).changes)


def values(changes):
    return [change.values for change in changes]


def test_seller_centrals_flat_file_serves_for_stock_and_for_prices(read):
    text = (
        "sku\tprice\tminimum-seller-allowed-price\tmaximum-seller-allowed-price\tquantity\thandling-time\t"
        "fulfillment-channel\n007\t1980\t1500\t\t5\t2\tMFN\nB\t¥980\t\tdelete\t\t\tFBA\n"
    )
    assert read("inventory", text, JP) == [
        Change(2, "007", None, SAVED, {"quantity": 5, "lead_time_days": 2, "fulfillment_channel": "DEFAULT"}),
        Change(3, "B", None, SAVED, {"fulfillment_channel": "AMAZON_JP"}),
    ]
    assert read("price", text, JP) == [
        Change(2, "007", "JP", SAVED, {"price": "1980", "min_price": "1500"}),
        Change(3, "B", "JP", SAVED, {"price": "980", "max_price": None}),
    ]


def test_stock_25_for_de_and_0_for_gb_is_refused_naming_the_sku(read):
    with pytest.raises(InputError, match="row 3, column sku: 'MAT-1' has different values in row 2"):
        read("inventory", "sku,marketplace,quantity\nMAT-1,DE,25\nMAT-1,GB,0\n")


def test_one_stock_level_may_name_several_stores(read):
    changes = read("inventory", "sku,marketplace,quantity\nA,uk,25\nA,Amazon.de,25.0\nA,A13V1IB3VIYZZH,25\n")
    assert [change.marketplace for change in changes] == ["GB", "DE", "FR"]


def test_a_repeated_price_counts_once_and_a_different_one_is_refused(read):
    text = "sku;marketplace;price\nA;DE;12,5\nA;FR;13\nA;DE;12.50 €\n"
    assert values(read("price", text)) == [{"price": "12.50"}, {"price": "13.00"}]
    with pytest.raises(InputError, match="'A' already has a different row for FR, row 3"):
        read("price", text + "A;FR;14\n")


def test_an_empty_cell_leaves_alone_and_a_price_outside_its_bounds_is_read(read):
    text = "sku,marketplace,price,min_price,currency\nA,DE,,5,eur\nB,DE, ,,\nC,GB,1,5,£\n"
    assert values(read("price", text)) == [{"min_price": "5.00"}, {"price": "1.00", "min_price": "5.00"}]


def test_a_sale_comes_whole_or_is_cleared_whole(read):
    assert values(read("price", SALE + "A,DE,,8,2027-02-01 09:00,1.2.2027\nB,DE,,Clear,,\n")) == [
        {"sale_price": "8.00", "sale_start": "2027-02-01T08:00:00+00:00", "sale_end": "2027-02-01"},
        {"sale_price": None, "sale_start": None, "sale_end": None},
    ]


@pytest.mark.parametrize(("proof", "start"), [("25/03/2027", "2027-02-01"), ("3/25/2027", "2027-01-02")])
def test_the_files_other_dates_settle_an_ambiguous_one(read, proof, start):
    text = SALE + f"A,DE,9,8,01/02/2027,2027-04-01\nB,DE,9,8,2027-01-01,{proof}\n"
    assert read("price", text)[0].values["sale_start"] == start


@pytest.mark.parametrize(
    ("row", "column", "cause"),
    [
        ('A,DE,"1,234"', "price", "could be 1234 or 1.234"),
        ("A,DE,0", "price", "not more than zero"),
        ("A,DE,clear", "price", "cannot be cleared"),
        ("A,GB,€5", "price", "not in GBP"),
        ("A,US,5", "marketplace", "GB, DE, FR"),
        ("A,,5", "marketplace", "is empty"),
        (",DE,5", "sku", "is empty"),
        ("A" * 41 + ",DE,5", "sku", "allows 40"),
        ("A,DE,9,8,2027-02-01,", "sale_end", "both dates"),
        ("A,DE,9,clear,2027-02-01,2027-02-02", "sale_price", "both dates"),
        ("A,DE,9,8,2027-02-02,2027-02-01", "sale_end", "before it starts"),
        ("A,DE,9,8,01/02/2027,2027-04-01", "sale_start", "the day or with the month"),
        ("A,DE,9,8,01/02/2027,2027-04-01\nB,DE,9,8,13/01/2027,1/14/2027", "sale_start", "with the month"),
    ],
)
def test_a_bad_price_row_is_refused_by_row_column_and_cause(read, row, column, cause):
    with pytest.raises(InputError) as raised:
        read("price", f"{SALE}OK,DE,1\n{row}\n")
    (problem,) = raised.value.problems
    assert (problem.row, problem.column) == (3, column)
    assert cause in problem.cause


def test_every_fault_of_every_row_is_listed(read):
    with pytest.raises(InputError) as raised:
        read("inventory", "sku,quantity,fulfillment_channel\nA,-1,post\nB,1,\n,1.5,\nTotal,9,\n")
    assert [(problem.row, problem.column) for problem in raised.value.problems] == [
        (2, "quantity"),
        (2, "fulfillment_channel"),
        (4, "sku"),
        (4, "quantity"),
        (5, "sku"),
    ]


def test_as_of_is_the_column_or_the_files_time_and_never_the_future(read):
    text = "sku,quantity,as_of\nA,1,2027-01-10 09:00\nB,1,\nC,1,2027-01-10T12:02Z\n"
    assert [change.as_of for change in read("inventory", text)] == [NOW.replace(hour=8), SAVED, NOW]
    assert read("inventory", text, saved=NOW + timedelta(days=1))[1].as_of == NOW
    with pytest.raises(InputError, match=r"row 5, column as_of: .* is in the future"):
        read("inventory", text + "D,1,2027-01-10T12:30Z\n")


def test_typed_rows_give_the_same_values_as_text():
    sale = {"sale_price": Decimal("9.900"), "sale_start": date(2027, 2, 1), "sale_end": date(2027, 2, 2)}
    assert rows(
        "price",
        {"SKU": 17, "marketplace": "DE", "price": 0.1 + 0.2, "min_price": None, "title": {}},
        {"sku": "B", "marketplace": "UK", "as_of": NOW, **sale},
    ) == [
        Change(1, "17", "DE", SAVED, {"price": "0.30"}),
        Change(
            2, "B", "GB", NOW, {"sale_price": "9.90", "sale_start": "2027-02-01", "sale_end": "2027-02-02"}
        ),
    ]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"sku": "B", "quantity": True}, "not a number"),
        ({"sku": "B", "quantity": [1]}, "not a single value"),
        ({"sku": ["B"], "quantity": 1}, "not text"),
        ({"sku": date(2027, 1, 2), "quantity": 1}, "turned into a date"),
        ({"sku": "B", "on_hand": 1}, "column quantity: is missing"),
    ],
)
def test_a_typed_row_of_the_wrong_shape_is_refused(record, cause):
    with pytest.raises(InputError, match=f"row 2.*{cause}"):
        rows("inventory", {"sku": "A", "quantity": 1}, record)


def test_a_currency_that_is_not_the_marketplaces_is_refused():
    with pytest.raises(InputError, match="column currency: 'EUR' is not GBP"):
        rows("price", {"sku": "A", "marketplace": "GB", "price": 5, "currency": "EUR"})


def test_listings_keep_their_order_and_exact_numbers(read):
    records = [
        {**LISTING, "attributes": NAME, "requirements": "offer only"},
        {**LISTING, "operation": "Partial update", "attributes": {"weight": {"value": 0.1}}},
        {"sku": "A", "marketplace": "DE", "operationType": "delete"},
    ]
    changes = read("listing", json.dumps(records, indent=2))
    assert values(changes) == [
        {
            "operation": "UPDATE",
            "product_type": "RUG",
            "attributes": NAME,
            "requirements": "LISTING_OFFER_ONLY",
        },
        {
            "operation": "PARTIAL_UPDATE",
            "product_type": "RUG",
            "attributes": {"weight": [{"value": Decimal("0.1")}]},
        },
        {"operation": "DELETE"},
    ]
    assert changes == read("listing", "\r\n".join(map(json.dumps, records))) == rows("listing", *records)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"operation": "upsert"}, "not one of UPDATE"),
        ({"operation": None}, "column operation: is empty"),
        ({"attributes": {}}, "UPDATE needs it"),
        ({"attributes": {"item_name": "Mat"}}, "list of objects"),
        ({"attributes": {"a": [{"marketplace_id": "A1F83G8C2ARO7P"}]}}, "but DE is A1PA6795UKMFR9"),
        ({"attributes": {"a": [{"value": "\0"}]}}, "null or damaged"),
        ({"attributes": '{"a":' * 30 + "1" + "}" * 30}, "nested more than 20"),
        ({"operation": "patch", "requirements": "LISTING"}, "only with UPDATE"),
        ({"attributes": {"purchasable_offer": [{"currency": "EUR"}]}}, "in a price file"),
        ({"attributes": {"fulfillment_availability": {"fulfillment_channel_code": "DEFAULT"}}}, "stock file"),
        ({"attributes": {"fulfillment_availability": FBA | {"quantity": 5}}}, "stock file"),
    ],
)
def test_a_bad_listing_is_refused_with_its_cause(fields, cause):
    with pytest.raises(InputError, match=cause):
        rows("listing", {**LISTING, "attributes": NAME, **fields})


def test_a_listing_may_say_that_amazon_fulfils_it():
    (change,) = rows("listing", {**LISTING, "attributes": {"fulfillment_availability": FBA}})
    assert change.values["attributes"] == {"fulfillment_availability": [FBA]}

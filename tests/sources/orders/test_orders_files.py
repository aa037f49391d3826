"""What is stored of an order report, and what happens to a download that is not one."""

import gzip
import io
from decimal import Decimal

import pytest

from sellerflow.errors import MalformedReport
from sellerflow.sandbox.sp_api.orders_file import BUYER
from sellerflow.sandbox.sp_api.orders_file import COLUMNS as HEADER
from sellerflow.sandbox.world import MARKETPLACES
from sellerflow.sources.orders.parse import COLUMNS, copy_text
from tests.support.shop import failures

ORDER, OTHER = "302-1234567-1234567", "302-7654321-7654321"
EVERYTHING = """
    SELECT t::text FROM raw.amazon_order_lines t UNION ALL SELECT c::text FROM sellerflow.coverage c ORDER BY 1
"""


def line(order=ORDER, hour=10, day="2026-11-01", **cells):
    return BUYER | {
        "amazon-order-id": order,
        "purchase-date": f"{day}T09:00:00+00:00",
        "last-updated-date": f"{day}T{hour}:00:00+00:00",
        "order-status": "Shipped",
        "sales-channel": "Amazon.de",
        "sku": "MAT",
        "quantity": "1",
        "currency": "EUR",
        "item-price": "12.00",
        **{name.replace("_", "-"): value for name, value in cells.items()},
    }


def text(*rows, header=HEADER, end="\r\n"):
    return "".join(
        "\t".join(cells) + end for cells in (header, *([r.get(c, "") for c in header] for r in rows))
    )


def parsed(content, charset=None):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    rows = "".join(copy_text(file, charset)).split("\n")[:-1]
    return [dict(zip(COLUMNS, row.split("\t"), strict=True)) for row in rows]


async def load(orders, *rows):
    """Run a night whose reports hold these rows."""
    orders.reports.edit_rows = lambda *_: list(rows)
    orders.shop.clock.advance(minutes=10)
    return await orders.shop.night()


async def test_an_orders_lines_are_replaced_together_and_the_newest_update_wins(orders):
    async def skus(*rows):
        assert not failures(await load(orders, *rows))
        return [row.sku for row in orders.shop.query("SELECT sku FROM raw.amazon_order_lines ORDER BY 1")]

    def versions():
        return orders.shop.query("SELECT xmin::text FROM raw.amazon_order_lines")

    orders.reports.columns.remove("order-item-id")
    assert await skus(line(), line(), line(sku="A"), line(OTHER, sku="Z")) == ["A", "MAT", "MAT", "Z"]
    before = versions()
    await skus(line(sku="A"), line(), line())
    assert versions() == before, "the order of the lines in the file changes nothing"
    assert await skus(line(hour=12, sku="B")) == ["B", "Z"]
    assert await skus(line(hour=11, sku="C")) == ["B", "Z"], "an older update loses, even in a newer report"
    assert await skus(line(hour=12, sku="D")) == ["D", "Z"], "between equal updates the later report wins"
    assert await skus(line(hour=13), line(hour=14), line(hour=13, sku="E")) == ["E", "MAT", "Z"]


async def test_stores_sales_and_blanks_are_told_apart_and_no_buyers_details_are_kept(orders):
    hostile = '"Pan 12\\N\r\x00 \x85\\'
    orders.reports.charset = "UTF-8"
    rows = [
        line("1", sales_channel="Amazon.co.uk", currency="GBP", item_tax="1.80", product_name=hostile),
        line("2", sales_channel="Non-Amazon UK", currency="", item_price=""),
        line("3", order_status="Pending", item_price=" "),
        line("4", item_status="Cancelled", quantity="0", currency="", item_price=""),
        line("5", order_status="Cancelled", quantity=""),
        line("6", sales_channel="Amazon.example", sku='"007', **{"buyer-email": "buyer@example.com"}),
    ]
    orders.reports.columns.append("buyer-email")

    assert not failures(await load(orders, *rows))

    stored = orders.shop.query(
        "SELECT marketplace, is_sale, quantity, currency, item_price, item_tax, sku, product_name"
        " FROM raw.amazon_order_lines ORDER BY order_id"
    )
    assert stored == [
        ("GB", True, 1, "GBP", 12, Decimal("1.80"), "MAT", hostile.replace("\0", "")),
        (None, False, 1, None, None, None, "MAT", None),
        ("DE", True, 1, "EUR", None, None, "MAT", None),
        ("DE", False, 0, None, None, None, "MAT", None),
        ("DE", False, None, "EUR", 12, None, "MAT", None),
        (None, True, 1, "EUR", 12, None, '"007', None),
    ]
    everything = str(orders.shop.query(EVERYTHING))
    assert not [detail for detail in (*BUYER.values(), "example.com") if detail in everything]


async def test_each_account_is_asked_once_and_its_charset_is_followed(open_orders):
    orders = open_orders({"eu": ["SE", "GB"], "fe": ["JP"]})
    orders.reports.compression = "only marked"
    orders.reports.edit_rows = lambda _, rows: [row | {"product-name": "弁当箱① Käse €"} for row in rows]

    assert not failures(await orders.shop.night())

    assert len(orders.reports.all) == 4
    assert set(
        orders.shop.query(
            "SELECT account, marketplace, currency, product_name FROM raw.amazon_order_lines WHERE is_sale"
        )
    ) == {
        ("eu", "SE", "SEK", "???? Käse €"),
        ("eu", "GB", "GBP", "???? Käse €"),
        ("fe", "JP", "JPY", "弁当箱① K?se ?"),
    }


async def test_a_download_that_is_not_the_report_changes_nothing_and_the_error_quotes_it(orders):
    shop = orders.shop
    await shop.night()
    before = shop.query(EVERYTHING)
    shop.configure(orders={"retries": 0})
    error = "Date range exceeded. Report can be requested only upto 30 days"
    late_damage = text(*(line(str(n)) for n in range(2100)), line(quantity=BUYER["ship-city"]))

    for content, message in ((error, f'it begins "{error}"'), (late_damage, "line 2,102: quantity is not")):
        shop.clock.advance(minutes=10)
        orders.reports.edit_file = lambda *_, content=content: content.encode()
        for _ in range(2):
            failed = failures(await shop.night())
        assert len(failed) == 2 and all(message in each.cause for each in failed)
        assert all("Nothing stored was changed" in each.cause for each in failed)
        assert shop.query(EVERYTHING) == before
    assert BUYER["ship-city"] not in str(shop.query("SELECT * FROM sellerflow.sources"))


async def test_a_report_of_other_days_covers_none(orders):
    orders.shop.configure(orders={"retries": 0})

    (failure,) = failures(await load(orders, line(day="2026-01-01")))

    assert "only orders from outside the days asked for" in failure.cause
    assert [verdict.subject for verdict in (await orders.shop.stale()).values()] == ["orders"]


def test_every_store_is_known_by_its_sales_channel():
    rows = parsed(text(*(line(sales_channel=store.name) for store in MARKETPLACES.values())))

    assert [row["marketplace"] for row in rows] == list(MARKETPLACES)


@pytest.mark.parametrize(
    "content",
    [
        text(line(), end="\n"),
        text(line(), header=HEADER[::-1]),
        text(line(), header=[name for name in HEADER if name != "order-item-id"]),
        text(line(), end="\t\r\n"),
        "\ufeff" + text(line()) + "\r\n",
        text(line()).removesuffix("\r\n"),
        text(line()).rstrip() + "\n",
        gzip.compress(text(line()).encode(), mtime=0),
    ],
    ids=range(8),
)
def test_the_form_of_the_file_changes_nothing(content):
    (row,) = parsed(content)

    assert [row] == parsed(text(line()))
    assert (row["order_id"], row["sku"], row["item_price"]) == (ORDER, "MAT", "12.00")


REFUSED = {
    "it is empty": "",
    'it begins "<html> <body>Slow down</body>"': "<html>\n\t<body>Slow down</body>",
    'it begins "..."': text(line()).partition("\n")[2],
    'it begins "订单号..."': text(line()).replace("\t".join(HEADER), "订单号\t购买日期"),
    'has no column sku, and begins "amazon-order-id..."': text(line()).replace("\tsku\t", "\tmsku\t"),
    'it begins "amazon-order-id,merchant-order-id,': text(line()).replace("\t", ","),
    "line 2: it has 25 cells, and the header has 34": text(line()).partition("\tSB1")[0],
    "line 1: it ends without a line feed": text(line(), end="\r"),
    "line 2: it has 10 cells, and": text(line(product_name="long" * 20_000)),
    "line 2: it has 10 cells": text(line(product_name="two\nlines")),
    "line 2: it has 35 cells": text(line(product_name="a\ttab", order_item_id="7")),
    "line 2: item-price is not an amount": text(line(item_price="1.234,50")),
    "line 2: item-tax is not an amount": text(line(item_tax="NaN")),
    "line 2: purchase-date is not a time with a zone": text(line(purchase_date="2026-11-01T09:00:00")),
    "line 2: last-updated-date is blank": text(line(last_updated_date="")),
    "line 2: sku is too long, or not in the charset": text(line(sku="KÄSE")).encode("cp1252"),
    "is damaged (EOFError)": gzip.compress(text(line()).encode())[:-9],
    'it begins "xxxx': gzip.compress(b"x" * (1 << 22)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_is_refused_with_its_cause_and_without_a_buyers_details(message):
    with pytest.raises(MalformedReport) as refusal:
        parsed(REFUSED[message])

    assert message in str(refusal.value)
    assert not [detail for detail in BUYER.values() if detail in str(refusal.value)]


async def test_a_report_of_over_2_gib_is_refused_packed_or_unpacked(orders):
    async def announce(response):
        if orders.data_path in response.url.path:
            response.headers["Content-Length"] = str(2**31 + 1)

    class EndOfLongFile(io.BytesIO):
        def tell(self):
            return 2**31 - len(text()) + super().tell()

    orders.shop.configure(orders={"retries": 0})
    assert ["limit of 2,048 MiB" in each.cause for each in await orders.shop.night(announce)] == [True] * 2
    assert list(copy_text(EndOfLongFile(text().encode()), None)) == [""]
    with pytest.raises(MalformedReport, match="limit of 2 GiB"):
        list(copy_text(EndOfLongFile(text(line()).encode()), None))


def test_an_unknown_charset_is_named():
    with pytest.raises(MalformedReport, match="unknown charset ebcdic-x"):
        parsed(text(line()), "ebcdic-x")

"""A listings report gives a SKU's right price or none."""

from decimal import Decimal
from io import BytesIO

import pytest

from sellerflow.errors import MalformedReport
from sellerflow.feeds.readback.report_file import read_prices


def read(text):
    return read_prices(BytesIO(text.encode()), "utf-8", "EUR")


def prices(text):
    return {sku: price for sku, price in read(text).by_sku.items() if price is not None}


@pytest.mark.parametrize("name", ["Rug", "Red\nrug", "Red\trug", "Red\n\n\trug"])
def test_a_listing_counts_once_whatever_its_name_holds(name):
    text = f"status\titem-name\tseller-sku\tprice\nActive\t{name}\tA\t5\nIncomplete\t\tB\t\n"
    assert read(text).listings == 2


def test_columns_are_found_by_name_and_nothing_is_unquoted():
    text = '\ufeffStatus\titem-name\tseller-sku\tprice\r\nActive\t"Rug\tA"1\t20\r\n\r\nInactive\t\tÖ\t1234,50\r\n'
    assert prices(text) == {'A"1': Decimal("20.00"), "Ö": Decimal("1234.50")}


@pytest.mark.parametrize(
    "lines",
    [
        "Incomplete\tA\t5\n",
        "Aktiv\tA\t5\n",
        "Active\tA\t\n",
        "Active\tA\t0\n",
        "Active\tA\t-5\n",
        "Active\tA\t1.234\n",
        "Active\tA\t£5\n",
        "Active\tA?\t5\n",
        "Active\tA\t5\t6\n",
        "Active\tA\t5\nActive\tA\t6\nActive\tA\t7\n",
        "Incomplete\tA\t5\nActive\tA\t6\n",
        "Active\tA\t5",
    ],
)
def test_a_doubtful_line_is_left_out(lines):
    assert prices("status\tseller-sku\tprice\nActive\tB\t7\n" + lines) == {"B": 7}


@pytest.mark.parametrize("header", ["", "seller-sku\tprice\n", "seller-sku\tprice\tstatus\tprice\n"])
def test_a_header_that_lacks_or_repeats_a_column_is_refused(header):
    with pytest.raises(MalformedReport, match="exactly one column named"):
        prices(header)

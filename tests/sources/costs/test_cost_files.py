from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest

from sellerflow.errors import BadInput
from sellerflow.sources.costs.reading import read_costs

HEADER = "sku,unit_cost,currency,valid_from,marketplace\n"
CLEAN = [
    ("007", "", None, Decimal("1234.5"), "EUR"),
    ("Tür", "GB", date(2026, 3, 1), Decimal("0.4375"), "GBP"),
    ("C", "", date(2026, 3, 31), Decimal("4.125"), "EUR"),
]


@pytest.fixture
def read(tmp_path):
    def read_(text, encoding="utf-8", **options):
        (file := tmp_path / "costs.csv").write_text(text, encoding)
        return read_costs(file, ["DE", "GB"], **options)

    return read_


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (HEADER + "007,1234.50,EUR,,\nTür,0.4375,GBP,2026-03-01,GB\nC,4.125,EUR,2026-03-31,\n", "utf-8-sig"),
        (
            "Einkauf 2026\n\nHändler-SKU;Cost;Währung;Gültig ab;Country\r\n007;1.234,50 €;€;;\r\n;;;;\r\n"
            "Tür;£0,4375;gbp;01.03.2026;UK\r\nC;4,125;Euro;31.03.2026;\r\n007;1234,5;EUR;;\r\n",
            "cp1252",
        ),
        (
            "Currency\tMSKU\tCost\tCost per item\tStart date\tMarketplace\nEUR\t007\t1\t1,234.5\t\t\n"
            "GBP\tTür\t1\t.4375\t03/01/2026\tamazon.co.uk\nEUR\tC\t1\t4.125\t03/31/2026\t\n",
            "utf-16",
        ),
    ],
)
def test_a_file_as_sellers_save_it_gives_the_same_costs(read, text, encoding):
    assert read(text, encoding).rows == CLEAN


def test_a_workbook_and_a_querys_rows_give_the_same_costs(tmp_path):
    rows = [
        ["sku", "EK", "currency", "valid_from", "marketplace"],
        ["007", 1234.5, "EUR", None, None],
        ["Tür", 0.43750000001, "GBP", datetime.fromisoformat("2026-03-01"), "GB"],
        ["C", Decimal("4.125"), "EUR", date(2026, 3, 31), None],
    ]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "costs.xlsx")
    for data in (tmp_path / "costs.xlsx", [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]):
        assert read_costs(data, ["GB"], columns={"unit_cost": "EK"}).rows == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sku,unit_cost\nA,1", "column currency: is missing"),
        ("sku,unit_cost,currency,valid_form\nA,1,EUR,", "'valid_form' looks like a misspelling"),
        ("sku,Cost (USD),currency\nA,1,EUR", "'Cost (USD)' names another currency than EUR"),
        (HEADER + "A,-1,EUR", "row 2, column unit_cost: '-1' is negative"),
        (HEADER + "A,$1,EUR", "'$1' is not in EUR, the row's currency"),
        (HEADER + "A,1,$", "column currency: '$' does not name one currency"),
        (HEADER + "A,1,¥", "column currency: '¥' does not name one currency"),
        (HEADER + "A,1,", "column currency: is empty"),
        (HEADER + "A,#N/A,EUR", "a spreadsheet's error"),
        (HEADER + "A,1.234,EUR", "could be 1234 or 1.234"),
        (HEADER + 'A,"1,234",EUR\nB,4.50,EUR', "could be 1234 or 1.234"),
        (HEADER + "A,1.200,JPY\nB,4.50,EUR", "could be 1200 or 1.2"),
        (HEADER + "A,1,EUR,01/02/2026", "could start with the day or with the month"),
        (HEADER + "A,1,EUR,,US", "'US' is not one of the account's marketplaces"),
        (HEADER + "A,1,EUR\nA,2,EUR", "row 3, column sku: 'A' has another cost in row 2"),
        (HEADER + "A,1,EUR\nTotal,1,EUR", "looks like a row of totals"),
        (HEADER + "1.23E+12,1,EUR", "a spreadsheet has shortened"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(BadInput) as raised:
        read(text + "\n")
    assert message in str(raised.value)


async def test_an_import_is_all_or_nothing_and_names_what_looks_wrong(books):
    with pytest.raises(BadInput, match=r"(?s)row 3, column unit_cost.*row 4, column valid_from"):
        await books.load("A,1,EUR", "B,x,EUR", "C,1,EUR,soon")
    assert not books.rows()
    said = await books.load("A,,", "B,0,EUR", "C,3 CNY,rmb", "D,1,USD")
    assert "3 added" in said and "Skipped 1 row with no cost: 'A'" in said
    assert "free goods: 'B'" in said and "No exchange rate is stored for 'CNY', so" in said

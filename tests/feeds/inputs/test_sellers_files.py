"""Amazon's own reports and templates, and other programs' exports."""

import io
import json

import openpyxl
import pytest

from sellerflow.errors import BadInput
from tests.support.paths import SAMPLES

OWN = {"fulfillment_channel": "DEFAULT"}
OFFER = "purchasable_offer[marketplace_id={}][audience={}]#1.{}#1.schedule#1.{}".format
DE, GB, FR = "A1PA6795UKMFR9", "A1F83G8C2ARO7P", "A13V1IB3VIYZZH"
SETTINGS = ["settings=feedType=256&labelRow=2&attributeRow=3&dataRow=5"]


def sample(name):
    return (SAMPLES / name).read_bytes()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def price(store, audience="ALL"):
    return OFFER(store, audience, "our_price", "value_with_tax")


def quantities(found):
    return {sku: values.get("quantity") for sku, values in found.values.items()}


def test_a_listings_report_needs_its_marketplace_named(read_input):
    with pytest.raises(BadInput, match="--marketplace"):
        read_input("price", sample("listings-report.txt"))
    assert read_input("price", sample("listings-report.txt"), marketplace="de").values == {
        ("MAT-1", "DE"): {"price": "19.90"},
        ("KORB-2", "DE"): {"price": "12.00"},
    }


def test_a_given_marketplace_moves_no_row_and_must_be_the_accounts(read_input):
    found = read_input("price", "sku,country,price\nA,United Kingdom,5\nB,,6\n", marketplace="DE")
    assert list(found.values) == [("A", "GB"), ("B", "DE")]
    assert "Rows that name GB keep their own" in found.notes
    with pytest.raises(BadInput, match="marketplace 'US' is not one of"):
        read_input("price", "sku,country,price\nA,DE,5\n", marketplace="US")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_german_report_is_read(read_input, encoding):
    report = sample("listings-report-german.txt").decode().encode(encoding)
    assert read_input("inventory", report).values == {"MAT-1": {"quantity": 4, **OWN}}


@pytest.mark.parametrize(
    "header",
    [
        "sku-vendeur\tprix\tquantité\tcanal-traitement",
        "SKU venditore\tPrezzo\tQuantità\tCanale di gestione",
        "SKU del vendedor\tPrecio\tCantidad\tCanal de gestión logística",
        "sku-sprzedawcy\tcena\tilość\tkanał-realizacji",
        "出品者SKU\t価格\t数量\tフルフィルメント・チャンネル",
    ],
)
def test_a_report_in_a_known_language_is_read(read_input, header):
    report = f"{header}\nA\t19.90\t4\tDEFAULT\n"
    assert read_input("inventory", report).values == {"A": {"quantity": 4, **OWN}}
    assert read_input("price", report, marketplace="DE").values == {("A", "DE"): {"price": "19.90"}}


def test_an_unknown_language_is_named_as_a_cause_and_an_english_name_wins(read_input):
    with pytest.raises(BadInput, match=r"(?s)another language.*'Varunummer', 'Antal'"):
        read_input("inventory", "Lager\nVarunummer\tAntal\nA\t1\n")
    assert quantities(read_input("inventory", "sku,Menge,quantity\nA,9,1\n")) == {"A": 1}


def test_bare_quotes_swallow_no_row(read_input):
    found = read_input("inventory", sample("listings-report-bare-quotes.txt"))
    assert quantities(found) == {"MAT-1": 4, "KORB-2": 0, "TAB-3": 9, "VASE-4": 2}


@pytest.mark.parametrize(
    "code", ["AMAZON_US2MX_RAFN", "Versand durch Amazon (EU)", "Fulfillment by Amazon (NA)"]
)
def test_amazons_own_words_for_channels_are_valid(read_input, code):
    more = f"x\tB\t\t{code}\nx\tC\t1\tVersand durch Händler (Standard)\n".encode()
    found = read_input("inventory", sample("listings-report-fba-codes.txt") + more).values
    assert found.pop("B")["fulfillment_channel"].startswith("AMAZON_")
    assert found == {
        "MAT-1": {"quantity": 4, **OWN},
        "KORB-2": {"fulfillment_channel": "AMAZON_EU_VCS"},
        "TAB-3": {"fulfillment_channel": "AMAZON_EU_RAFN"},
        "C": {"quantity": 1, **OWN},
    }


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("channel", ["DEFAULT", ""])
def test_a_sku_with_both_channels_keeps_its_merchant_quantity(read_input, order, channel):
    rows = [f"A,0,{channel}", "B,30,FBA", "A,50,AMAZON_EU"][::order]
    assert read_input("inventory", "\n".join(["sku,quantity,fulfillment_channel", *rows])).values == {
        "A": {"quantity": 0, **OWN},
        "B": {"fulfillment_channel": "AMAZON_EU"},
    }


def test_rows_marked_for_deletion_get_no_stock_and_no_price(read_input):
    stock = read_input("inventory", sample("inventory-loader.txt"))
    assert (stock.values, stock.skipped) == ({"MAT-1": {"quantity": 5}}, 2)
    assert "'add-delete' marks for deletion" in stock.notes and "'OLD-2', 'OLD-3'" in stock.notes
    assert list(read_input("price", sample("inventory-loader.txt"), marketplace="DE").values) == [
        ("MAT-1", "DE")
    ]


@pytest.mark.parametrize(
    ("column", "keep", "skip"),
    [
        ("update_delete", "PartialUpdate", "Delete"),
        ("::record_action", "Edit (Partial Update)", "Delete"),
        ("Aggiungi o elimina", "", "x"),
        ("operation", "anything", "DELETE"),
        ("is_deleted", False, True),
        ("audience", "ALL", "BZR"),
        ("price_type", "retail", "B2B"),
    ],
)
def test_a_column_that_changes_a_rows_meaning_counts_in_every_format(read_input, column, keep, skip):
    table = [["sku", "price", column], ["A", 5, keep], ["B", 6, skip]]
    records = [dict(zip(table[0], row, strict=True)) for row in table[1:]]
    for data, name in [
        (records, ""),
        (json.dumps(records), "a.json"),
        (workbook(Prices=table), "a.xlsx"),
        ("\n".join(",".join(map(str, row)) for row in table), "a.csv"),
    ]:
        found = read_input("price", data, name=name, marketplace="DE")
        assert (found.values, found.skipped) == ({("A", "DE"): {"price": "5.00"}}, 1)


def test_a_listing_marked_for_deletion_is_not_updated(read_input):
    row = {"marketplace": "DE", "add-delete": "d"}
    found = read_input(
        "listing", [row | {"sku": "A", "operation": "UPDATE"}, row | {"sku": "B", "operation": "DELETE"}]
    )
    assert (found.values, found.skipped) == ({("B", "DE"): {"operation": "DELETE"}}, 1)


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("inventory", "sku,quantity,add-delete\nA,1,weg", "not known to keep or to delete"),
        ("inventory", "sku,quantity,Location\nA,6,Shed\nA,6,Shop", "also has stock at another location"),
        ("inventory", "amazon-order-id,sku,quantity\n1,A,1", "the rows are orders"),
        ("inventory", "seller-sku,Warehouse-Condition-code,Quantity Available\nA,SELLABLE,9", "FBA"),
        ("price", "sku,country,Price (€)\nA,GB,5", "is not in GBP"),
        ("price", "sku,country,price_usd\nA,DE,5", "is not in EUR"),
        ("price", "sku;country;Preis;Währung\nA;DE;5;CHF", "'CHF' is not EUR"),
    ],
)
def test_a_meaning_that_cannot_be_honoured_is_refused(read_input, kind, text, cause):
    with pytest.raises(BadInput, match=cause):
        read_input(kind, text)


def test_the_template_gives_stock_and_its_stores_price_without_the_example(read_input):
    template = sample("price-and-quantity-template.xlsx")
    assert read_input("inventory", template, name="a.xlsm").values == {"MAT-1": {"quantity": 4, **OWN}}
    found = read_input("price", template, name="a.xlsm")
    assert found.values == {("MAT-1", "DE"): {"price": "19.90"}}
    assert "Row 6 ('ABC123') was not read" in found.notes
    with pytest.raises(BadInput, match=r"(?s)\(sheet 'Vorlage'\).*row 7, column marketplace"):
        read_input("price", template, stores=["GB"])


def test_a_template_for_several_stores_gives_each_its_regular_price(read_input):
    sale = [OFFER(GB, "ALL", "discounted_price", end) for end in ("value_with_tax", "start_at", "end_at")]
    rows = [
        SETTINGS,
        ["SKU", "Your Price"],
        [
            "contribution_sku#1.value",
            price(DE),
            price(DE, "B2B"),
            price(GB),
            price(FR),
            price("ATVPDKIKX0DER"),
            *sale,
        ],
        ["EXAMPLE", 50],
        ["A", 10, 7, 9, "junk", None, 8, "01/02/2027", "20/02/2027"],
        ["B"],
    ]
    found = read_input("price", workbook(Template=rows), former_marketplaces=["FR"])
    on_sale = {"sale_price": "8.00", "sale_start": "2027-02-01", "sale_end": "2027-02-20"}
    assert found.values == {("A", "DE"): {"price": "10.00"}, ("A", "GB"): {"price": "9.00", **on_sale}}
    assert found.skipped == 1


def test_a_template_without_its_first_rows_still_loses_only_the_example(read_input):
    header = "contribution_sku#1.value\tfulfillment_availability#1.quantity\n"
    assert quantities(read_input("inventory", f"{header}ABC123\t152\nA\t4\n")) == {"A": 4}
    assert quantities(read_input("inventory", f"{header}A\t4\n")) == {"A": 4}


def test_a_refusal_names_the_sheet_with_the_data_and_not_the_definitions(read_input):
    rows = [SETTINGS, ["SKU"], ["contribution_sku#1.value", "other"]]
    with pytest.raises(BadInput, match=r"(?s)sheet 'Vorlage'.*quantity: is missing"):
        read_input("inventory", workbook(Definitionen=[["SKU", "quantity"]], Vorlage=rows))


def test_shopifys_export_is_read_once_its_column_is_mapped(read_input):
    export = sample("shopify-inventory.csv")
    with pytest.raises(BadInput, match="--column quantity=NAME") as raised:
        read_input("inventory", export)
    assert all(repr(name) in str(raised.value) for name in export.decode().splitlines()[0].split(","))

    found = read_input("inventory", export, columns={"quantity": "Available (not editable)"})

    assert (found.values, found.skipped) == ({"MAT-1": {"quantity": 6}, "KORB-2": {}}, 1)
    assert "not stocked" in found.notes


def test_a_mapped_column_replaces_ours_and_an_empty_mapping_ignores_one(read_input):
    text = "sku,Item,quantity,Free %,Free,Country\n1,A,9,50,4,China\n"
    columns = {"sku": "item", "qty": "Free", "marketplace": ""}
    assert read_input("inventory", text, columns=columns).values == {"A": {"quantity": 4}}
    assert quantities(
        read_input("inventory", [{"item": "A", "Free": 4, "quantity": 9}], columns=columns)
    ) == {"A": 4}


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"Free": "quantity"}, "ours comes first"),
        ({"quantity": "Frei"}, "(?s)mapped to 'Frei', which is missing.*'Free'"),
        ({"lead_time_days": "Days"}, "mapped to 'Days'"),
        ({"quantity": ""}, "is needed"),
        ({"quantity": "Free", "qty": "sku"}, "mapped twice"),
        ({"quantity": "Free", "lead_time": "Free"}, "mapped twice"),
    ],
)
def test_a_bad_mapping_is_refused(read_input, columns, cause):
    with pytest.raises(BadInput, match=cause):
        read_input("inventory", "sku,quantity,Free\nA,1,2\n", columns=columns)


def test_sale_prices_alone_are_accepted(read_input):
    sale = {"sale_price": "8.00", "sale_start": "2027-02-01", "sale_end": "2027-02-02"}
    found = read_input("price", f"sku,marketplace,{','.join(sale)}\nA,DE,{','.join(sale.values())}\n")
    assert found.values == {("A", "DE"): sale}
    assert (
        read_input("price", [{"sku": "A", "marketplace": "DE", "title": "Mat", **sale}]).values
        == found.values
    )
    with pytest.raises(BadInput, match="'pricce' looks like a misspelling"):
        read_input("price", f"sku,marketplace,pricce,{','.join(sale)}\n")


@pytest.mark.parametrize("stores", [["DE"], ["DE", "GB"]])
def test_rows_for_a_marketplace_that_left_are_skipped_whatever_they_hold(read_input, stores):
    text = "sku,marketplace,quantity,as_of\nA,DE,0,\nA,FR,7,\nB,amazon.fr,x,soon\n,FR,1,\nC,FR,1,2,3\n"
    found = read_input("inventory", text, stores=stores, former_marketplaces=["FR", "DE"])
    assert (found.values, found.skipped) == ({"A": {"quantity": 0}, "B": {}, "C": {}}, 4)
    assert [change.marketplace for change in found.changes] == ["DE", None, None, None]
    assert "4 rows for FR, which is no longer" in found.notes
    with pytest.raises(BadInput, match="'IT' is not one of"):
        read_input("inventory", text + "D,IT,1,\n", stores=stores, former_marketplaces=["FR"])


def test_a_file_for_a_marketplace_that_left_is_not_taken_for_the_one_that_remains(read_input):
    report = sample("listings-report.txt")
    found = read_input("price", report, stores=["DE"], marketplace="FR", former_marketplaces=["FR"])
    assert (found.changes, found.skipped) == ([], 2)

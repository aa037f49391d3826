import re
from datetime import UTC, datetime

import pytest

from tests.support.paths import ROOT
from tests.support.settlements import days_ago, money, serve
from tests.support.simclock import SimClock

PAGE = (ROOT / "docs/reference/schema.md").read_text()
COLUMNS = """
    SELECT nspname || '.' || relname AS relation, obj_description(c.oid, 'pg_class') AS about,
           attname AS name, col_description(c.oid, attnum) AS comment
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    WHERE nspname IN ('raw', 'analytics', 'sellerflow') AND relkind IN ('r', 'p', 'v', 'm')
"""


@pytest.fixture
def clock():
    """The examples count back from the database's own today."""
    return SimClock(datetime.now(UTC))


@pytest.fixture
async def columns(shop):
    await shop.health()
    return shop.query(COLUMNS)


def test_every_table_view_and_column_has_a_comment(columns):
    assert len(columns) > 100
    assert {column.relation for column in columns if not column.about} == set()
    assert [(column.relation, column.name) for column in columns if not column.comment] == []


def test_the_page_has_a_section_for_each_table_and_view_that_names_its_columns(columns):
    sections = dict(re.findall(r"^### (\w+\.\w+)\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL))
    public = [column for column in columns if not column.relation.startswith("sellerflow.")]
    assert set(sections) == {column.relation for column in public}
    for relation, text in sections.items():
        borrowed = re.findall(r"The columns of `([\w.]+)`", text)
        cells = re.findall(
            r"^\| (`.*?) \|", text + "".join(sections[name] for name in borrowed), re.MULTILINE
        )
        named = set(re.findall(r"`(\w+)`", " ".join(cells)))
        assert named == {column.name for column in public if column.relation == relation}, relation


async def test_every_example_query_returns_rows(open_shop):
    shop = open_shop(apis=["ads", "sp_api"])
    shop.amazon.sp_api.finances.orders_per_day = 20
    await shop.night()
    examples = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)
    assert examples
    assert [example for example in examples if not shop.query(example)] == []


async def test_the_fees_query_finds_storage_under_both_of_its_names(open_shop):
    def fee(amount, *path):
        tree = []
        for name in reversed(path):
            tree = [{"breakdownType": name, "breakdownAmount": money(amount), "breakdowns": tree}]
        return {"transactionType": "ServiceFee", "items": [{"contexts": [{"sku": "A"}], "breakdowns": tree}]}

    shop = open_shop(apis=["sp_api"])
    fees = [
        fee(-1, "AmazonFees", "FBAStorageFee"),
        fee(-2, "FBAFees", "StorageBillingFee", "FBAStorageFee"),
        fee(-4, "AmazonFees", "Commission", "Base"),
        fee(-8, "AmazonFees", "FBAPerUnitFulfillmentFee", "Base"),
        fee(-16, "AmazonFees", "Commission", "Tax"),
        fee(32, "Tax", "OurPriceTax"),
    ]
    serve(shop, {days_ago(shop, 3): fees})
    await shop.night()
    (query,) = re.findall(r"Fees by SKU.*?```sql\n(.*?)```", PAGE, re.DOTALL)
    assert shop.query(query) == [
        ("A", "Commission", "Base", "EUR", -4),
        ("A", "Commission", "Tax", "EUR", -16),
        ("A", "FBAPerUnitFulfillmentFee", "Base", "EUR", -8),
        ("A", "FBAStorageFee", "FBAStorageFee", "EUR", -1),
        ("A", "StorageBillingFee", "FBAStorageFee", "EUR", -2),
    ]


def test_every_sales_figure_says_whether_it_holds_vat(columns):
    figures = [column for column in columns if column.name in ("sales", "ad_sales", "product_charges")]
    assert figures
    assert [(column.relation, column.name) for column in figures if "VAT" not in column.comment] == []

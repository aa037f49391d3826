"""All the SQL that the manual shows runs on a warehouse that a night has filled."""

from datetime import UTC, datetime

import psycopg
import pytest

from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from tests.docs.pages import Page, checkout
from tests.support.settlements import days_ago, money, serve
from tests.support.simclock import SimClock

SCHEMA_PAGE = "docs/reference/schema.md"

# What the examples take their reader to have.
READERS_OWN = """
    CREATE TABLE stock (sku text, on_hand integer, exported_at timestamptz);
    CREATE TABLE products (sku text, landed_cost numeric);
    CREATE TABLE ads (day date, country text, ad_type text, campaign_id text, spend numeric);
    CREATE TABLE raw.ad_spend_daily_old (LIKE raw.ad_spend_daily);
"""

# Statements that apply only in a special state, and the SQL that brings that state about.
PRECONDITIONS = {
    "ALTER TABLE sellerflow.listings": "ALTER VIEW analytics.listings SET SCHEMA sellerflow",
}


@pytest.fixture
def clock():
    """The manual's queries count back from the database's own today."""
    return SimClock(datetime.now(UTC))


def failures(database, page, *, must_return_rows=False):
    """Runs a page's SQL in order, rolls it back, and returns each statement that failed with its error."""
    failed = []
    with psycopg.connect(database) as connection, connection.transaction(force_rollback=True):
        connection.execute(READERS_OWN)
        for statement in page.sql():
            for start, precondition in PRECONDITIONS.items():
                if statement.startswith(start):
                    connection.execute(precondition)
            try:
                with connection.transaction():
                    if connection.execute(statement).rowcount < 1 and must_return_rows:
                        failed.append((statement, "no rows"))
            except psycopg.Error as error:
                failed.append((statement, error.diag.message_primary))
    return failed


async def record_held_price(shop):
    row = {"sku": "MAT-1", "marketplace": "DE", "price": "5.00", "min_price": "9.00"}
    async with shop.runtime() as runtime:
        await record(runtime, "eu", "price", read_input(runtime, "eu", "price", [row], None))


async def test_all_sql_runs_and_every_example_of_the_schema_returns_rows(open_shop):
    shop = open_shop(apis=["ads", "sp_api"])
    shop.amazon.sp_api.finances.orders_per_day = 20
    await shop.night()
    await record_held_price(shop)

    pages = checkout().pages
    assert len(pages[SCHEMA_PAGE].sql()) >= 8
    failed = {
        path: failures(shop.database, page, must_return_rows=path == SCHEMA_PAGE)
        for path, page in pages.items()
        if page.sql()
    }
    assert {path: errors for path, errors in failed.items() if errors} == {}


async def test_a_mistake_is_found_wherever_a_page_can_hold_sql(shop):
    await shop.health()
    page = Page(
        "```sql\nSELECT in_block FROM raw.ad_spend_daily;\n```\n"
        "`SELECT inline FROM stock`, but not the right `SELECT` alone.\n"
        "```sh\npsql -c 'SELECT in_shell FROM stock'  # It's a comment\n```\n"
        "```toml\n[accounts.eu.sources.price]\nquery = 'SELECT in_settings FROM stock'\n```\n"
        "```sql\nSELECT cost FROM raw.ad_spend_daily;\n```\n"
    )
    assert [error for _, error in failures(shop.database, page, must_return_rows=True)] == [
        *(f'column "{name}" does not exist' for name in ("in_block", "inline", "in_shell", "in_settings")),
        "no rows",
    ]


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
    (query,) = [sql for sql in checkout().pages[SCHEMA_PAGE].sql() if "settlement_item_breakdowns" in sql]
    assert shop.query(query) == [
        ("A", "Commission", "Base", "EUR", -4),
        ("A", "Commission", "Tax", "EUR", -16),
        ("A", "FBAPerUnitFulfillmentFee", "Base", "EUR", -8),
        ("A", "FBAStorageFee", "FBAStorageFee", "EUR", -1),
        ("A", "StorageBillingFee", "FBAStorageFee", "EUR", -2),
    ]

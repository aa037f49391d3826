"""Ad spend by SKU, costs, rates, and what makes a day incomplete."""

from datetime import date, timedelta
from decimal import Decimal

import psycopg
import pytest

from sellerflow.profit.settings import store_profit_settings
from tests.profit.profit_data import add_profile, add_spend, assert_identities, sale_sql
from tests.support.services import query
from tests.support.settlements import days_ago
from tests.support.shop import failures

REASONS = ("settlements_missing", "settlements_not_final", "ads_missing", "ads_not_final", "ads_not_split")
DAILY_MONEY = (
    "settlements_cash",
    "settlements_accrual",
    "ad_performance_daily",
    "campaign_performance_daily",
    "tacos_daily",
    "profit_by_sku_daily",
)


def test_spend_that_belongs_to_no_one_sku_stays_on_the_row_without_one(database):
    add_profile(database)
    add_spend(database, "2026-10-01", "SP", 5, [("a", "A", 4), ("b", "A", 2), ("c", "IDLE", 0)])
    add_spend(database, "2026-10-02", "SD", 9, [("a", "A", 6), ("a", "B", 6), ("b", "", 1), ("c", "C", 2)])
    add_spend(database, "2026-10-03", "SD", 3, [("a", "A", 1), ("a", "B", 2)])
    add_spend(database, "2026-10-04", "SB", 8, [("a", "A", 8)])

    rows = query(database, "SELECT date, sku, advertising, profit FROM analytics.profit_by_sku_daily")

    assert {(row.date.day, row.sku): row.advertising for row in rows} == {
        **{(1, "A"): -6, (1, None): 1},
        **{(2, "C"): -2, (2, None): -7},
        **{(3, "A"): -1, (3, "B"): -2},
        (4, None): -8,
    }
    assert all(row.profit == row.advertising for row in rows)


def test_a_sku_with_a_quotation_mark_meets_its_cost_and_its_ad_spend(database):
    add_profile(database)
    add_spend(database, "2026-10-20", "SP", 1, [("a", 'PAN-12"', 1)])
    query(database, sale_sql("a").replace("MUG", 'PAN-12\\"'))
    query(database, "INSERT INTO raw.seller_sku_costs VALUES ('', '', %s, '1970-01-01', 4, 'EUR')", 'PAN-12"')

    assert query(database, "SELECT sku, profit FROM analytics.profit_by_sku_daily") == [
        ('PAN-12"', 10 - 1 - 4)
    ]


def test_yen_have_no_fractions(database):
    query(database, sale_sql("a", price=1000).replace("'DE', 'EUR'", "'JP', 'EUR'").replace("EUR", "JPY"))
    query(database, """INSERT INTO sellerflow.profit_settings VALUES ('eu', '{"JP": 0.1}', false, 0)""")

    assert query(database, "SELECT sales, tax FROM analytics.profit_by_sku_daily") == [(909, 91)]


def test_the_view_takes_the_cost_that_unit_cost_gives(database):
    query(database, "".join(sale_sql(day, f"2026-10-0{day} 12:00Z") for day in range(1, 7)))
    query(
        database,
        """INSERT INTO raw.seller_sku_costs (account, marketplace, valid_from, unit_cost, sku, currency)
        SELECT account, marketplace, date '2026-09-30' + day, cost, 'MUG', 'EUR' FROM (VALUES
            ('', '', 2, 2), ('', '', 3, 3), ('eu', '', 4, 4), ('', 'DE', 5, 5), ('', '', 6, 60), ('eu', '', 6, 61),
            ('us', '', 1, 62), ('eu', 'FR', 1, 63)
        ) costs (account, marketplace, day, cost)""",
    )
    rows = query(
        database,
        """SELECT -cost_of_goods AS cost, unit_cost FROM analytics.profit_by_sku_daily
        LEFT JOIN sellerflow.unit_cost(account, marketplace, sku, date) ON true ORDER BY date""",
    )
    assert [row.cost for row in rows] == [row.unit_cost for row in rows] == [None, 2, 3, 4, 5, 5]


async def test_every_view_of_daily_money_gives_its_days_rate_even_to_a_role_that_may_read_only_views(shop):
    add_profile(shop.database)
    for day in ("2026-10-20", "2026-10-21"):
        add_spend(shop.database, day, "SP", 1)
        shop.query(sale_sql(day, f"{day} 12:00Z"))
    for rate in (("EUR", 1), ("GBP", Decimal("0.8"))):
        shop.query("INSERT INTO raw.ecb_exchange_rates VALUES (%s, '2026-10-20', %s, '2026-10-20')", *rate)

    async def rates(currency):
        shop.values["reporting_currency"] = currency
        async with shop.runtime() as runtime:
            await store_profit_settings(runtime)
        with psycopg.connect(shop.database) as connection, connection.transaction(force_rollback=True):
            connection.execute(
                "CREATE ROLE viewer; GRANT USAGE ON SCHEMA analytics TO viewer;"
                "GRANT SELECT ON ALL TABLES IN SCHEMA analytics TO viewer; SET LOCAL ROLE viewer"
            )
            views = (connection.execute(f"TABLE analytics.{view}") for view in DAILY_MONEY)
            return {
                frozenset((row[at], row[at + 1]) for row in view)
                for view in views
                for at in [[column.name for column in view.description].index("reporting_currency")]
            }

    assert await rates("GBP") == {frozenset({("GBP", Decimal("0.8")), ("GBP", None)})}
    assert await rates("EUR") == {frozenset({("EUR", 1)})}
    assert await rates(None) == {frozenset({(None, None)})}


async def test_storing_the_settings_again_writes_nothing_and_spares_an_account_that_is_left_out(open_shop):
    shop = open_shop({"eu": ["DE"], "na": ["US"]}, reporting_currency="EUR")
    shop.configure(accounts={name: {"profit": {"resellable_share": 0.1}} for name in ("eu", "na")})

    async def store():
        async with shop.runtime() as runtime:
            await store_profit_settings(runtime)
        return shop.query(
            "SELECT account, xmin::text FROM sellerflow.profit_settings "
            "UNION SELECT currency, xmin::text FROM sellerflow.reporting ORDER BY 1"
        )

    first = await store()
    del shop.values["accounts"]["na"]
    assert len(first) == 3 and await store() == first


def reasons(shop, marketplace, age):
    """Why a day is incomplete. Its rows, if it has any, must say the same."""
    day = days_ago(shop, age)
    (gaps,) = shop.query("SELECT * FROM sellerflow.profit_gaps('na', %s, %s)", marketplace, day)
    rows = f"SELECT {', '.join(gaps._fields)} FROM analytics.profit_by_sku_daily WHERE marketplace = %s AND date = %s"
    assert set(shop.query(rows, marketplace, day)) <= {gaps}
    found = {name for name in REASONS if getattr(gaps, name)}
    assert gaps.complete == (not found)
    return found


@pytest.mark.slow
async def test_a_night_of_the_sandbox_meets_the_identities_and_says_why_a_day_is_incomplete(open_shop):
    shop = open_shop({"na": ["US"]}, apis=["ads", "sp_api"], ads={"reports": ["campaigns", "products"]})
    assert not failures(await shop.night())

    assert_identities(shop.database)
    assert shop.query("SELECT FROM analytics.profit_by_sku_daily WHERE sku IS NOT NULL AND advertising < 0")
    assert [reasons(shop, "US", age) for age in (30, 6, 3, 0)] == [
        {"settlements_missing", "ads_missing"},
        set(),
        {"settlements_not_final", "ads_not_final"},
        {"settlements_missing", "ads_missing"},
    ]
    assert reasons(shop, None, 6) == set()

    # A day in Los Angeles ends in the next UTC day.
    shop.query("DELETE FROM sellerflow.settlement_days WHERE day = %s", days_ago(shop, 4))
    forget = """DELETE FROM sellerflow.coverage USING sellerflow.sources s
        WHERE s.id = source_id AND (report, product, day) = (%s, %s, %s)"""
    shop.query(forget, "products", "SP", days_ago(shop, 6))
    shop.query(forget, "products", "SB", days_ago(shop, 7))
    assert [reasons(shop, "US", age) for age in (7, 6, 5)] == [
        set(),
        {"ads_not_split"},
        {"settlements_missing"},
    ]
    shop.query(forget, "campaigns", "SB", days_ago(shop, 6))
    assert reasons(shop, "US", 6) == {"ads_not_split", "ads_missing"}

    shop.query("UPDATE sellerflow.ad_discoveries SET succeeded_at = NULL")
    assert reasons(shop, "CA", 7) == {"ads_missing"}


def test_a_week_reads_only_its_own_sums_and_no_transaction(database):
    query(database, sale_sql("a"))
    query(
        database,
        """CREATE TEMPORARY TABLE copies AS
        SELECT s.*, age, n FROM sellerflow.posted_sums s, generate_series(1, 400) age, generate_series(1, 20) n;
        UPDATE copies SET day = day - age, date = date - age, sku = n; ALTER TABLE copies DROP age, DROP n;
        INSERT INTO sellerflow.posted_sums SELECT * FROM copies ORDER BY day; ANALYZE sellerflow.posted_sums""",
    )
    week = "SELECT * FROM analytics.profit_by_sku_daily WHERE date BETWEEN %s AND %s"
    start = date(2026, 6, 1)
    (((plan,),),) = query(database, f"EXPLAIN (ANALYZE, FORMAT JSON) {week}", start, start + timedelta(6))

    def rows_read(node):
        own = node["Actual Loops"] * (node["Actual Rows"] + node.get("Rows Removed by Filter", 0))
        assert not node.get("Relation Name", "").startswith("settlement_")
        return own * (node.get("Relation Name") == "posted_sums") + sum(map(rows_read, node.get("Plans", ())))

    assert plan["Plan"]["Actual Rows"] == 140 and rows_read(plan["Plan"]) == 2 * 140

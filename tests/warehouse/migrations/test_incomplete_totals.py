"""A total that lacks an ad product is null or marked, and one that lacks nothing is given."""

from collections import defaultdict
from decimal import Decimal

import pytest
from bs4 import BeautifulSoup

from sellerflow.report.contents import read_report
from sellerflow.report.rendering import render_page
from sellerflow.sources.ads.history.importing import import_history
from tests.support.settlements import days_ago
from tests.support.shop import failures

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(open_shop, request):
    """It has only ads, unless the test is marked `with_sales`."""
    apis = getattr(request, "param", ["ads"])
    return open_shop(apis=apis, ads={"retries": 0, "poll_interval": "15m"}, settlements={"history_days": 12})


with_sales = pytest.mark.parametrize("shop", [["ads", "sp_api"]], ids=["with sales"], indirect=True)


def costs(shop):
    return dict(shop.query("SELECT date, ad_cost FROM analytics.tacos_daily WHERE ad_cost IS NOT NULL"))


def true_costs(shop, first, last):
    sums = defaultdict(Decimal)
    for (_, _, day), figures in shop.truth(days_ago(shop, first), days_ago(shop, last)).items():
        sums[day] += figures[2]
    return sums


def incomplete(shop):
    """The missing products of each day that has spend. It also checks that the three views agree."""
    rows = shop.query(
        "SELECT * FROM analytics.tacos_daily WHERE missing_products IS NOT NULL"
        " AND date IN (SELECT date FROM raw.ad_spend_daily)"
    )
    assert {(row.ad_cost, row.ad_sales, row.tacos) for row in rows} <= {(None, None, None)}
    for view in ("ad_performance_daily", "campaign_performance_daily"):
        marks = shop.query(f"SELECT DISTINCT date, complete FROM analytics.{view}")
        assert {day for day, complete in marks if complete is not True} == {row.date for row in rows}
    return {row.date: row.missing_products for row in rows}


def lacking(shop, first, last, *products):
    return {days_ago(shop, age): list(products) for age in range(last, first + 1)}


async def hatched_days(shop):
    async with shop.runtime() as runtime:
        page = BeautifulSoup(render_page(await read_report(runtime)), "html.parser")
    spans = {title.text.partition(":")[0] for title in page.select("#spend .gap title")}
    assert bool(spans) == ("The totals read low" in page.select_one("#spend").text)
    return spans


async def import_days(shop, product, ages, cost="5", **bounds):
    rows = [
        {"date": days_ago(shop, age), "ad_product": product, "campaign_id": "1", "cost": cost} for age in ages
    ]
    async with shop.runtime() as runtime:
        await import_history(runtime, rows, **bounds)


def fail(shop, product):
    shop.amazon.ads.fail_report = lambda report: report.product == product


@with_sales
async def test_a_product_that_fails_from_its_first_night_leaves_no_total_until_it_loads(shop):
    fail(shop, "SB")
    await shop.night()
    assert (costs(shop), incomplete(shop)) == ({}, lacking(shop, 7, 1, "SB"))
    assert await hatched_days(shop) == {"2026-10-26 to 2026-11-01"}

    fail(shop, None)
    assert not failures(await shop.night())
    assert (costs(shop), incomplete(shop), await hatched_days(shop)) == (true_costs(shop, 7, 1), {}, set())


async def test_a_product_that_starts_to_fail_costs_only_its_missing_days_and_none_once_skipped(shop):
    await shop.night()
    shop.skip_to(6)
    fail(shop, "SD")
    await shop.night()
    assert incomplete(shop) == lacking(shop, 1, 1, "SD")
    assert len(costs(shop)) == 7 and await hatched_days(shop) == {"2026-11-02"}

    shop.configure(accounts={"eu": {"ads": {"skip": ["SD"]}}})
    await shop.night()
    assert (incomplete(shop), await hatched_days(shop)) == ({}, set())
    assert costs(shop)[days_ago(shop, 1)] == true_costs(shop, 1, 1)[days_ago(shop, 1)]


async def test_a_product_skipped_from_the_start_is_not_missed_and_a_skipped_store_has_no_total(open_shop):
    shop = open_shop({"eu": ["DE", "FR"]}, apis=["ads", "sp_api"])
    shop.configure(accounts={"eu": {"ads": {"skip": ["DE:SB", "FR"]}}})
    await shop.night()
    assert shop.query(
        "SELECT marketplace, count(ad_cost) FROM analytics.tacos_daily GROUP BY 1 ORDER BY 1"
    ) == [("DE", 7), ("FR", 0)]


@pytest.mark.parametrize("advertised", [True, False])
async def test_days_before_amazons_retention_lack_a_product_only_if_it_was_in_use(open_shop, advertised):
    shop = open_shop(ads={"history_days": 68}, sandbox={"campaigns": 1})
    if not advertised:
        shop.amazon.ads.ineligible = {("DE", "SB"): "empty", ("DE", "SD"): "empty"}
    assert not failures(await shop.night())
    old = lacking(shop, 65, 61, "SB") | lacking(shop, 68, 66, "SB", "SD") if advertised else {}
    assert incomplete(shop) == old
    assert costs(shop) == true_costs(shop, 60 if advertised else 68, 1)


async def test_a_second_profile_must_be_loaded_too(shop):
    second = shop.amazon.ads.add_profile("eu", "DE")
    shop.amazon.ads.fail_report = lambda r: (r.profile_id, r.product) == (second.profile_id, "SP")
    await shop.night()
    assert incomplete(shop) == lacking(shop, 7, 1, "SP")

    fail(shop, None)
    await shop.night()
    assert costs(shop) == true_costs(shop, 7, 1)

    shop.amazon.ads.profiles.remove(second)
    shop.skip_to(6)
    await shop.night()
    assert incomplete(shop) == lacking(shop, 1, 1, "SB", "SD", "SP")

    shop.configure(accounts={"eu": {"ads": {"skip": [second.profile_id]}}})
    await shop.night()
    assert incomplete(shop) == {}


async def test_imported_days_need_every_product_that_is_in_use(shop):
    await import_days(shop, "SP", [100, 99])
    assert incomplete(shop) == lacking(shop, 100, 99, "SB", "SD")

    shop.amazon.ads.ineligible["DE", "SD"] = "empty"
    await shop.night()
    assert incomplete(shop) == lacking(shop, 100, 99, "SB")

    await import_days(shop, "SB", [99], cost="0", start=days_ago(shop, 100), end=days_ago(shop, 99))
    assert incomplete(shop) == {}
    assert costs(shop)[days_ago(shop, 100)] == 5

    await import_days(shop, "SP", [20])
    assert await hatched_days(shop) == {"2026-10-13"}


@pytest.mark.parametrize("answer", ["400", "401"])
async def test_a_product_that_the_seller_may_not_use_costs_no_total_but_its_5xx_does(shop, answer):
    shop.amazon.ads.ineligible["DE", "SB"] = answer
    await shop.night()
    before = true_costs(shop, 7, 1)
    assert (costs(shop), incomplete(shop), await hatched_days(shop)) == (before, {}, set())

    shop.skip_to(6)
    shop.amazon.faults.add("create_report", "error", product="SB")
    await shop.night()
    assert incomplete(shop) == lacking(shop, 1, 1, "SB")


@with_sales
async def test_one_day_reads_only_the_rows_around_it(shop):
    await shop.night()
    shop.query("""
        INSERT INTO raw.ad_spend_daily (account, profile_id, marketplace, ad_product, date, campaign_id, currency, cost)
        SELECT 'eu', owner, 'DE', product, date '2026-10-01' - age, campaign, 'EUR', 1
        FROM sellerflow.sources, generate_series(1, 400) age, generate_series(1, 10) campaign WHERE kind = 'ads';
        INSERT INTO sellerflow.coverage
        SELECT id, date '2026-10-01' - age, now(), 'v3' FROM sellerflow.sources, generate_series(1, 400) age;
        INSERT INTO sellerflow.settlement_days
        SELECT 'eu', date '2026-10-01' - age, now() FROM generate_series(1, 2000) age;
        INSERT INTO raw.settlement_events (account, transaction_id, order_id, status, day, posted_at, transaction_type,
            marketplace, currency, amount, product_charges, is_payout, first_seen_at, changed_at, fingerprint)
        SELECT 'eu', concat(age, '-', n), concat(age, '-', n), 'RELEASED', day, day + time '12:00Z', 'Shipment',
            'DE', 'EUR', 4, 5, false, now(), now(), ''
        FROM generate_series(1, 400) age, generate_series(1, 30) n, LATERAL (SELECT date '2026-10-01' - age AS day) d;
        ANALYZE
    """)
    one_day = "SELECT * FROM analytics.tacos_daily WHERE date = '2026-06-01'"
    assert [(row.ad_cost, row.sales) for row in shop.query(one_day)] == [(30, 150)]

    def rows_read(node):
        if table := node.get("Relation Name"):
            read[table] += node["Actual Loops"] * (
                node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
            )
        for child in node.get("Plans", ()):
            rows_read(child)

    read = defaultdict(int)
    rows_read(shop.query(f"EXPLAIN (ANALYZE, FORMAT JSON) {one_day}")[0][0][0]["Plan"])
    # Of 12,000 rows in each table, 1,600 of coverage and 2,000 settlement days.
    assert 0 < read["ad_spend_daily"] < 100 and 0 < read["settlement_events"] < 200, read
    assert read["coverage"] < 20 and read["settlement_days"] < 20, read

    # Compiling a plan takes longer than running it. A tenth of jit_above_cost leaves room for a larger shop.
    for where in ("WHERE date >= '2026-09-01'", ""):
        (((plan,),),) = shop.query(f"EXPLAIN (FORMAT JSON) SELECT * FROM analytics.tacos_daily {where}")
        assert plan["Plan"]["Total Cost"] < 10_000

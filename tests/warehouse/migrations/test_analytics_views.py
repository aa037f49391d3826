from collections import defaultdict
from decimal import Decimal
from zoneinfo import ZoneInfo

from tests.support.settlements import days_ago


async def test_ratios_divide_sums_keep_currencies_apart_and_are_null_over_zero(shop):
    await shop.health()
    shop.query(
        "INSERT INTO raw.ad_spend_daily (account, profile_id, marketplace, ad_product, date, campaign_id, currency,"
        " impressions, clicks, cost, sales) VALUES"
        " ('eu', '1', 'DE', 'SP', '2026-11-01', 'a', 'EUR', 100, 1, 2, 10),"
        " ('eu', '1', 'DE', 'SP', '2026-11-01', 'b', 'EUR', 900, 3, 3, 0),"
        " ('eu', '1', 'DE', 'SP', '2026-11-01', 'c', 'USD', 0, 0, 0, 0)"
    )
    ratios = "ctr::float, cpc::float, acos::float, roas::float"
    assert shop.query(f"SELECT currency, cost, {ratios} FROM analytics.ad_performance_daily ORDER BY 1") == [
        ("EUR", 5, 0.004, 1.25, 0.5, 2),
        ("USD", 0, None, None, None, None),
    ]
    assert shop.query(
        f"SELECT campaign_id, {ratios} FROM analytics.campaign_performance_daily ORDER BY 1"
    ) == [
        ("a", 0.01, 2, 0.2, 5),
        ("b", 0.003333, 1, None, 0),
        ("c", None, None, None, None),
    ]


async def test_tacos_cuts_sales_into_the_profiles_days_and_says_what_is_not_known(open_shop):
    shop = open_shop({"na": ["US", "CA"]}, apis=["ads", "sp_api"], settlements={"history_days": 9})
    await shop.night()
    zone, sales, cost = ZoneInfo("America/Los_Angeles"), defaultdict(Decimal), defaultdict(Decimal)
    for row in shop.amazon.sp_api.finances.transactions("na", days_ago(shop, 9), days_ago(shop, 0)):
        if row.type == "Shipment" and not row.deferred_id:
            goods = Decimal(sum(item.parts[0].amount for item in row.items)) / 100
            sales[row.marketplace, row.posted_at.astimezone(zone).date()] += goods
    for (marketplace, _, day), figures in shop.truth(days_ago(shop, 8), days_ago(shop, 2)).items():
        cost[marketplace, day] += figures[2]
    rows = {(row.marketplace, row.date): row for row in shop.query("SELECT * FROM analytics.tacos_daily")}
    assert {(row.marketplace, row.currency, row.timezone) for row in rows.values()} == {
        ("US", "USD", zone.key),
        ("CA", "CAD", zone.key),
    }
    assert len(cost) == 14
    for key, spend in cost.items():
        assert (rows[key].ad_cost, rows[key].sales) == (spend, sales[key])
        assert rows[key].tacos == (round(spend / sales[key], 6) if sales[key] else None)
        assert rows[key].sales_final == (key[1] <= days_ago(shop, 4))
    before_ads, half_read = rows["US", days_ago(shop, 9)], rows["US", days_ago(shop, 10)]
    assert (before_ads.ad_cost, before_ads.sales, before_ads.tacos) == (
        None,
        sales["US", before_ads.date],
        None,
    )
    assert (half_read.sales, half_read.sales_final) == (None, False)
    shop.query("DELETE FROM raw.ad_spend_daily")
    assert shop.query(
        "SELECT DISTINCT ad_cost, tacos FROM analytics.tacos_daily WHERE date = %s", days_ago(shop, 5)
    ) == [(0, 0)]

from collections import Counter
from decimal import Decimal

import psycopg
import pytest

from tests.support.shop import failures
from tests.warehouse.stock_cover_rows import Rows


@pytest.fixture
def rows(open_shop, database):
    with psycopg.connect(database, autocommit=True) as connection:
        yield Rows(open_shop({"eu": ["DE", "PL", "GB"]}, apis=("sp_api",)), connection)


def cover(rows, columns):
    found = rows.shop.query(f"SELECT pool, sku, {columns} FROM analytics.stock_cover")
    assert len({row[:2] for row in found}) == len(found)
    return {row[:2]: row[2:] for row in found}


async def test_a_small_shop_worked_out_by_hand(rows):
    await rows.merchant({"BOTH": 12, "OWN": 6})
    await rows.fba(DE={"BOTH": 30, "FBA": 9, "IDLE": 5}, PL={"BOTH": 30}, GB={"BOTH": 0})
    assert set(cover(rows, "units_per_day, ad_cost, ad_clicks").values()) == {(None, None, None)}
    # Of the last 14 days, ten are loaded. The sale on a missing day and the older one do not count.
    rows.orders(
        [*range(1, 9), 13, 14, 15],
        ("DE", "BOTH", 20, "Amazon", 1),
        ("PL", "BOTH", 5, "Amazon", 14),
        # France is not in the settings, and sells from the same stock.
        ("FR", "BOTH", 5, "Amazon", 14),
        ("GB", "BOTH", 10, "Merchant", 2),
        ("DE", "FBA", 20, "Amazon", 3),
        *(("DE", "FBA", 99, "Amazon", ago) for ago in (0, 10, 15)),
    )
    rows.orders([], ("DE", "FBA", 99, "Amazon", 2), status="Cancelled")
    for code, costs, ago in (("DE", {"BOTH": 5, "FBA": 2}, 1), ("DE", {"FBA": 3}, 7), ("DE", {"FBA": 99}, 8)):
        rows.ads(code, costs, ago)
    rows.ads("PL", {"BOTH": 40})
    rows.shop.skip_to(6, days=40)

    columns = "merchant_stock, fba_stock, stock, units_per_day, days_of_cover, ad_cost, currency"
    assert cover(rows, columns) == {
        # FBA lasts 30 / 3 days, and the merchant stock 12 / (3 + 1) more.
        ("EU", "BOTH"): (12, 30, 42, 3, 13, None, None),
        ("GB", "BOTH"): (12, 0, 12, 1, 3, None, None),
        ("EU", "FBA"): (None, 9, 9, 2, Decimal("4.5"), 5, "EUR"),
        ("EU", "IDLE"): (None, 5, 5, 0, None, 0, None),
        ("EU", "OWN"): (6, None, 6, 0, None, 0, None),
        ("GB", "OWN"): (6, None, 6, 0, None, None, None),
    }
    assert cover(rows, "ad_cost_by_currency")["EU", "BOTH"] == ({"EUR": 5, "PLN": 40},)
    rows.insert("sellerflow.reporting", currency="EUR")
    assert cover(rows, "ad_cost")["EU", "BOTH"] == (None,)
    for currency, rate in (("EUR", 1), ("PLN", 4)):
        day = rows.day(41)
        rows.insert("raw.ecb_exchange_rates", currency=currency, date=day, per_euro=rate, rate_date=day)
    assert cover(rows, "ad_cost, currency")["EU", "BOTH"] == (15, "EUR")


async def test_stock_is_unknown_while_a_channel_that_the_sku_uses_is(rows):
    await rows.merchant(dict.fromkeys(("SKIPPED", "SOLD-FBA", "OWN", "HELD", "READ", "OLD-READING"), 0))
    await rows.merchant({"AT-AMAZON": 0})
    await rows.fba(DE={"SKIPPED": 8, "SOLD-OWN": 0}, GB={"X": 1})
    rows.shop.skip_to(6)
    await rows.fba(DE={"SOLD-OWN": 0}, GB={"X": 1})
    rows.orders([1], ("DE", "SOLD-FBA", 1, "Amazon", 1), ("DE", "SOLD-OWN", 1, "Merchant", 1))
    rows.ads("DE", {"ONLY-ADS": 1})
    for sku, change in {
        "AT-AMAZON": "fba = true",
        "HELD": "held = 'too many zeros'",
        "READ": "live = 7, live_at = as_of + interval '1 minute'",
        "OLD-READING": "live = 7, live_at = as_of - interval '1 minute'",
    }.items():
        rows.connection.execute(f"UPDATE sellerflow.feed_items SET {change} WHERE sku = %s", [sku])

    found = {sku: each for (pool, sku), each in cover(rows, "stock, days_of_cover").items() if pool == "EU"}

    unknown = dict.fromkeys(
        ("SKIPPED", "SOLD-FBA", "SOLD-OWN", "HELD", "AT-AMAZON", "ONLY-ADS"), (None, None)
    )
    assert found == unknown | {"OWN": (0, 0), "OLD-READING": (0, 0), "READ": (7, None)}


async def test_units_come_from_settlements_where_orders_are_not_pulled_or_have_stopped(open_shop, database):
    shop = open_shop(apis=("sp_api",))
    shop.amazon.trade.deferred_share = 0.5
    assert not failures(await shop.night())
    with psycopg.connect(database, autocommit=True) as connection:
        rows = Rows(shop, connection)
        rows.orders([20], ("DE", "OLD", 1, "Amazon", 20))
        sold = Counter()
        for order in shop.amazon.trade.orders("eu", rows.day(9), rows.day(0)):
            if order.ships_at and rows.day(7) <= order.ships_at.date() <= rows.day(3):
                for line in order.shipped_lines:
                    sold[line.product.sku] += line.quantity

        old, new = next(sku for sku in sold if '"' not in sku), 'PAN-12"'
        sold[new] = sold.pop(old)
        connection.execute("UPDATE raw.settlement_items SET sku = %s WHERE sku = %s", ['PAN-12\\"', old])

        assert cover(rows, "units_per_day * 5, units_from, units_until") == {
            ("merchant", sku): (units, "settlements", rows.day(3)) for sku, units in sold.items()
        }
        rows.orders([1], ("DE", "NEW", 3, "Amazon", 1))
        assert cover(rows, "units_per_day, units_from") == {("merchant", "NEW"): (3, "orders")}

from unittest.mock import patch

import psycopg
import pytest

from deployments.output.health import show_health
from sellerflow.jobs.judges import empty_shelf
from sellerflow.report.contents import read_report
from sellerflow.report.rendering import render_page
from tests.support.shop import failures
from tests.warehouse.stock_cover_rows import Rows

NAME = "stock eu advertised SKUs"


@pytest.fixture
def shop(open_shop, webhook):
    ads = {"reports": ["campaigns", "products"]}
    shop = open_shop({"eu": ["DE", "GB"]}, apis=("ads", "sp_api"), alerts={"urls": [webhook.url]}, ads=ads)
    shop.configure(
        accounts={"eu": {"settlements": False, "feed_mode": "shadow", "ads": {"skip": ["SB", "SD"]}}}
    )
    return shop


@pytest.fixture
def rows(shop):
    with psycopg.connect(shop.database, autocommit=True) as connection:
        yield Rows(shop, connection)


async def warning(shop):
    return next((each for each in (await shop.health()).verdicts if each.name == NAME), None)


@pytest.fixture
def sent(shop, check, webhook):
    """Runs a check, and returns the messages with this warning that it sent."""

    async def sent_():
        shop.clock.advance(minutes=1)
        webhook.accepted.clear()
        await check(scheduled=True)
        return [body for body in webhook.bodies if "WARNING  stock eu" in body]

    return sent_


@pytest.mark.slow
async def test_the_sandbox_shop_is_warned_of_its_sold_out_product(shop, sent, capsys):
    shop.configure(accounts={"eu": {"pull": ["fba_stock"], "marketplaces": ["DE"], "ads": {"skip": ["GB"]}}})
    assert not failures(await shop.night())
    empty = [each.product.sku for each in shop.amazon.trade.fba_stock("eu", "DE") if not each.fulfillable]

    (body,) = await sent()

    assert empty and all(sku in body for sku in empty) and "EUR (EU, none left" in body
    async with shop.runtime() as runtime:
        report = await read_report(runtime)
    show_health(report.health)
    assert report.health.healthy
    assert empty[0] in capsys.readouterr().out and "(EU, none left" in render_page(report)


async def test_two_hundred_merchant_skus_are_one_message_with_the_largest_spend_first(rows, sent):
    costs = {f"S{number}": number for number in range(1, 200)} | {"<!channel> @all": 500}
    await rows.merchant(dict.fromkeys(costs, 0) | {"NO-ADS": 0})
    rows.ads("DE", costs)

    (body,) = await sent()

    assert "200 SKUs with no stock" in body and "<!" not in body and "@all" not in body
    assert "500.00 EUR (none left), S199 199.00 EUR (none left), S198" in body and "and 196 more" in body
    assert not await sent()


async def test_a_check_works_out_the_shortages_once(rows, sent):
    await rows.merchant({"A": 0})
    rows.ads("DE", {"A": 9})

    with patch.object(empty_shelf, "_read_short", side_effect=empty_shelf._read_short) as read:
        assert await sent()

    assert read.call_count == 1


async def test_each_shortage_is_sent_once(rows, sent):
    async def stock(**quantities):
        await rows.merchant(quantities)
        return await sent()

    await rows.merchant({"A": 50, "B": 0})
    rows.orders([1], ("DE", "A", 2, "Merchant", 1))
    rows.ads("DE", {"A": 9, "B": 1})
    assert await sent()
    (body,) = await stock(A=14)
    assert (
        "1 SKU with stock for 7 days or less" in body and "(7.0 days left)" in body and "Newest: A." in body
    )
    assert "B 1.00 EUR (none left), A 9.00 EUR" in body
    rows.orders([2])
    assert not await stock(A=13), "slower sales hide it for now"
    assert not await stock(A=3), "it was not restocked, so this is the same shortage"
    assert "2 SKUs with no stock" in (await stock(A=0))[0]
    assert not await stock(A=90), "the end of one shortage is no news of the other"
    assert await stock(A=0)


async def test_no_warning_for_stock_in_the_other_channel_or_for_old_figures(shop, rows):
    await rows.merchant({"OWN": 5, "AT-AMAZON": 0, "NONE": 0})
    rows.ads("DE", dict.fromkeys(("OWN", "AT-AMAZON", "NONE", "UNKNOWN"), 3))
    rows.ads("GB", {"AT-AMAZON": 4})
    shop.configure(accounts={"eu": {"pull": ["fba_stock"]}})
    assert not await warning(shop), "FBA stock has not been read yet"
    places = {"DE": {"OWN": 0, "AT-AMAZON": 5, "NONE": 0}, "GB": {"AT-AMAZON": 0}}
    await rows.fba(**places)
    assert (await warning(shop)).reason.endswith(
        "2 SKUs with no stock. Last week's cost: AT-AMAZON 4.00 GBP (GB, none left, 4 inbound), "
        "NONE 3.00 EUR (EU, none left, 4 inbound)"
    )

    shop.clock.advance(hours=27)
    await rows.fba(**places)
    assert not await warning(shop), "the merchant stock is old"
    shop.clock.advance(hours=27)
    await rows.merchant({"AT-AMAZON": 0, "NONE": 0})
    assert not await warning(shop), "the FBA stock is old"
    shop.configure(stock_cover={"max_age": "72h"})
    assert await warning(shop)
    shop.skip_to(6)
    assert not await warning(shop), "the ads have not spent for three days"


async def test_a_sku_that_is_short_in_two_pools_is_said_to_count_twice(shop, rows):
    shop.configure(accounts={"eu": {"pull": ["fba_stock"]}})
    rows.ads("DE", {"A": 3})
    rows.ads("GB", {"A": 4})
    await rows.fba(DE={"A": 0}, GB={"A": 0})
    assert "2 SKUs with no stock, counting a SKU once for each pool." in (await warning(shop)).reason


async def test_a_quantity_holds_for_as_long_as_a_feed_of_changes_goes_on(shop, rows):
    await rows.merchant({"A": 0})
    shop.skip_to(6, days=5)
    await rows.merchant({"B": 1})
    rows.ads("DE", {"A": 1})

    assert "A 1.00 EUR (none left)" in (await warning(shop)).reason


async def test_the_number_of_days_is_a_setting(shop, rows):
    await rows.merchant({"A": 20, "B": 1})
    rows.orders([1], ("DE", "A", 2, "Merchant", 1), ("DE", "B", 50, "Merchant", 1))
    rows.ads("DE", {"A": 1, "B": 1})
    for days, expected in ((10, "2 SKUs"), (9, "1 SKU ")):
        shop.configure(stock_cover={"warn_days": days})
        assert expected in (await warning(shop)).reason
    shop.configure(stock_cover={"warn_days": 0})
    assert not await warning(shop)


async def test_without_the_products_report_it_says_so_and_sends_nothing(shop, rows, sent):
    shop.configure(ads={"reports": ["campaigns"]})
    assert not await warning(shop)
    await rows.merchant({"A": 0})

    assert 'Add "products" to ads.reports' in (await warning(shop)).fix
    assert not await sent()
    shop.configure(stock_cover={"warn": False})
    assert not await warning(shop)

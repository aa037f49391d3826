"""The business page of a simulated shop, against the views that it is made from."""

import re

import pytest
from bs4 import BeautifulSoup

from sellerflow.report.contents import read_report
from sellerflow.report.rendering import render_page
from sellerflow.sources.costs.importing import import_costs
from tests.support.shop import failures

RECENT = ("2026-10-03", "2026-11-01")
COMPARED = (("2026-10-03", "2026-10-29"), ("2026-09-05", "2026-10-01"))
TOTALS = """SELECT sum(sales * exchange_rate) AS sales, sum(profit * exchange_rate) AS profit,
    -sum(advertising * exchange_rate) AS ads FROM analytics.profit_by_sku_daily WHERE date BETWEEN %s AND %s"""


async def file_of(shop):
    async with shop.runtime() as runtime:
        return BeautifulSoup(render_page(await read_report(runtime)), "html.parser")


def texts(page, selector):
    return [" ".join(each.get_text(" ").split()) for each in page.select(selector)]


def card(page, title):
    return page.find("h2", string=title).parent


async def set_costs(shop, skus):
    costs = shop.amazon.trade.unit_costs("eu")
    rows = [{"sku": sku, "unit_cost": costs[sku].amount, "currency": costs[sku].currency} for sku in skus]
    async with shop.runtime() as runtime:
        await import_costs(runtime, rows)


async def test_with_no_money_health_comes_first_and_each_absent_source_says_how_to_turn_it_on(shop):
    shop.configure(accounts={"eu": {"ads": {"skip": ["SB", "SD"]}}})
    await shop.night()

    page = await file_of(shop)

    assert [each["id"] for each in page("article")] == ["health", "business"]
    assert texts(page, "#business h1") == ["No profit to show yet"]
    assert texts(page, "#business code") == ["accounts.eu.sp_api", "accounts.eu.pull", "accounts.eu.pull"]
    assert '"fba_stock"' in card(page, "Stock cover").text and '"payouts"' in card(page, "Payouts").text


async def test_a_fault_in_the_business_page_is_named_and_the_health_page_is_still_written(shop):
    shop.query(
        "INSERT INTO raw.amazon_payouts (account, group_id, status, ended_at, currency, amount, first_seen_at, "
        "changed_at) VALUES ('eu', 'G', 'Closed', %s, 'EUR', 'NaN', %s, %s)",
        *[RECENT[1]] * 3,
    )

    page = await file_of(shop)

    assert texts(page, ".caveats")[0].startswith("This could not be drawn: unexpected InvalidOperation")
    assert "Alert channels" in texts(page, "#health h2")


@pytest.mark.slow
async def test_a_shop_with_every_source_gets_its_figures_and_hears_what_they_lack(open_shop):
    shop = open_shop(
        {"eu": ["DE", "GB"]},
        apis=("ads", "sp_api"),
        reporting_currency="EUR",
        ads={"history_days": 61, "reports": ["campaigns", "products"]},
        settlements={"history_days": 62, "gap_time": "24h"},
        payouts={"history_days": 50},
    )
    shop.configure(accounts={"eu": {"pull": ["fba_stock", "payouts"], "ads": {"skip": ["SB", "SD"]}}})
    shop.amazon.trade.orders_per_day = 2
    assert not failures(await shop.night())
    best, *others = shop.amazon.trade.unit_costs("eu")
    await set_costs(shop, others)

    page = await file_of(shop)

    assert [each["id"] for each in page("article")] == ["business", "health"]
    assert page.h1.text.endswith("before some unknown costs")
    assert texts(card(page, "Sold without a cost"), "td.label") == [best]
    assert "sellerflow costs import FILE" in texts(page, ".caveats code")

    await set_costs(shop, [best])
    shop.query("UPDATE raw.amazon_payouts SET amount = amount + 12.5 WHERE group_id = %s", oldest_tie(shop))
    page = await file_of(shop)

    now, final, before = (shop.query(TOTALS, *days)[0] for days in (RECENT, *COMPARED))
    shares = [f"{each / now.sales:.1%}" for each in (now.profit, now.ads)]
    assert page.h1.text == f"You made €{now.profit:,.0f}" and not page.select("#business .warning")
    assert texts(page, ".tiles .figure") == [f"€{now.profit:,.0f}", f"€{now.sales:,.0f}", *shares]
    assert "3 Oct to 29 Oct with 5 Sep to 1 Oct" in texts(page, ".comparison")[0]
    assert (
        texts(page, ".change")[1]
        == f"{'▲' if final.sales > before.sales else '▼'} {abs(final.sales / before.sales - 1):.1%}"
    )
    assert texts(page, ".waterfall .result b") == [f"€{now.profit:,.2f}"]
    assert texts(page, ".weeks .partial small") == ["has gaps", "not final"]
    assert "Not final" in texts(page, ".caveats")[0]
    assert sorted(texts(page, ".stores td.label")) == ["Germany", "United Kingdom"]
    (empty, *_) = shop.query("SELECT array_agg(sku) AS skus FROM analytics.stock_cover WHERE stock = 0")
    stock = card(page, "Stock cover").select_one("tbody tr")
    assert (stock.bdi.text in empty.skus, texts(stock, ".figure")) == (True, ["Sold out"])
    assert "once for each pool" in card(page, "Stock cover").text
    first, *rest = texts(card(page, "Payouts"), "tbody tr")
    assert first.endswith("12.50 above its transactions") and any(
        row.endswith("Matches its transactions") for row in rest
    )
    (paid,) = shop.query(
        "SELECT sum(amount * exchange_rate) FROM analytics.payouts WHERE amount > 0 AND date BETWEEN %s AND %s",
        *RECENT,
    )
    assert f": €{paid.sum:,.0f}." in card(page, "Payouts").p.text

    del shop.values["reporting_currency"]
    shop.skip_to(6, days=5)
    shop.query("UPDATE raw.amazon_payouts SET transfer_status = 'Failed' WHERE currency = 'GBP'")
    page = await file_of(shop)

    assert page.h1.text == "Your results in 2 currencies"
    for each in page.select(".currency"):
        assert {"EUR": "£", "GBP": "€"}[each.b.text] not in each.text
    assert "reporting_currency" in texts(page, ".caveats code")
    assert "8 Oct to 29 Oct with 10 Sep to 1 Oct" in texts(page, ".comparison")[0]
    assert "may be out of date" in texts(page, "#business .warning")[0]
    assert "last read 2 Nov" in card(page, "Stock cover").text
    assert "The transfer failed" in card(page, "Payouts").text
    assert re.fullmatch(r".*: €[\d,]+, without £[\d,]+ whose transfer failed\.", card(page, "Payouts").p.text)


def oldest_tie(shop):
    return shop.query("SELECT group_id FROM analytics.payouts WHERE state = 'ties' ORDER BY date")[0].group_id

"""What the page says, against what happened in the sandbox."""

from datetime import date, timedelta

from bs4 import BeautifulSoup

from blocks.channels import send
from sellerflow.jobs.alerting import check_and_alert
from sellerflow.report.contents import read_report
from sellerflow.report.rendering import render_page
from sellerflow.sandbox import Issue


def words(page, selector):
    return " ".join(" ".join(each.get_text(" ") for each in page.select(selector)).split())


def tips(page, selector):
    return [title.text for title in page.select(f"{selector} title")]


async def test_the_calendar_tells_loaded_idle_missing_and_lost_days_apart(open_shop, page_of):
    shop = open_shop(ads={"history_days": 10})
    shop.configure(accounts={"eu": {"ads": {"skip": ["SB", "SD"]}}})
    shop.amazon.ads.edit_rows = lambda _, rows: [row for row in rows if row["date"] != "2026-10-28"]
    await shop.night()
    shop.skip_to(6, days=14)

    page = await page_of(shop)

    assert tips(page, "#coverage figure") == [
        "SP 2026-10-23 to 2026-10-27: loaded",
        "SP 2026-10-28: no spend",
        "SP 2026-10-29 to 2026-11-01: loaded",
        "SP 2026-11-02 to 2026-11-05: lost for good",
        "SP 2026-11-06 to 2026-11-14: missing",
        "SP 2026-11-15: not due, or before the history",
    ]
    assert "1 of 1 sources is stale" in page.h1.text
    assert "Run sellerflow nightly" in words(page, ".problems .stale")
    assert tips(page, "#spend .gap") == ["2026-11-02 to 2026-11-14: not all is loaded"] * 2
    assert len(tips(page, "#spend .spend")) == 10


async def test_a_report_gets_its_own_row_only_when_its_gaps_differ(open_shop, page_of):
    shop = open_shop(ads={"reports": ["campaigns", "ad_groups", "placements"], "retries": 0})
    shop.amazon.ads.fail_report = lambda report: (report.product, report.report) == ("SB", "ad_groups")
    await shop.night()

    page = await page_of(shop)

    assert words(page, "#coverage figure .strong") == "SP SB SB SD"
    assert "ad_groups Missing 6 days (2026-10-26 to 2026-10-31)" in words(page, "#coverage figure text")


async def test_each_currency_has_its_own_totals(open_shop, page_of):
    shop = open_shop({"eu": ["DE", "FR", "GB"]})
    await shop.night()
    truth = shop.amazon.ads.totals(date(2026, 10, 26), date(2026, 11, 1))

    pictures = (await page_of(shop)).select("#spend figure")

    for picture, (currency, codes) in zip(pictures, [("EUR", ["DE", "FR"]), ("GBP", ["GB"])], strict=True):
        days = [totals for key, totals in truth.items() if key[0] in codes]
        assert f"Spend {sum(day.cost for day in days):,.2f} {currency}" in picture.text
        assert f"Sales {sum(day.sales for day in days):,.2f} {currency}" in picture.text


async def test_queue_times_are_drawn_against_max_wait(open_shop, page_of):
    shop = open_shop()
    await shop.night()
    assert "Longest 14 min, 16 min under max_wait" in words(await page_of(shop), "#queue")
    shop.skip_to(6)
    times = {"SP": timedelta(minutes=40), "SB": timedelta(minutes=10)}
    shop.amazon.ads.queue_time = lambda report: times.get(report.product)
    await shop.night()

    page = await page_of(shop)

    assert "Longest 40 min, 10 min over max_wait" in words(page, "#queue")
    assert tips(page, "#queue .over") == ["3 Nov: median 10 min, longest 40 min"]
    assert tips(page, "#queue .unfinished") == ["3 Nov: 1 unfinished"]
    (bar,), (limit,) = page.select("#queue figure .over"), page.select("#queue figure .limit")
    floor = float(bar["y"]) + float(bar["height"])
    assert round((floor - float(limit["y1"])) / float(bar["height"]), 2) == 30 / 40


async def test_the_lag_is_drawn_against_the_accounts_own_threshold(open_shop, page_of):
    shop = open_shop(
        apis=("sp_api",),
        settlements={"history_days": 3, "lookback_days": 3},
        freshness={"settlements": {"accounts": {"eu": "100h"}}},
    )
    for _ in range(2):
        await shop.night()
        shop.skip_to(6)

    page = await page_of(shop)

    (lag,) = shop.query("SELECT max(hours) AS hours FROM sellerflow.settlement_lags")
    assert f"longest {lag.hours} h" in words(page, "#settlements figure")
    assert "The threshold is 100h" in words(page, "#settlements figure")
    assert [section["id"] for section in page("section")] == ["settlements", "feeds-eu", "alerts"]


async def test_feeds_show_the_wait_the_quota_and_who_was_deferred(merchant):
    merchant.set(max_wait=0)
    await merchant.prices("20", merchant.values["accounts"]["eu"]["marketplaces"])
    await merchant.send()
    merchant.clock.advance(hours=3)

    report = await read_report(merchant.runtime)

    waits, quota, deferrals = next(each for each in report.sections if each.key == "feeds-eu").pictures
    assert waits.description.count("3 h, still waiting") == waits.svg().count('class="over"') == 9
    assert "06:00: 5 in the hour, at most 5 in 5m" in quota.svg()
    assert deferrals.svg().count('class="wait"') == 4


async def test_shadow_mode_shows_what_would_go_and_no_alarming_wait(merchant):
    merchant.set_account(feed_mode="shadow")
    await merchant.prices("20")
    merchant.clock.advance(hours=3)

    page = render_page(await read_report(merchant.runtime))

    assert "Shadow mode" in page and "DE price" in page and "still waiting" not in page


async def test_each_channel_shows_its_last_delivery(open_shop, page_of, webhook, open_webhook):
    dead = open_webhook()
    dead.status = 401
    shop = open_shop(alerts={"urls": [webhook.url, dead.url]}, timezone="Europe/Berlin")
    async with shop.runtime() as runtime:
        await check_and_alert(runtime, send, lambda *_: None)
    shop.clock.advance(hours=5)

    page = await page_of(shop)

    working, failing = ([cell.text for cell in row("td")][1:] for row in page.select("#alerts tbody tr"))
    assert working == ["5 h ago, 2026-11-02 07:00 CET", "Working"]
    assert failing[0] == "never" and failing[1].startswith("FAILING since") and "401" in failing[1]
    assert webhook.url.rpartition("/")[2] not in str(page)
    assert [cell.text for cell in page.select("td.bad")] == [failing[1]]


async def test_a_rejection_is_red_and_a_sku_that_looks_like_one_is_not(merchant):
    merchant.catalogue.add_listing("eu", "ERROR-1", price=20, quantity=1)
    merchant.catalogue.reject = lambda *_: Issue("19037", "No.")
    await merchant.prices("21", skus=["ERROR-1"])
    await merchant.send()

    page = BeautifulSoup(render_page(await read_report(merchant.runtime)), "html.parser")

    assert [cell.text for cell in page.select("td.bad")] == ["ERROR 19037: No."]

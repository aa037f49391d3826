from datetime import timedelta

import pytest

from sellerflow.jobs.alerting import check_and_alert
from sellerflow.jobs.pruning import prune
from tests.support.shop import failures

GROWING = ("report_requests", "settlement_lags")


async def prune_after(shop, days):
    shop.clock.advance(days=days)
    async with shop.runtime() as runtime:
        await prune(runtime)


def contents(shop):
    tables = shop.query(
        "SELECT schemaname, tablename FROM pg_tables WHERE schemaname IN ('raw', 'sellerflow')"
    )
    columns = (
        f"ARRAY(SELECT t::text FROM {schema}.{name} t ORDER BY 1) AS {name}" for schema, name in tables
    )
    return shop.query(f"SELECT {', '.join(columns)}")[0]._asdict()


def count_open_requests(shop):
    return len(shop.query("SELECT FROM sellerflow.report_requests WHERE closed_at IS NULL"))


async def test_requests_and_lags_outlast_90_days_and_then_only_they_go(open_shop):
    shop = open_shop(apis=("ads", "sp_api"), settlements={"history_days": 3, "lookback_days": 3})
    for _ in range(2):
        shop.skip_to(6)
        assert not failures(await shop.night())
    before = contents(shop)
    assert all(before[name] for name in (*GROWING, "coverage", "ad_spend_daily", "settlement_events"))
    await prune_after(shop, 91)
    assert contents(shop) == before
    await prune_after(shop, 3650)
    assert contents(shop) == before | {name: [] for name in GROWING}


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ({}, 3),
        ({"accounts": {"eu": {"ads": {"skip": ["SB"]}}}}, 2),
        ({"accounts": {"eu": {"marketplaces": ["FR"]}}}, 0),
        ({"ads": {"api": "v1"}}, 0),
    ],
)
async def test_an_open_request_ends_after_a_week_only_if_nothing_can_resume_it(shop, change, left):
    shop.amazon.ads.queue_time = None
    shop.configure(ads={"retries": 0, "max_wait": "5m"})
    await shop.night()
    shop.configure(**change)
    await prune_after(shop, 6)
    assert count_open_requests(shop) == 3
    await prune_after(shop, 2)
    assert count_open_requests(shop) == left


async def test_feed_records_are_pruned_down_to_what_status_shows_and_what_is_unfinished(merchant):
    merchant.set(quota_limit=1)
    for price in (20, 21, 22):
        await merchant.prices(price)
        await merchant.send()
    accepted = (await merchant.marketplace_status()).last_accepted
    merchant.feeds.queue_time = timedelta(days=60)
    await merchant.prices(23)
    await merchant.send()
    wanted = await merchant.query("SELECT * FROM sellerflow.feed_items")

    async def left_after(days):
        merchant.clock.advance(days=days)
        await prune(merchant.runtime)
        tables = ("feed_submissions", "feed_loads", "feed_deferrals", "feed_history")
        return [len(await merchant.query(f"SELECT FROM sellerflow.{table}")) for table in tables]

    assert await left_after(34) == [4, 4, 3, 4]
    assert await left_after(2) == [2, 4, 0, 4]
    assert await left_after(53) == [2, 4, 0, 4]
    assert await left_after(2) == [2, 4, 0, 0]
    assert await left_after(10) == [2, 1, 0, 0]
    assert await merchant.query("SELECT * FROM sellerflow.feed_items") == wanted
    status = await merchant.marketplace_status()
    assert (status.last_accepted, status.in_flight) == (accepted, 1)


async def test_amazons_message_stays_as_long_as_its_value_is_wanted(merchant):
    kept, deleted = merchant.skus[:2]
    for sku in (kept, deleted):
        merchant.catalogue.add_listing("eu", sku, min_price=15)
    await merchant.prices(14, skus=[kept, deleted])
    await merchant.send()
    await merchant.listing("DELETE", deleted)
    merchant.clock.advance(days=36)
    await prune(merchant.runtime)
    assert await merchant.query("SELECT sku FROM sellerflow.feed_issues") == [(kept,)]


async def test_only_a_channel_that_left_the_settings_is_forgotten(shop):
    async def deliver(_channel, _message):
        pass

    urls = ["json://127.0.0.1/kept", "json://127.0.0.1/removed"]
    shop.configure(alerts={"urls": urls})
    async with shop.runtime() as runtime:
        await check_and_alert(runtime, deliver, lambda *_: None)
    shop.configure(alerts={"urls": urls[:1]})
    for days, channels in ((99, 2), (2, 1)):
        await prune_after(shop, days)
        assert len(shop.query("SELECT FROM sellerflow.alert_channels")) == channels
        assert len(shop.query("SELECT DISTINCT channel FROM sellerflow.alerts")) == channels

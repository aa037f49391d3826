"""Nightly runs, outages and gaps, on the simulated clock."""

import asyncio
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest

from sellerflow.core.days import Window
from sellerflow.sources.ads.profiles import Profile, read_profiles, store_profiles
from tests.sources.ads.helpers import ONE_CAMPAIGN, ONLY_SP, USUAL_QUEUE, shared_runtime, with_short_queue
from tests.support.shop import failures

YESTERDAY = date(2026, 11, 1)
RETENTION = {"SP": 95, "SB": 60, "SD": 65}


@pytest.fixture
def shop(open_shop):
    return with_short_queue(open_shop())


def days_ago(count):
    return YESTERDAY - timedelta(days=count - 1)


def windows(shop, product="SP"):
    reports = shop.amazon.ads.reports.values()
    return sorted(Window(report.start, report.end) for report in reports if report.product == product)


@pytest.mark.slow
async def test_first_night_loads_all_that_amazon_keeps_in_one_queue_wait(open_shop, clock):
    shop = open_shop(
        {"na": ["US", "CA", "MX"], "eu": ["GB", "DE", "FR", "IT", "ES", "NL", "BE", "PL", "SE"]},
        ONE_CAMPAIGN,
        ads={"lookback_days": 30, "history_days": 730, "poll_interval": "15m"},
    )
    began = clock.now()

    assert not failures(await shop.night())

    assert clock.now() - began == timedelta(minutes=15)
    # At 06:00 UTC it is still the first of November in Los Angeles.
    assert shop.stored() == {
        (marketplace, product, day): totals
        for (marketplace, product, day), totals in shop.truth(days_ago(95), YESTERDAY, at=began).items()
        if day >= days_ago(RETENTION[product]) and (day < YESTERDAY or marketplace not in ("US", "CA", "MX"))
    }
    assert shop.amazon.count("create_report") == shop.amazon.count("create_report", status=200)
    assert (await shop.health()).headline == "All 36 sources are healthy"
    assert {row.queue_time for row in shop.query("SELECT queue_time FROM sellerflow.report_requests")} == {
        timedelta(seconds=850)
    }
    assert shop.query("SELECT DISTINCT currency FROM raw.ad_spend_daily WHERE marketplace = 'GB'") == [
        ("GBP",)
    ]


async def test_reports_slower_than_the_cap_lose_no_day(open_shop):
    shop = open_shop(ads={"max_wait": 900, "retries": 0, "poll_interval": "15m"})
    shop.configure(accounts=ONLY_SP)
    shop.amazon.ads.queue_time = timedelta(seconds=907)
    async with shared_runtime(shop):
        for _ in range(10):
            assert [outcome.queued for outcome in failures(await shop.night())] == [True]
            shop.skip_to(6)
    shop.amazon.ads.queue_time = timedelta(seconds=850)

    assert not failures(await shop.night())

    assert shop.stored() == shop.truth(days_ago(7), date(2026, 11, 11))
    assert shop.amazon.count("create_report") == 11


@pytest.mark.slow
@pytest.mark.parametrize("outage", [9, 45])
async def test_an_outage_loses_no_day(open_shop, clock, outage):
    shop = open_shop(sandbox=ONE_CAMPAIGN, ads={"history_days": 55, "poll_interval": "15m"})
    await shop.night()
    shop.skip_to(6, days=outage + 1)
    assert len(await shop.stale()) == 3
    began = clock.now()

    assert not failures(await shop.night())

    assert clock.now() - began == timedelta(minutes=15)
    assert shop.stored() == shop.truth(days_ago(55), YESTERDAY + timedelta(days=outage + 1))
    assert not await shop.stale()


async def test_backfill_heals_interior_holes_in_the_fewest_windows(open_shop):
    shop = with_short_queue(open_shop(sandbox=ONE_CAMPAIGN, ads={"history_days": 60}))
    shop.configure(accounts=ONLY_SP)
    await shop.night()
    whole = shop.stored()
    holes = [days_ago(age) for age in (9, 10, 39, 40, 58)]
    shop.query("DELETE FROM sellerflow.coverage WHERE day = ANY(%s)", holes)
    shop.query("DELETE FROM raw.ad_spend_daily WHERE date = ANY(%s)", holes)
    shop.amazon.ads.reports.clear()

    assert not failures(await shop.backfill())

    assert windows(shop) == [Window(days_ago(58), days_ago(40)), Window(days_ago(39), days_ago(9))]
    assert shop.stored() == whole


async def test_backfill_with_no_gap_requests_nothing(shop):
    await shop.night()

    assert [outcome.name for outcome in await shop.backfill()] == ["eu profiles"]
    assert shop.amazon.count("create_report") == 3


async def test_backfill_with_dates_says_which_part_is_out_of_reach(shop):
    assert not failures(await shop.backfill(Window(days_ago(62), date(2026, 11, 5))))

    assert sorted(shop.notes) == [
        "Not read: 2026-09-01 to 2026-09-02 is beyond Amazon's retention for SB campaigns in DE.",
        "Not read: 2026-11-02 to 2026-11-05 has not ended yet in DE.",
    ]
    assert windows(shop, "SB")[0].start == days_ago(60)
    assert windows(shop, "SP") == [Window(days_ago(62), days_ago(32)), Window(days_ago(31), YESTERDAY)]


async def test_two_workers_at_once_share_reports_and_double_nothing(open_shop):
    shop = open_shop(ads={"history_days": 20, "poll_interval": "15m"})

    first, second = await asyncio.gather(shop.night(), shop.night())

    assert not failures(first + second)
    assert shop.stored() == shop.truth(days_ago(20), YESTERDAY)
    assert shop.amazon.count("create_report", status=200) == 6


async def test_a_night_killed_while_waiting_is_finished_by_the_next_run(shop, clock):
    shop.amazon.ads.queue_time = USUAL_QUEUE
    night = asyncio.create_task(shop.night())
    await clock.sleep(timedelta(minutes=7))
    night.cancel()
    await asyncio.wait([night])
    assert not shop.stored()

    assert not failures(await shop.night())

    assert shop.stored() == shop.truth(days_ago(7), YESTERDAY)
    assert shop.amazon.count("create_report") == 3


async def test_one_account_with_a_refused_token_stops_no_other(open_shop):
    shop = with_short_queue(open_shop({"na": ["US"], "eu": ["DE", "FR"]}))
    await shop.night()
    shop.amazon.revoke("eu")
    shop.skip_to(9)

    failed = failures(await shop.night())

    assert len(failed) == 7
    assert all("accounts.eu.ads.refresh_token" in outcome.cause for outcome in failed)
    assert shop.amazon.count("token", status=400) == 1
    stale = await shop.stale()
    assert {verdict.account for verdict in stale.values()} == {"eu"}
    assert "invalid_grant" in stale["ads eu DE SP campaigns"].last_error


async def test_known_profiles_are_pulled_when_discovery_fails(shop):
    shop.configure(accounts=ONLY_SP)
    await shop.night()
    shop.skip_to(6)
    shop.amazon.faults.add("profiles", "error", status=503)

    assert [outcome.name for outcome in failures(await shop.night())] == ["eu profiles"]
    assert shop.stored() == shop.truth(days_ago(7), date(2026, 11, 2))


async def test_a_listed_vendor_gets_the_fourteen_day_window_and_other_sellers_are_left_out(shop):
    vendor = shop.amazon.ads.add_profile("eu", "DE", type="vendor")
    shop.configure(accounts={"eu": {"ads": {"extra_profiles": [vendor.profile_id]}}})
    shop.amazon.ads.add_profile("eu", "DE", type="agency")
    ours = shop.truth(days_ago(7), YESTERDAY)
    shop.amazon.ads.add_profile("eu", "DE", seller_id="A9SOMEONEELSE")

    assert not failures(await shop.night())

    assert shop.stored() == ours
    assert len((await shop.health()).verdicts) == 6


async def test_of_two_accounts_that_see_a_profile_the_one_that_lists_it_gets_it(open_shop):
    shop = open_shop({"first": ["DE"], "second": ["DE"]})

    async def owner_after_discovery(*accounts):
        async with shop.runtime() as runtime:
            for name in accounts:
                profile = Profile("2", name, "DE", "EUR", ZoneInfo("Europe/Berlin"), "seller")
                await store_profiles(runtime.warehouse, runtime.settings, name, [profile], shop.clock.now())
            return [each.account for each in await read_profiles(runtime.warehouse, runtime.settings)]

    assert await owner_after_discovery("first", "second") == ["first"]
    shop.configure(accounts={"second": {"ads": {"extra_profiles": ["2"]}}})
    assert await owner_after_discovery("first", "second", "first") == ["second"]


async def test_profiles_outside_the_marketplaces_are_not_pulled(open_shop):
    shop = with_short_queue(open_shop({"eu": ["GB", "DE"]}))
    shop.configure(accounts={"eu": {"marketplaces": ["UK"]}})

    await shop.night()

    assert {marketplace for marketplace, _, _ in shop.stored()} == {"GB"}


async def test_renaming_an_account_doubles_nothing(shop):
    shop.configure(accounts=ONLY_SP)
    await shop.night()
    shop.values["accounts"] = {"europe": shop.values["accounts"]["eu"]}

    assert not failures(await shop.night())

    assert shop.stored() == shop.truth(days_ago(7), YESTERDAY)
    assert shop.query("SELECT DISTINCT account FROM raw.ad_spend_daily") == [("europe",)]


async def test_a_poll_does_not_wait_for_all_the_requests_that_are_still_to_be_made(open_shop):
    shop = open_shop({"eu": ["DE", "FR", "IT", "ES"]}, ONE_CAMPAIGN, ads={"concurrent_requests": 1})
    shop.amazon.ads.queue_time = timedelta()

    async def answer_more_slowly_than_the_database(response):
        if response.url.path.endswith("/reports"):
            while (
                len(shop.query("SELECT FROM sellerflow.report_requests")) < len(shop.amazon.ads.reports) - 1
            ):
                await asyncio.sleep(0.005)

    assert not failures(await shop.night(answer_more_slowly_than_the_database))

    calls = [call.operation for call in shop.amazon.calls]
    assert calls.count("create_report") == 12
    assert calls[: calls.index("get_report")].count("create_report") <= 4

from datetime import date, timedelta

import pytest

from sellerflow.core.days import Window
from sellerflow.health.verdict import State
from sellerflow.jobs.alerting import check_and_alert
from tests.sources.ads.helpers import ONE_CAMPAIGN, shared_runtime, with_short_queue
from tests.support.shop import failures

SP = "ads eu DE SP campaigns"


@pytest.fixture
def shop(open_shop):
    return with_short_queue(open_shop())


async def notices(shop):
    return {
        verdict.name: verdict
        for verdict in (await shop.health()).with_state(State.NOTICE)
        if verdict.kind == "ads"
    }


@pytest.mark.slow
@pytest.mark.parametrize("nightly_hour", [6, 7, 14, 23])
async def test_a_healthy_system_reads_healthy_at_every_hour_in_every_zone(open_shop, clock, nightly_hour):
    """The days span the end of daylight saving in Los Angeles."""
    clock.advance(days=-4)
    shop = open_shop(
        {"na": ["US"], "eu": ["GB", "IN"], "fe": ["JP", "AU"]}, ONE_CAMPAIGN, ads={"poll_interval": "15m"}
    )
    shop.configure(accounts={name: {"ads": {"skip": ["SB", "SD"]}} for name in ("na", "eu", "fe")})
    shop.skip_to(nightly_hour)
    async with shared_runtime(shop):
        for _ in range(3):
            began = clock.now()
            assert not failures(await shop.night())
            # The last of these is the moment before the next night's reports would arrive.
            for minutes in [*range(15, 24 * 60, 60), 24 * 60 + 15]:
                clock.advance_to(began + timedelta(minutes=minutes))
                assert not await shop.stale(), clock.now()
            clock.advance(minutes=-15)


async def test_a_source_turns_stale_when_its_last_good_pull_passes_the_threshold(shop, clock):
    began = clock.now()
    await shop.night()

    clock.advance_to(began + timedelta(hours=26))
    assert not await shop.stale()
    clock.advance(seconds=1)

    verdict = (await shop.stale())[SP]
    assert (verdict.reason, verdict.last_good, verdict.since) == (
        "no good pull for 26 h",
        began,
        began + timedelta(hours=26),
    )


async def test_a_report_has_a_threshold_of_its_own(shop, clock):
    shop.configure(freshness={"ads": {"reports": {"campaigns": "2h"}}})
    await shop.night()
    clock.advance(hours=2)

    assert len(await shop.stale()) == 3


async def test_days_without_spend_are_healthy(shop):
    shop.amazon.ads.edit_rows = lambda report, rows: []

    assert not failures(await shop.night())

    assert not shop.stored()
    assert (await shop.health()).headline == "All 3 sources are healthy"


async def test_an_interior_hole_is_stale_although_the_newest_day_is_there(shop):
    await shop.night()
    shop.query("DELETE FROM sellerflow.coverage WHERE day = '2026-10-28'")

    verdict = (await shop.stale())[SP]

    assert (verdict.reason, verdict.fix) == ("missing 1 day (2026-10-28)", "Run `sellerflow backfill`.")


async def test_healing_old_gaps_does_not_renew_the_last_good_pull(shop):
    await shop.night()
    shop.skip_to(9, days=2)

    assert not failures(await shop.backfill(Window(date(2026, 10, 20), date(2026, 11, 2))))

    assert (await shop.stale())[SP].reason == "no good pull for 51 h"


async def test_nothing_loaded_is_not_healthy(shop):
    assert (await shop.stale())["ads eu profiles"].reason == "never loaded"
    shop.amazon.ads.queue_time = lambda report: None
    shop.configure(ads={"poll_interval": "30m"})

    await shop.night()

    verdict = (await shop.stale())[SP]
    assert verdict.reason == "never loaded"
    assert "still in Amazon's queue" in verdict.last_error


async def test_a_vanished_profile_is_stale_until_it_is_skipped(open_shop):
    shop = with_short_queue(open_shop({"eu": ["DE", "SE"]}))
    await shop.night()
    shop.amazon.ads.profiles.pop()

    assert not failures(await shop.night())

    stale = await shop.stale()
    assert {verdict.marketplace for verdict in stale.values()} == {"SE"}
    assert 'add "SE" to accounts.eu.ads.skip' in stale["ads eu SE SP campaigns"].fix
    shop.configure(accounts={"eu": {"ads": {"skip": ["se"]}}})
    assert not await shop.stale()


async def test_a_marketplace_with_no_profile_is_a_notice_that_skip_turns_off(shop):
    shop.configure(accounts={"eu": {"marketplaces": ["DE", "PL"]}})
    await shop.night()

    assert not await shop.stale()
    assert 'add "PL" to accounts.eu.ads.skip' in (await notices(shop))["ads eu PL profiles"].fix
    shop.configure(accounts={"eu": {"ads": {"skip": ["PL"]}}})
    assert not await notices(shop)


async def test_a_login_with_no_profile_at_all_is_stale(shop):
    shop.amazon.ads.profiles.clear()

    await shop.night()

    assert "no advertising profile" in (await shop.stale())["ads eu profiles"].reason


async def test_days_lost_for_good_are_reported_once_and_do_not_alarm(open_shop):
    shop = with_short_queue(open_shop(sandbox=ONE_CAMPAIGN, ads={"history_days": 730}))
    await shop.night()
    assert not await notices(shop)
    shop.skip_to(6, days=63)

    assert not failures(await shop.night())

    assert not await shop.stale()
    (lost,) = (await notices(shop)).values()
    assert lost.name == "ads eu DE SB campaigns history"
    assert "3 days (2026-11-02 to 2026-11-04)" in lost.reason
    async with shop.runtime() as runtime:
        await check_and_alert(runtime, None, lambda *_: None)
    assert not await notices(shop)


async def test_hourly_backfills_leave_yesterday_to_the_night_and_cannot_hide_its_failure(shop, clock):
    await shop.night()
    shop.amazon.ads.fail_report = lambda report: report.start != report.end
    shop.skip_to(1)

    await shop.backfill()
    assert shop.amazon.count("create_report") == 3
    shop.skip_to(7, days=0)
    await shop.backfill()

    shop.skip_to(9, days=0)
    assert len(await shop.stale()) == 3


async def test_a_backfill_stands_in_for_a_missed_night(shop):
    await shop.night()
    shop.skip_to(7)

    assert not failures(await shop.backfill())

    shop.skip_to(9, days=0)
    assert not await shop.stale()
    week = (date(2026, 10, 27), date(2026, 11, 2))
    assert shop.truth(*week).items() <= shop.stored().items()


async def test_a_profile_with_another_merchant_token_is_pulled_once_it_is_named(shop):
    shop.configure(accounts={"eu": {"marketplaces": ["DE", "BE"]}})
    shop.amazon.ads.add_profile("eu", "BE", seller_id="A9ANOTHERTOKEN")
    await shop.night()
    assert "extra_profiles" in (await notices(shop))["ads eu BE profiles"].fix

    shop.configure(accounts={"eu": {"ads": {"extra_profiles": [shop.amazon.ads.profiles[-1].profile_id]}}})
    await shop.night()

    assert {marketplace for marketplace, _, _ in shop.stored()} == {"DE", "BE"}

from datetime import date, timedelta

import pytest

from sellerflow.health.verdict import State

pytestmark = pytest.mark.slow


async def notices(shop):
    return {verdict.name: verdict.reason for verdict in (await shop.health()).with_state(State.NOTICE)}


@pytest.mark.parametrize(("minutes", "warns"), [(23, False), (25, True), (50, True)])
async def test_a_queue_near_or_past_max_wait_warns_once(shop, check, webhook, minutes, warns):
    shop.configure(ads={"poll_interval": "5m"})
    shop.amazon.ads.queue_time = timedelta(minutes=minutes)
    for _ in range(3):
        shop.skip_to(6)
        await shop.night()
        assert (await check()).health.healthy
    assert webhook.titles == ["1 warning"] * warns
    assert all(f"took {minutes} min" in body for body in webhook.bodies)


async def test_a_report_that_is_only_still_queued_shows_and_pages_nobody(shop, check, webhook):
    shop.configure(ads={"poll_interval": "5m"})
    await shop.night()
    shop.amazon.ads.queue_time = None
    shop.skip_to(6)
    await shop.night()
    await check()
    assert "passed 92 min" in (await notices(shop))["ads eu queue time"]
    assert not webhook.accepted


@pytest.mark.parametrize(
    ("table", "key", "expiry"),
    [("ads", "consent_date", "2027-11-02"), ("sp_api", "secret_date", "2027-05-01")],
)
async def test_credentials_warn_four_times_before_they_expire(shop, check, webhook, table, key, expiry):
    credentials = {"client_id": "a", "client_secret": "b", "refresh_token": "c", key: "2026-11-02"}
    shop.configure(accounts={"eu": {"feed_mode": "off", table: credentials}})
    warned = []
    for left in (31, 30, 29, 8, 7, 2, 1, 0, -1):
        shop.skip_to(6, days=(date.fromisoformat(expiry) - shop.clock.now().date()).days - left)
        webhook.accepted.clear()
        await check()
        warned += [left for body in webhook.bodies if "WARNING" in body and f"on {expiry}" in body]
    assert warned == [30, 7, 1, 0]


async def test_the_end_of_reporting_v3_warns_three_times(shop, check, webhook):
    warned = []
    for left in (91, 90, 89, 30, 8, 7, 0):
        shop.skip_to(6, days=(date(2027, 6, 30) - shop.clock.now().date()).days - left)
        webhook.accepted.clear()
        await check()
        warned += [left for body in webhook.bodies if "WARNING  ads: Reporting v3" in body]
    assert warned == [90, 30, 7]


def pause(shop, *days):
    shop.amazon.ads.edit_rows = lambda _, rows: [row for row in rows if row["date"] not in days]


async def test_a_collapse_warns_once_and_only_when_the_day_has_settled(shop, check, webhook):
    pause(shop, "2026-11-01", "2026-11-02", "2026-11-03")
    counts = []
    for _ in range(5):
        await shop.night()
        assert (await check()).health.healthy
        counts.append(len(webhook.accepted))
        shop.skip_to(6)
    assert counts == [0, 1, 1, 1, 1]
    assert "SP spend on 2026-11-01\nSpend collapsed to 0.00 EUR" in webhook.bodies[0]


async def test_a_weekly_day_off_is_no_collapse(shop):
    pause(shop, "2026-10-17", "2026-10-24", "2026-10-31")
    await shop.night()
    assert await notices(shop) == {}


@pytest.mark.parametrize(("clicks", "warns"), [(19, False), (20, True)])
async def test_a_collapse_needs_a_minimum_volume(shop, clicks, warns):
    shop.amazon.ads.edit_rows = lambda _, rows: list(
        {row["date"]: row | {"clicks": clicks} for row in rows if row["date"] != "2026-10-31"}.values()
    )
    await shop.night()
    assert list(await notices(shop)) == ["ads eu DE SP spend on 2026-10-31"] * warns

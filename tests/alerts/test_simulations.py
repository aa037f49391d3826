"""Days of nights and checks on the simulated clock."""

from datetime import timedelta

import pytest

from tests.support.shop import failures

pytestmark = pytest.mark.slow


async def test_two_weeks_give_no_false_alarm_and_two_weekly_messages(shop, check, webhook, events):
    """Three products, queues of 850 s, a marketplace with no profile, and a check when the data is oldest."""
    shop.configure(accounts={"eu": {"marketplaces": ["DE", "FR"], "ads": {"skip": []}}})
    for _ in range(15):
        await check(scheduled=True)
        assert not failures(await shop.night())
        await check()
        shop.skip_to(0)
        await check(scheduled=True)
        shop.skip_to(6, days=0)
    assert webhook.titles == ["all is well"] * 2
    assert "no advertising profile" in webhook.bodies[0]
    assert events == []


def refuse_the_token(amazon):
    amazon.revoke("eu")


def answer_500(amazon):
    amazon.faults.add("create_report", "error")


def never_finish(amazon):
    amazon.ads.queue_time = None


@pytest.mark.parametrize(
    ("outage", "the_run_pages", "days"),
    [(refuse_the_token, True, 2), (answer_500, True, 2), (never_finish, False, 9), (None, False, 2)],
)
async def test_an_outage_alerts_with_the_first_failed_night_and_then_daily(
    shop, check, webhook, outage, the_run_pages, days
):
    """With no `outage`, the nights do not start. A run pages if it fails for more than a queued report."""
    shop.configure(ads={"poll_interval": "30m", "retries": 0})
    await shop.night()
    shop.skip_to(6)
    first_night, sent = shop.clock.now(), []
    if outage:
        outage(shop.amazon)
    for day in range(days):
        failed = failures(await shop.night()) if outage else []
        if day == 0:
            assert any(not outcome.queued for outcome in failed) == the_run_pages
        for hour in (7, 8, 9, 10, 23) if day in (0, 1, days - 1) else (8, 9):
            shop.skip_to(hour, days=0)
            if (await check(scheduled=True)).delivered:
                sent.append(shop.clock.now())
        shop.skip_to(6)
    assert sent == [first_night + timedelta(days=day, hours=3) for day in range(days)]
    shop.amazon.restore("eu")
    shop.amazon.faults.clear()
    shop.amazon.ads.queue_time = timedelta(seconds=850)
    assert not failures(await shop.night())
    await check()
    reminders = ["1 source is still stale"] * (days - 1)
    assert webhook.titles == ["1 source is stale", *reminders, "1 source has recovered"]

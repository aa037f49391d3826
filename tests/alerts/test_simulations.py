from datetime import timedelta

import pytest

from tests.support.shop import failures


async def test_a_month_gives_no_false_alarm(shop, check, webhook, events):
    """Three products, queues of 850 s, a marketplace with no profile, and a check when the data is oldest."""
    shop.configure(accounts={"eu": {"marketplaces": ["DE", "FR"], "ads": {"skip": []}}})
    for _ in range(30):
        await check(scheduled=True)
        assert not failures(await shop.night())
        await check()
        shop.skip_to(0)
        await check(scheduled=True)
        shop.skip_to(6, days=0)
    assert webhook.titles == ["all is well"] * 4
    assert "no advertising profile" in webhook.bodies[0]
    assert events == []


def refuse_the_token(amazon):
    amazon.revoke("eu")


def answer_500(amazon):
    amazon.faults.add("create_report", "error")


def never_finish(amazon):
    amazon.ads.queue_time = None


@pytest.mark.parametrize(
    ("outage", "the_run_pages"),
    [(refuse_the_token, True), (answer_500, True), (never_finish, False), (None, False)],
)
async def test_a_nine_day_outage_alerts_with_the_first_failed_night(
    shop, check, webhook, outage, the_run_pages
):
    """With no `outage`, the nights do not start. A run pages if it fails for more than a queued report."""
    shop.configure(ads={"poll_interval": "30m", "retries": 0})
    await shop.night()
    shop.skip_to(6)
    first_night, sent = shop.clock.now(), []
    if outage:
        outage(shop.amazon)
    for day in range(9):
        failed = failures(await shop.night()) if outage else []
        if day == 0:
            assert any(not outcome.queued for outcome in failed) == the_run_pages
        for hour in (7, 8, 9, 10, 23):
            shop.skip_to(hour, days=0)
            if (await check(scheduled=True)).delivered:
                sent.append(shop.clock.now())
        shop.skip_to(6)
    assert sent == [first_night + timedelta(days=day, hours=3) for day in range(9)]
    shop.amazon.restore("eu")
    shop.amazon.faults.clear()
    shop.amazon.ads.queue_time = timedelta(seconds=850)
    assert not failures(await shop.night())
    await check()
    assert webhook.titles == ["1 source is stale", *["1 source is still stale"] * 8, "1 source has recovered"]

import asyncio
import logging
from datetime import timedelta

import pytest

from blocks.channels import send
from sellerflow.alerts.channels import read_channels
from sellerflow.alerts.database_down import alert_database_down
from sellerflow.alerts.store import read_problems
from sellerflow.errors import WarehouseUnavailable
from tests.support.servers.ports import free_port
from tests.support.servers.webhooks import WEBHOOK_SECRET

SOURCE = "ads eu DE SP campaigns"
STALE, STILL, RECOVERED = "1 source is stale", "1 source is still stale", "1 source has recovered"


@pytest.fixture
async def stale(shop):
    await shop.night()
    shop.clock.advance(hours=27)


@pytest.fixture
def second(shop, webhook, open_webhook):
    hook = open_webhook()
    shop.configure(alerts={"urls": [webhook.url, hook.url]})
    return hook


async def channels(shop):
    async with shop.runtime() as runtime:
        return await read_channels(runtime)


async def test_a_problem_is_sent_when_it_opens_then_daily_then_on_recovery(
    shop, stale, check, webhook, events
):
    shop.amazon.revoke("eu")
    await shop.night()
    for hours in (0, 1, 22, 1, 1):
        shop.clock.advance(hours=hours)
        await check()
    shop.amazon.restore("eu")
    await shop.night()
    await check()
    await check()
    assert webhook.titles == [STALE, STILL, RECOVERED]
    assert events == [("stale", SOURCE), ("recovered", SOURCE)]
    for part in (
        "ads eu DE: SP campaigns",
        "Since 2026-11-03 08:00 UTC",
        "Last error:",
        "`sellerflow nightly`",
    ):
        assert part in webhook.bodies[0]


async def test_a_401_is_seen_and_the_alert_arrives_once_the_webhook_works(
    shop, stale, check, webhook, events
):
    webhook.status = 401
    (failure,) = (await check()).failures
    (record,) = await channels(shop)
    assert "it answered 401" in failure
    assert (record.verdict.state, record.last_delivered_at) == ("stale", None)
    webhook.status = 200
    assert not (await check()).failures
    await check()
    (record,) = await channels(shop)
    assert (record.verdict.state, record.last_delivered_at) == ("healthy", shop.clock.now())
    assert webhook.titles == [STALE]
    assert events == [("stale", SOURCE)]


async def test_a_dead_channel_keeps_its_alert_and_the_working_one_does_not_repeat(
    shop, stale, check, webhook, second
):
    webhook.status = 500
    await check()
    await check()
    await shop.night()
    await check()
    assert second.titles == [STALE, RECOVERED]
    webhook.status = 200
    await check()
    assert "It was stale while this channel did not deliver: no good pull for 27 h" in webhook.bodies[0]
    assert (len(webhook.accepted), len(second.accepted)) == (1, 2)


async def test_a_dead_channel_is_reported_to_the_others_until_it_works_again(shop, check, webhook, second):
    await shop.night()
    await check()
    webhook.status = 401
    shop.skip_to(6, days=7)
    await shop.night()
    for _ in range(4):
        await check()
        shop.clock.advance(hours=1)
    webhook.status = 200
    await check()
    await check()
    assert webhook.titles == ["all is well"]
    assert second.titles == ["all is well", STALE, RECOVERED]
    assert "it answered 401" in second.bodies[1]


async def test_two_checks_at_once_send_one_message(stale, check, webhook, events):
    await asyncio.gather(check(), check(), check())
    assert (webhook.titles, events) == ([STALE], [("stale", SOURCE)])


async def test_a_check_killed_while_sending_leaves_the_alert_to_the_next(stale, check, webhook, events):
    webhook.answering.clear()
    killed = asyncio.create_task(check())
    assert await asyncio.to_thread(webhook.called.wait, 60)
    killed.cancel()
    await asyncio.wait([killed])
    webhook.answering.set()
    assert (await check()).delivered
    assert events == [("stale", SOURCE)]


async def test_a_source_that_leaves_the_settings_is_closed_once(shop, stale, check, webhook, events):
    await check()
    shop.configure(accounts={"eu": {"ads": {"skip": ["DE"]}}})
    await check()
    shop.clock.advance(days=2)
    await check()
    assert webhook.titles == [STALE, "1 problem is over"]
    assert [change for change, _ in events] == ["stale", "recovered"]


async def test_a_fresh_deployment_is_quiet_through_its_first_night(shop, check, webhook, events):
    await check(scheduled=True)
    shop.clock.advance(hours=23)
    await check(scheduled=True)
    await shop.night()
    await check(scheduled=True)
    assert (webhook.titles, events) == ([], [])


async def test_a_first_night_that_never_comes_is_an_alert(shop, check, webhook):
    await check(scheduled=True)
    shop.clock.advance(hours=26)
    await check(scheduled=True)
    assert "Never loaded" in webhook.bodies[0]


async def test_a_problem_that_a_release_stored_is_known_as_never_loaded_by_its_reason(shop, check):
    await check(scheduled=True)
    shop.query("UPDATE sellerflow.problems SET verdict = (verdict::jsonb - 'never_loaded')::text")
    async with shop.runtime() as runtime:
        (problem,) = (await read_problems(runtime.warehouse)).values()
    assert problem.verdict.never_loaded


async def test_events_are_emitted_with_no_channel(shop, stale, check, events):
    shop.configure(alerts={"urls": []})
    await check()
    await check()
    await shop.night()
    await check()
    assert events == [("stale", SOURCE), ("recovered", SOURCE)]


async def test_a_channel_that_hangs_does_not_hold_up_the_next(stale, check, webhook, second):
    webhook.answering.clear()
    (failure,) = (await check(timeout=timedelta(seconds=2))).failures
    assert "no answer within 2s" in failure
    assert second.titles == [STALE]


async def test_the_heartbeat_stops_while_a_delivery_fails(shop, stale, check, webhook, open_webhook):
    heartbeat = open_webhook()
    shop.configure(alerts={"heartbeat_url": heartbeat.http_url})
    webhook.status = 401
    await check()
    assert not heartbeat.accepted
    webhook.status = 200
    await check()
    await check()
    assert len(heartbeat.accepted) == 2
    heartbeat.status = 404
    result = await check()
    assert (result.heartbeat_error, result.failures) == ("it answered 404", [])


async def lose_days(shop):
    await shop.night()
    shop.skip_to(6, days=100)
    await shop.night()


async def test_lost_days_count_as_reported_only_after_delivery(shop, check, webhook, second):
    await lose_days(shop)
    webhook.status = second.status = 401
    await check()
    assert any(verdict.loss for verdict in (await shop.health()).verdicts)
    second.status = 200
    await check()
    assert not any(verdict.loss for verdict in (await shop.health()).verdicts)
    webhook.status = 200
    await check()
    await check()
    for hook in (webhook, second):
        (body,) = hook.bodies
        assert "Lost for good" in body


async def test_lost_days_are_shown_once_with_no_channel(shop, check):
    shop.configure(alerts={"urls": []})
    await lose_days(shop)
    shown = [any(verdict.loss for verdict in (await check()).health.verdicts) for _ in range(2)]
    assert shown == [True, False]


async def test_no_url_reaches_a_log_an_error_or_the_database(shop, check, webhook, caplog):
    caplog.set_level(logging.DEBUG)
    closed = f"127.0.0.1:{free_port()}/{WEBHOOK_SECRET}"
    shop.configure(alerts={"heartbeat_url": f"http://{closed}"})
    pinged = await check()
    webhook.status = 401
    shop.configure(alerts={"urls": [f"json://{closed}", f"nosuch://{WEBHOOK_SECRET}", f"{webhook.url}2"]})
    failed = await check()
    assert pinged.heartbeat_error and len(failed.failures) == 3
    stored = [shop.query("TABLE sellerflow.alert_channels"), shop.query("TABLE sellerflow.alerts")]
    assert WEBHOOK_SECRET not in f"{pinged} {failed} {stored} {caplog.text}"


async def test_a_database_that_is_down_alerts_daily(shop, webhook, tmp_path):
    shop.configure(home=tmp_path)
    for hours, status in ((0, 401), (1, 200), (1, 200), (23, 200)):
        shop.clock.advance(hours=hours)
        webhook.status = status
        failures = await alert_database_down(
            shop.settings, WarehouseUnavailable("down"), send, shop.clock.now()
        )
        assert len(failures) == (status == 401)
    assert webhook.titles == ["the database is down"] * 2

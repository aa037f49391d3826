"""A pause stops everything, at once, until a person ends it."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from sellerflow.feeds.status.summary import summarise_sending, summarise_status
from sellerflow.feeds.store import submissions
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.jobs.alerting import check_and_alert
from sellerflow.report.feeds import feed_sections
from tests.support.merchant import text

pytestmark = pytest.mark.usefixtures("default_settings")


async def test_a_sender_at_work_sends_no_further_patch(merchant):
    async def pause_at_the_seventh(response):
        if response.request.method == "PATCH" and merchant.amazon.count("patch_listing") >= 7 and not said:
            said.append(asyncio.create_task(merchant.pause()))

    said, stores = [], ["DE", "FR"]
    merchant.runtime.http.event_hooks["response"].append(pause_at_the_seventh)
    wanted = await merchant.reprice("1.05", marketplaces=stores)
    outcome = await merchant.send()
    await said[0]
    sent = merchant.amazon.count("patch_listing")
    assert sent <= 10 and outcome.pending == 24 - sent and "eu is paused" in str(outcome)

    await merchant.stock({merchant.sku: 0})
    await merchant.send()
    assert merchant.amazon.count("patch_listing") == sent and "resumed" in await merchant.resume()
    await merchant.send()
    assert (merchant.live_prices(stores), merchant.quantity()) == (wanted, 0)


async def test_a_pause_that_cannot_see_a_feeds_intent_yet_still_stops_the_feed(merchant, monkeypatch):
    @asynccontextmanager
    async def pause_before_the_commit(*arguments):
        async with account_transaction(*arguments) as session:
            yield session
            if merchant.amazon.count("upload") and not said:
                said.append(await merchant.pause())

    said = []
    merchant.set(patch_below=0, max_attempts=1)
    wanted = await merchant.reprice("1.05")
    monkeypatch.setattr(submissions, "account_transaction", pause_before_the_commit)
    outcome = await merchant.send()
    assert "Nothing is unfinished" in said[0]
    assert (merchant.amazon.count("create_feed"), outcome.pending, outcome.paused) == (0, 12, True)

    await merchant.resume()
    await merchant.send()
    assert merchant.live_prices() == wanted


async def test_a_sleeping_sender_is_woken_and_ends(merchant):
    async def sleep_for_ever(_duration):
        await merchant.query("INSERT INTO sellerflow.feed_pauses VALUES ('eu', now()) RETURNING 1")
        await asyncio.Event().wait()

    merchant.set(patch_below=0)
    merchant.feeds.queue_time = timedelta(hours=1)
    await merchant.reprice("1.05")
    merchant.clock.sleep = sleep_for_ever
    outcome = await merchant.send()
    assert outcome.paused and [feed.status for feed in merchant.feeds.all()] == ["CANCELLED"]


async def test_queued_feeds_are_cancelled_and_one_in_progress_is_named(merchant):
    merchant.set(patch_below=0, max_wait=0, max_attempts=1)
    merchant.feeds.processing_time = timedelta(minutes=30)
    before = merchant.live_prices(["FR", "IT"])
    wanted = await merchant.reprice("1.05", marketplaces=["DE", "FR", "IT"])
    await merchant.send()
    said = await merchant.pause()
    begun, *queued = merchant.feeds.all()
    assert f"Feed {begun.id} is with Amazon" in said and merchant.sku in said
    assert all(f"Feed {feed.id} was cancelled" in said for feed in queued) and len(queued) == 2

    merchant.clock.advance(hours=2)
    assert (await merchant.send()).total("accepted") == 12
    assert merchant.live_prices(["FR", "IT"]) == before and len(merchant.feeds.all()) == 3
    await merchant.resume()
    await merchant.send()
    merchant.clock.advance(hours=2)
    assert merchant.live_prices(["DE", "FR", "IT"]) == wanted


async def test_a_pause_holds_even_if_amazon_cannot_be_reached(merchant):
    merchant.set(patch_below=0, max_wait=0)
    merchant.feeds.queue_time = timedelta(hours=1)
    await merchant.reprice("1.05")
    await merchant.send()
    merchant.amazon.faults.add("*", "drop")
    assert "was not cancelled" in await merchant.pause() and (await merchant.status()).paused_at


async def test_a_pause_is_shown_reminds_daily_and_outlasts_any_setting(merchant):
    async def deliver(_channel, message):
        alerts.append(message.body)

    alerts = []
    merchant.values["alerts"] = {"urls": ["json://127.0.0.1/unused"]}
    for account in ("eu", "na"):
        merchant.set_account(account, settlements=False)
    await merchant.stock({merchant.sku: 0})
    await merchant.pause()
    since = (await merchant.status()).paused_at
    for hour in (0, 1, 3, 4, 23, 24, 25, 47, 48):
        merchant.clock.advance_to(since + timedelta(hours=hour))
        await check_and_alert(merchant.runtime, deliver, lambda *_: None)
        if hour == 3:
            await merchant.pause()
            for mode in ("off", "shadow", "live"):
                merchant.set_account(feed_mode=mode)
                outcome = await merchant.send()
    assert len(alerts) == 3 and all("paused, with 1 sell-out waiting" in body for body in alerts)
    assert list(await merchant.alarms()) == ["feeds eu pause"] and not merchant.amazon.calls
    status = await merchant.status()
    page = {each.key: each for each in await feed_sections(merchant.runtime, merchant.clock.now())}
    assert (
        status.paused_at == since and "PAUSED" in summarise_status(status, merchant.runtime.settings).headline
    )
    assert "PAUSED" in page["feeds-eu"].summary.headline
    assert "feeds resume" in text(summarise_sending(outcome))

    await merchant.resume()
    assert "was not paused" in await merchant.resume()

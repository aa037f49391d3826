import asyncio
import gzip
import json
from datetime import timedelta

import psycopg
import pytest

from sellerflow.sandbox import Issue


async def test_a_result_is_collected_by_a_later_run(merchant):
    merchant.feeds.processing_time = timedelta(minutes=30)
    await merchant.prices("20")
    assert (await merchant.send()).in_flight == 1
    merchant.clock.advance(hours=1)
    assert (await merchant.send()).total("accepted") == 1
    status = await merchant.marketplace_status()
    assert (status.in_flight, status.waiting_since, status.last_accepted) == (
        0,
        None,
        merchant.clock.now(),
    )
    merchant.clock.advance(days=3)
    assert len(merchant.feeds.all()) == 1 and not await merchant.alarms()


@pytest.mark.parametrize("patch_below", [0, 100])
async def test_an_old_minimum_shows_by_sku_until_it_is_cleared(merchant, patch_below):
    merchant.set(patch_below=patch_below)
    merchant.catalogue.add_listing("eu", merchant.sku, price=30, min_price=25)
    await merchant.prices("20", skus=merchant.skus[:2], min_price="")
    outcome = await merchant.send()
    writes = merchant.writes()
    await merchant.prices("20")
    await merchant.send()
    assert (outcome.total("accepted"), outcome.total("rejected"), outcome.failures) == (1, 1, [])
    assert [(each.sku, each.code) for each in (await merchant.status()).issues] == [(merchant.sku, "19037")]
    assert (merchant.writes(), merchant.price(), (await merchant.marketplace_status()).rejected) == (
        writes,
        30,
        1,
    )

    await merchant.prices("20", min_price="clear")
    await merchant.send()
    assert (merchant.price(), (await merchant.status()).issues) == (20, ())


async def test_going_back_to_the_accepted_value_after_a_rejection_sends_nothing(merchant):
    await merchant.prices("20")
    await merchant.send()
    merchant.catalogue.reject = lambda *_: Issue("18701", "Too high")
    await merchant.prices("30")
    await merchant.send()
    await merchant.prices("20")
    await merchant.send()
    assert (len(merchant.feeds.all()), (await merchant.marketplace_status()).rejected) == (2, 0)


async def test_a_rejected_listing_goes_again_on_request(merchant):
    merchant.catalogue.reject = lambda *_: Issue("5665", "Brand not approved")
    await merchant.listing("PARTIAL_UPDATE", brand="Acme")
    await merchant.send()
    merchant.catalogue.reject = lambda *_: Issue("1", "Consider a picture", "WARNING")
    assert (await merchant.release(), await merchant.release(rejected=True)) == (0, 1)
    assert (await merchant.send()).total("accepted") == 1
    assert [each.severity for each in (await merchant.status()).issues] == ["WARNING"]


@pytest.mark.parametrize(("status", "report"), [("FATAL", True), ("FATAL", False), ("CANCELLED", False)])
async def test_a_failed_feed_goes_again_from_current_state(merchant, status, report):
    await merchant.prices("20", skus=merchant.skus)
    await merchant.send()
    merchant.feeds.add_fault(status, report=report)
    merchant.set(max_wait=0)
    await merchant.prices("21", skus=merchant.skus)
    await merchant.send()
    merchant.clock.advance(minutes=1)
    merchant.set(max_wait="6m")
    merchant.set_account(feed_mode="shadow")
    await merchant.send()
    # The value that Amazon accepted last is unknown now, so it differs even from itself.
    await merchant.prices("20", skus=merchant.skus)
    merchant.set_account(feed_mode="live")
    await merchant.send()
    assert {merchant.price(sku) for sku in merchant.skus} == {20}
    assert len(merchant.feeds.all()[-1].messages) == 12 and len(merchant.feeds.all()) == 3


async def test_a_feed_that_always_fails_stops_after_its_attempts_and_alarms(merchant):
    merchant.feeds.add_fault("FATAL", times=None, applied=0)
    await merchant.prices("20")
    first, second = await merchant.send(), await merchant.send()
    assert len(merchant.feeds.all()) == 3 and "out of attempts" in first.failures[0] and not second.failures
    assert f") [{merchant.skus[0]}]. " in first.failures[0]  # Alerts ignore what is in brackets.
    assert "FATAL" in (await merchant.alarms())["feeds eu DE price"].last_error
    merchant.feeds.feed_faults.clear()
    await merchant.release()
    await merchant.send()
    assert merchant.price() == 20 and not await merchant.alarms()


@pytest.mark.parametrize("delay", [0, 60])
async def test_a_feed_whose_answer_is_lost_is_found_and_not_repeated(merchant, delay):
    merchant.feeds.listing_delay = timedelta(seconds=delay)
    merchant.amazon.faults.add("create_feed", "lose_answer", times=1)
    await merchant.prices("20")
    outcome = await merchant.send()
    assert (len(merchant.feeds.all()), outcome.total("accepted"), outcome.failures) == (1, 1, [])


async def test_a_lost_feed_that_cannot_be_found_is_followed_by_the_current_state(merchant):
    merchant.feeds.listing_delay = timedelta(hours=1)
    merchant.amazon.faults.add("create_feed", "lose_answer", times=1)
    merchant.set(max_wait=0)
    await merchant.prices("20")
    await merchant.send()
    await merchant.prices("21")
    merchant.set(max_wait="6m")
    await merchant.send()
    first, second = merchant.feeds.all()
    assert merchant.applied("price") == [20, 21] and second.created_at - first.created_at >= timedelta(
        minutes=2
    )


async def test_another_apps_feed_is_not_taken_for_a_lost_one(merchant):
    await merchant.prices("25", skus=merchant.skus[1:4])
    merchant.set(max_wait=0)
    await merchant.send()
    await merchant.query(
        "WITH gone AS (DELETE FROM sellerflow.feed_items) DELETE FROM sellerflow.feed_submissions RETURNING 1"
    )
    merchant.amazon.faults.add("create_feed", "drop", times=1)
    merchant.set(max_wait="6m")
    await merchant.prices("20")
    await merchant.send()
    assert merchant.price() == 20


async def test_a_report_whose_totals_do_not_add_up_accepts_nothing(merchant):
    def understate(feed, content):
        report = json.loads(gzip.decompress(content))
        report["summary"]["messagesAccepted"] -= feed is merchant.feeds.all()[0]
        return json.dumps(report).encode()

    merchant.feeds.edit_file = understate
    await merchant.prices("20", skus=merchant.skus)
    outcome = await merchant.send()
    assert (len(merchant.feeds.all()), outcome.total("accepted")) == (2, 12)


@pytest.mark.parametrize(
    ("operation", "fault"),
    [("upload", "error"), ("get_feed", "drop"), ("get_feed_document", "throttle"), ("download", "corrupt")],
)
async def test_a_passing_fault_costs_no_second_feed(merchant, operation, fault):
    merchant.amazon.faults.add(operation, fault, times=2)
    await merchant.prices("20")
    outcome = await merchant.send()
    assert (len(merchant.feeds.all()), outcome.total("accepted"), outcome.failures) == (1, 1, [])


async def test_an_expired_secret_says_to_rotate_it_without_a_refresh_loop(merchant):
    merchant.amazon.sp_api.expired_secrets.add("eu")
    await merchant.prices("20", ["DE", "FR"])
    (failure,) = (await merchant.send()).failures
    assert "Rotate the secret" in failure and "accounts.eu.sp_api.client_secret" in failure
    assert len(merchant.amazon.calls) == 2
    merchant.clock.advance(hours=3)
    assert "Rotate" in (await merchant.alarms())["feeds eu DE price"].last_error


async def test_a_token_that_ends_early_is_renewed(merchant):
    async def expire():
        await merchant.clock.sleep(timedelta(seconds=5))
        merchant.amazon.expire_tokens()

    await merchant.prices("20")
    outcome, _ = await asyncio.gather(merchant.send(), expire())
    assert outcome.total("accepted") == 1 and merchant.amazon.count("*", 403) == 1


def before(merchant, ending, action):
    """Run `action` once, just before the next request to a path with this ending leaves."""
    waiting = [action]

    async def hook(request):
        if waiting and request.method != "GET" and request.url.path.endswith(ending):
            await waiting.pop()()

    merchant.runtime.http.event_hooks["request"].append(hook)


def break_connections(database):
    with psycopg.connect(database, autocommit=True) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )


async def test_a_value_that_changes_during_the_upload_is_never_sent(merchant):
    await merchant.prices("20")
    before(merchant, "/documents", lambda: merchant.prices("21"))
    await merchant.send()
    assert merchant.applied("price") == [21]


async def test_a_sender_that_lost_its_lock_submits_nothing(merchant, database):
    async def take_over():
        break_connections(database)
        merchant.set(max_wait=0)
        await merchant.send()

    await merchant.prices("20")
    before(merchant, "/documents", take_over)
    outcome = await merchant.send()
    merchant.clock.advance(minutes=1)
    assert merchant.applied("price") == [20] and "another sender took over" in outcome.warnings[-1]


@pytest.mark.parametrize(("patch_below", "ending"), [(0, "/feeds"), (100, "-BK")])
async def test_a_stalled_sender_that_wins_late_is_put_right(merchant, database, patch_below, ending):
    async def take_over():
        break_connections(database)
        merchant.clock.advance(minutes=3)
        merchant.set(max_wait=0)
        await merchant.prices("21")
        await merchant.send()
        merchant.set(max_wait="6m")

    merchant.set(patch_below=patch_below)
    await merchant.prices("20")
    before(merchant, ending, take_over)
    await merchant.send()
    await merchant.send()
    assert merchant.applied("price") == [21, 20, 21]


@pytest.mark.parametrize(("patch_below", "ending"), [(0, "/documents"), (0, "/feeds"), (100, "-BK")])
async def test_the_next_run_finishes_what_a_killed_one_began(merchant, patch_below, ending):
    async def kill():
        run.cancel()
        await asyncio.Event().wait()

    merchant.set(patch_below=patch_below)
    await merchant.prices("20")
    before(merchant, ending, kill)
    run = asyncio.create_task(merchant.send())
    await asyncio.wait([run])
    await merchant.send()
    assert run.cancelled() and merchant.applied("price") == [20]

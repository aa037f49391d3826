import asyncio
from collections import Counter
from datetime import timedelta

import pytest

from sellerflow.core.counters import CounterUnavailable
from sellerflow.errors import SettingsError
from tests.support.merchant import EUROPE


def feed_marketplaces(merchant):
    return [feed.marketplace for feed in merchant.feeds.all("eu")]


async def test_four_of_nine_wait_for_the_quota_and_go_in_the_same_run(merchant):
    await merchant.prices("20", EUROPE)
    outcome = await merchant.send()
    assert sorted(feed_marketplaces(merchant)) == sorted(EUROPE)
    assert not merchant.amazon.count("*", 429) and not outcome.failures and not outcome.pending
    assert [counts.deferred for counts in outcome.counts.values()].count(["quota"]) == 4


@pytest.mark.slow
async def test_steady_demand_is_kept_to_the_bucket_across_runs(merchant):
    merchant.set(poll_interval="3m")
    for step in range(11):
        await merchant.prices(20 + step, EUROPE)
        await merchant.send()
    assert len(feed_marketplaces(merchant)) > 40 and not merchant.amazon.count("create_feed", 429)


async def test_feeds_that_amazon_refuses_go_first_on_the_next_run(merchant):
    merchant.set(quota_limit=0)
    await merchant.prices("20", EUROPE)
    outcome = await merchant.send()
    refused = set(EUROPE) - set(feed_marketplaces(merchant))
    assert (len(refused), outcome.pending, outcome.failures) == (4, 4, [])
    assert merchant.amazon.count("create_feed", 429) == 1
    assert {
        each.marketplace
        for each in (await merchant.status()).marketplaces
        if each.last_deferral == "throttled"
    } == refused

    merchant.clock.advance(minutes=5)
    await merchant.prices("21", EUROPE)
    await merchant.send()
    assert set(feed_marketplaces(merchant)[5:9]) == refused
    assert {merchant.price(marketplace=code) for code in refused} == {21}


async def test_an_unexpected_429_backs_off_and_spares_the_other_account(merchant):
    fault = merchant.amazon.faults.add("create_feed", "throttle", account="eu")
    merchant.set(max_wait=0)
    await merchant.prices("20")
    await merchant.prices("20", ["US"], account="na")
    pauses = []
    for _ in range(3):
        outcomes = await merchant.send_all()
        await merchant.send()
        not_before = (await merchant.status()).not_before
        pauses.append(not_before - merchant.clock.now())
        merchant.clock.advance_to(not_before)
        assert not any(outcome.failures for outcome in outcomes)
    assert (fault.hits, pauses) == (3, [timedelta(minutes=minutes) for minutes in (1, 2, 4)])
    assert merchant.catalogue.price("na", merchant.sku, "US") == 20
    merchant.amazon.faults.clear()
    await merchant.send()
    merchant.clock.advance(minutes=1)
    assert merchant.price() == 20


async def burst_of_eleven(merchant, ceiling=None):
    merchant.amazon.sp_api.quotas.lift()
    merchant.set(quota_limit=0, max_in_flight=50, max_wait=0)
    await merchant.prices("20", EUROPE)
    await merchant.stock({merchant.sku: 3})
    await merchant.listing("PARTIAL_UPDATE", color="red")
    return await merchant.send(ceiling=ceiling)


async def broken_counter(account):
    raise CounterUnavailable("down")


async def test_redis_stops_the_eleventh_feed_when_prefect_cannot_count(merchant, redis_server):
    merchant.values["redis_url"] = redis_server.url
    outcome = await burst_of_eleven(merchant, broken_counter)
    assert (len(feed_marketplaces(merchant)), outcome.pending, outcome.failures, outcome.warnings) == (
        10,
        1,
        [],
        [],
    )
    assert (await merchant.marketplace_status("listing")).last_deferral == "ceiling"
    merchant.clock.advance(minutes=5)
    await merchant.send(ceiling=broken_counter)
    assert len(feed_marketplaces(merchant)) == 11


async def test_killing_redis_in_mid_run_stops_no_feed(merchant, redis_server):
    merchant.values["redis_url"] = redis_server.url

    async def kill_after_three(account):
        if len(feed_marketplaces(merchant)) == 3:
            redis_server.kill()
        raise CounterUnavailable("down")

    outcome = await burst_of_eleven(merchant, kill_after_three)
    assert (len(feed_marketplaces(merchant)), outcome.failures) == (11, [])
    assert outcome.warnings == ["nothing can count the burst ceiling, so feeds go without it"]


async def test_a_ceiling_below_the_marketplace_count_is_refused_with_the_reason(merchant):
    with pytest.raises(SettingsError, match=r"feeds.burst_limit: 8 is below the 9 marketplaces.*starve"):
        merchant.set(burst_limit=8)


async def test_a_marketplace_that_always_fails_starves_no_other(merchant):
    merchant.amazon.faults.add("create_feed", "error", status=403, marketplace="BE")
    merchant.amazon.faults.add("create_feed", "error", status=500, marketplace="DE")
    await merchant.prices("20", ["BE", "DE", "FR", "IT"])
    outcome = await merchant.send()
    assert feed_marketplaces(merchant) == ["FR", "IT"]
    assert [failure.split(":")[0] for failure in outcome.failures] == ["BE price", "DE price"]


async def test_stock_goes_before_listings_and_a_stuck_queue_is_bounded_and_alerts(merchant):
    merchant.set(max_wait=0)
    merchant.feeds.queue_time = timedelta(days=3)
    await merchant.listing("PARTIAL_UPDATE", color="red")
    for hour in range(8):
        await merchant.stock({merchant.sku: 50 - hour})
        await merchant.send()
        merchant.clock.advance(hours=1)
    assert [feed.kind for feed in merchant.feeds.all()] == ["inventory", "listing", *["inventory"] * 3]
    alarms = await merchant.alarms()
    assert "in Amazon's queue" in alarms["feeds eu DE listing"].reason and "feeds eu inventory" in alarms


async def test_two_senders_never_send_the_same_work(merchant):
    await merchant.prices("20", EUROPE)
    outcomes = await asyncio.gather(merchant.send(), merchant.send())
    assert sorted(outcome.busy for outcome in outcomes) == [False, True]
    assert Counter(feed_marketplaces(merchant)) == Counter(EUROPE)


async def test_a_waiting_sender_takes_up_what_is_recorded_meanwhile(merchant):
    async def record_later():
        await merchant.clock.sleep(timedelta(minutes=2))
        await merchant.prices("21", ["SE"])

    await merchant.prices("20", EUROPE)
    await asyncio.gather(merchant.send(), record_later())
    assert [each.values["price"] for each in merchant.catalogue.history if each.marketplace == "SE"] == [21]

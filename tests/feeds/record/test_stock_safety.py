import asyncio
from datetime import timedelta

import httpx
import pytest

from sellerflow.sandbox import Issue


async def test_old_stock_lowers_a_quantity_and_never_raises_one(merchant):
    raised, looks_lower, lower, zeroed = skus = merchant.skus[:4]
    await merchant.stock(dict.fromkeys(skus, 10))
    await merchant.send()
    merchant.catalogue.order("eu", looks_lower, 6)
    exported = merchant.clock.now()
    merchant.clock.advance(hours=3)
    recorded = await merchant.stock({raised: 12, looks_lower: 8, lower: 8, zeroed: 0}, as_of=exported)
    await merchant.send()
    assert [merchant.quantity(sku) for sku in skus] == [10, 4, 8, 0]
    assert recorded.too_old and (await merchant.alarms()).keys() == {
        "feeds eu inventory",
        "feeds eu inventory source",
    }

    await merchant.stock({lower: 9}, as_of=exported + timedelta(minutes=1))
    await merchant.send()
    assert merchant.quantity(lower) == 8

    await merchant.stock({raised: 12, looks_lower: 2, lower: 8})
    await merchant.send()
    assert [merchant.quantity(sku) for sku in skus] == [12, 2, 8, 0] and not await merchant.alarms()


async def test_an_accepted_quantity_is_not_resent_without_a_newer_as_of(merchant):
    exported = merchant.clock.now()
    await merchant.stock({merchant.sku: 10}, as_of=exported)
    await merchant.send()
    merchant.catalogue.order("eu", merchant.sku, 3)
    await merchant.stock({merchant.sku: 10}, as_of=exported, full_resend=True)
    await merchant.enqueue("inventory", [{"sku": merchant.sku, "quantity": "", "lead_time_days": 9}])
    await merchant.send()
    assert merchant.quantity() == 7

    await merchant.stock({merchant.sku: 10})
    await merchant.send()
    assert (merchant.quantity(), merchant.live().lead_time_days) == (10, 9)


async def test_stock_and_prices_are_resent_once_a_day_and_on_demand_and_listings_never(merchant):
    async def hour(**options):
        before = len(merchant.feeds.all())
        await merchant.stock(dict.fromkeys(merchant.skus, 5), **options)
        await merchant.enqueue("price", [{"sku": merchant.sku, "marketplace": "DE", "price": 20}], **options)
        await merchant.listing("PARTIAL_UPDATE", color="red")
        await merchant.send()
        merchant.clock.advance(hours=1)
        return [(feed.kind, len(feed.messages)) for feed in merchant.feeds.all()[before:]]

    full = [("inventory", 12), ("price", 1)]
    assert [await hour(), await hour(), await hour(full_resend=True)] == [[*full, ("listing", 1)], [], full]
    merchant.clock.advance(hours=20)
    assert [await hour(), await hour()] == [full, []]


async def test_an_export_that_froze_just_before_midnight_is_not_resent(merchant):
    await merchant.stock({merchant.sku: 10})
    await merchant.send()
    merchant.clock.advance_to(merchant.clock.now().replace(hour=23, minute=30))
    frozen = merchant.clock.now()
    await merchant.stock({merchant.sku: 10}, as_of=frozen)
    merchant.catalogue.order("eu", merchant.sku, 3)
    merchant.clock.advance(hours=1)
    await merchant.stock({merchant.sku: 10}, as_of=frozen)
    await merchant.send()
    assert merchant.quantity() == 7


async def test_fba_skus_get_no_quantity(merchant):
    for sku in ("DECLARED", "FOUND"):
        merchant.catalogue.add_listing("eu", sku, fba=True)
    rows = [{"sku": "DECLARED", "quantity": 5, "fulfillment_channel": "FBA"}, {"sku": "FOUND", "quantity": 5}]
    await merchant.enqueue("inventory", rows)
    assert (await merchant.audit()).totals == {"fba": 2}
    await merchant.stock({"DECLARED": 6, "FOUND": 6})
    await merchant.send()
    merchant.clock.advance(hours=3)
    assert not merchant.writes() and not await merchant.alarms()


async def test_the_buffer_and_zeroing_what_is_missing_are_opt_in(merchant):
    a, b, c = merchant.skus[:3]
    await merchant.stock({a: 10, b: 10, c: 10})
    await merchant.stock({a: 9})
    await merchant.send()
    assert [merchant.quantity(sku) for sku in (a, b, c)] == [9, 10, 10]
    merchant.set(stock_buffer=2)
    await merchant.stock({}, zero_missing=True)
    assert (await merchant.marketplace_status("inventory")).pending == 0
    await merchant.stock({a: 9, b: 1}, zero_missing=True)
    await merchant.send()
    assert [merchant.quantity(sku) for sku in (a, b, c)] == [7, 0, 0]


async def test_few_changes_go_by_patch_within_its_rate_and_spend_no_quota(merchant):
    merchant.set(patch_below=12)
    await merchant.prices("20", ["DE", "FR"], merchant.skus[:11])
    await merchant.prices("20", ["IT"], merchant.skus)
    outcome = await merchant.send()
    assert (merchant.amazon.count("patch_listing"), merchant.amazon.count("*", 429)) == (22, 0)
    assert ([feed.marketplace for feed in merchant.feeds.all()], (await merchant.status()).quota_used) == (
        ["IT"],
        1,
    )
    assert outcome.total("accepted") == 34


@pytest.mark.parametrize("fault", ["throttle", "lose_answer", "error"])
async def test_a_patch_that_meets_a_fault_goes_again(merchant, fault):
    merchant.set(patch_below=100)
    merchant.amazon.faults.add("patch_listing", fault, times=2)
    await merchant.stock(dict.fromkeys(merchant.skus, 3))
    outcome = await merchant.send()
    assert {merchant.quantity(sku) for sku in merchant.skus} == {3}
    assert (outcome.total("accepted"), outcome.failures, merchant.feeds.all()) == (12, [], [])


async def test_a_sell_out_arrives_in_the_first_run_behind_a_twelve_hour_queue(merchant):
    merchant.set(patch_below=3, max_in_flight=1, max_wait="1m")
    merchant.feeds.queue_time = timedelta(hours=12)
    await merchant.stock(dict.fromkeys(merchant.skus, 5))
    await merchant.send()
    await merchant.stock(dict.fromkeys(merchant.skus, 4) | {merchant.sku: 0})
    await merchant.send()
    assert (merchant.quantity(), merchant.amazon.count("patch_listing")) == (0, 1)
    merchant.clock.advance(hours=13)
    await merchant.send()
    assert merchant.applied("quantity") == [0]


@pytest.mark.parametrize("issue", [None, Issue("18701", "Too high")])
async def test_a_restock_waits_until_its_prices_are_accepted_or_rejected(merchant, issue):
    merchant.set(max_wait="1m")
    other = merchant.skus[1]
    await merchant.stock({merchant.sku: 0, other: 5})
    await merchant.send()
    merchant.feeds.processing_time = lambda feed: timedelta(minutes=30 if feed.kind == "price" else 0)
    merchant.catalogue.reject = lambda _, message: issue if "offer" in message["patches"][0]["path"] else None
    await merchant.stock({merchant.sku: 9, other: 9})
    await merchant.prices("30", ["FR"], [merchant.sku, other])
    await merchant.send()
    assert (merchant.quantity(), merchant.quantity(other)) == (0, 9)
    merchant.clock.advance(minutes=30)
    await merchant.send()
    assert merchant.quantity() == 9


async def test_prices_that_never_stop_changing_do_not_starve_a_restock(merchant):
    merchant.set(max_wait="1m")
    await merchant.stock({merchant.sku: 0})
    await merchant.send()
    merchant.feeds.queue_time = timedelta(minutes=90)
    for hour in range(5):
        await merchant.stock({merchant.sku: 9})
        await merchant.prices(20 + hour)
        await merchant.send()
        merchant.clock.advance(hours=1)
    assert merchant.quantity() == 9


async def test_an_empty_quantity_is_left_alone_where_missing_skus_are_zeroed(merchant):
    given, empty, missing = skus = merchant.skus[:3]
    await merchant.stock(dict.fromkeys(skus, 10))
    await merchant.stock({given: 9, empty: None}, zero_missing=True)
    await merchant.send()
    assert [merchant.quantity(sku) for sku in (given, empty, missing)] == [9, 10, 0]


@pytest.mark.parametrize("broken", [1, 10])
async def test_skus_whose_patches_always_fail_keep_no_other_back(merchant, broken):
    async def break_off(request):
        if request.url.path.rpartition("/")[2].startswith("A-BROKEN"):
            raise httpx.ReadError("reset")

    merchant.catalogue.size = 30
    skus = merchant.catalogue.skus("eu")
    merchant.set(patch_below=100, max_wait="1m")
    merchant.runtime.http.event_hooks["request"].append(break_off)
    await merchant.stock(dict.fromkeys([*(f"A-BROKEN-{n}" for n in range(broken)), *skus], 0))
    outcome = await merchant.send()
    assert {merchant.quantity(sku) for sku in skus} == {0}
    assert (outcome.pending, len(outcome.failures)) == (broken, 1)


async def test_a_refused_stock_feed_keeps_no_sell_out_back(merchant):
    async def sell_out():
        await merchant.clock.sleep(timedelta(minutes=1))
        await merchant.stock({merchant.sku: 0})

    merchant.set(patch_below=3)
    merchant.feeds.queue_time = timedelta(hours=1)
    merchant.amazon.faults.add("create_feed", "error", status=400, marketplace="GB")
    await merchant.prices("20", skus=merchant.skus)
    await merchant.stock(dict.fromkeys(merchant.skus, 5))
    outcome, _ = await asyncio.gather(merchant.send(), sell_out())
    assert merchant.quantity() == 0 and outcome.failures[0].startswith("GB inventory")

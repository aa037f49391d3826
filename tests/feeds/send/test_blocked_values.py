"""What must not be sent: values for unlisted or unread SKUs, mass or gradual price moves, and sales that have ended."""

import json
import re
from datetime import timedelta
from decimal import Decimal

import pytest

from sellerflow.amazon.listings import patch_listing
from tests.support.feed_runs import alarm_text, by_patch_and_by_feed, run_senders, status_text
from tests.support.merchant import EUROPE
from tests.support.seller import amount, offer

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def defaults(merchant):
    merchant.set(patch_below=100, read_first=True)
    merchant.catalogue.add_listing("eu", "MAT", quantity=8, price=10)
    merchant.sku = "MAT"


def prices(merchant):
    return {sku: merchant.price(sku) for sku in merchant.catalogue.skus("eu")}


def times(old, factor):
    return {sku: round(price * Decimal(factor), 2) for sku, price in old.items()}


async def reprice(merchant, new):
    rows = [{"sku": sku, "marketplace": "DE", "price": price} for sku, price in new.items()]
    await merchant.enqueue("price", rows)
    return await merchant.send()


@by_patch_and_by_feed
async def test_values_for_an_unlisted_sku_wait_without_alarm_and_go_once_it_is_listed(merchant, patch_below):
    async def a_day_of_exports():
        for _ in range(3):
            await merchant.stock({"NEW": 5, "MAT": 7})
            await merchant.send()
            assert not await merchant.alarms()
            merchant.clock.advance(hours=13)

    merchant.set(patch_below=patch_below)
    await merchant.prices("11", skus=["NEW", "MAT"])
    await a_day_of_exports()
    assert {write.sku for write in merchant.catalogue.history} == {"MAT"}
    assert re.search(r"\b1\b.*(not list|unlisted)", await status_text(merchant))

    merchant.catalogue.add_listing("eu", "NEW")
    await a_day_of_exports()
    assert (merchant.price("NEW"), merchant.quantity("NEW")) == (11, 5)


async def test_an_incomplete_listing_counts_as_not_listed(merchant):
    body = {"productType": "PRODUCT", "patches": offer("NEW", our_price=amount(10))["patches"]}
    await patch_listing(merchant.runtime.sp_api("eu"), "DE", "NEW", json.dumps(body).encode())
    await merchant.prices("11", skus=["NEW"])
    await merchant.stock({"NEW": 5})
    await run_senders(merchant, 2)
    assert (merchant.price("NEW"), merchant.quantity("NEW"), await merchant.alarms()) == (10, None, {})


@pytest.mark.parametrize("spreads", [True, False])
async def test_values_go_only_through_stores_that_list_the_sku(merchant, spreads):
    merchant.catalogue.assumptions.stock_spreads_from_unlisted = spreads
    merchant.catalogue.add_listing("eu", "FRENCH", ["FR"], quantity=8, price=10)
    await merchant.prices("11", ["DE", "FR"], ["FRENCH"])
    await merchant.stock({"FRENCH": 0})
    await merchant.send()
    assert (merchant.price("FRENCH", "FR"), merchant.quantity("FRENCH")) == (11, 0)
    assert {write.marketplace for write in merchant.catalogue.history} == {"FR"}


async def test_our_own_new_listing_gets_its_price_and_stock(merchant):
    await merchant.prices("11", skus=["NEW"])
    await merchant.stock({"NEW": 5})
    await merchant.send()
    await merchant.listing("UPDATE", "NEW", item_name="Mat")
    await run_senders(merchant, 2)
    await merchant.stock({"NEW": 5})
    await merchant.send()
    assert (merchant.live("NEW").price, merchant.live("NEW").quantity) == (11, 5)


@pytest.mark.parametrize("status", [400, 403, 429, 500])
async def test_first_prices_wait_while_amazon_cannot_be_read_and_a_zero_goes(merchant, status):
    merchant.set(max_wait="1m")
    merchant.catalogue.add_listing("eu", "SANE", price=10)
    merchant.amazon.faults.add("search_listings", "error", status=status)
    await merchant.stock({"MAT": 0})
    outcome = await reprice(merchant, {"MAT": "0.10", "SANE": "11"})
    assert "could not be read" in outcome.warnings[0]
    assert (merchant.price(), merchant.price("SANE"), merchant.quantity()) == (10, 10, 0)

    merchant.amazon.faults.clear()
    await run_senders(merchant, 2)
    assert (merchant.price(), merchant.price("SANE")) == (10, 11)
    assert "MAT" in await alarm_text(merchant)


@pytest.mark.parametrize("status", [429, 500])
async def test_readings_that_keep_failing_neither_keep_other_work_back_nor_prolong_the_run(merchant, status):
    await merchant.prices("11")
    await merchant.send()
    merchant.amazon.faults.add("search_listings", "error", status=status)
    await merchant.prices("12", EUROPE)
    await merchant.listing("partial_update", item_name="Mat")
    began = merchant.clock.now()
    await merchant.send()
    assert merchant.price() == 12
    assert merchant.live().attributes["item_name"][0]["value"] == "Mat"
    assert merchant.clock.now() - began < merchant.runtime.settings.feeds.max_wait + timedelta(minutes=1)


async def test_an_fba_sku_gets_no_stock_while_amazon_cannot_be_read_and_the_wait_alarms(merchant):
    merchant.set(max_wait="1m")
    merchant.catalogue.add_listing("eu", "FBA", fba=True)
    merchant.amazon.faults.add("search_listings", "error")
    await merchant.stock({"FBA": 5})
    await merchant.prices("11")
    await merchant.send()
    merchant.clock.advance(hours=3)
    assert merchant.catalogue.history == []
    assert "price" in await alarm_text(merchant)


async def test_without_read_first_a_first_price_needs_no_reading(merchant):
    merchant.set(read_first=False)
    merchant.amazon.faults.add("search_listings", "error")
    await reprice(merchant, {"MAT": "11"})
    assert merchant.price() == 11


@pytest.mark.parametrize(("factor", "sent_before"), [("0.55", False), ("0.55", True), ("1.8", False)])
async def test_a_mass_move_of_prices_is_held_until_it_is_released(merchant, factor, sent_before):
    merchant.catalogue.size = 109
    before = prices(merchant)
    if sent_before:
        await reprice(merchant, before)
    await reprice(merchant, times(before, factor))
    assert prices(merchant) == before
    assert "price" in await alarm_text(merchant)

    await merchant.release()
    await merchant.send()
    assert prices(merchant) == times(before, factor)


@pytest.mark.parametrize(("moved", "factor"), [(3, "0.55"), (110, "0.97")])
async def test_a_few_large_moves_or_many_small_ones_pass(merchant, moved, factor):
    merchant.catalogue.size = 109
    before = prices(merchant)
    wanted = before | times(dict(list(before.items())[:moved]), factor)
    await reprice(merchant, wanted)
    assert (prices(merchant), await merchant.alarms()) == (wanted, {})


@pytest.mark.parametrize(("factor", "hours"), [("0.85", 24), ("1.18", 24), ("0.85", 1)])
async def test_small_moves_cannot_halve_or_double_a_price_within_a_week(merchant, factor, hours):
    wanted = {"MAT": merchant.price()}
    for _ in range(6):
        merchant.clock.advance(hours=hours)
        await reprice(merchant, wanted := times(wanted, factor))
    applied = set(merchant.applied("price"))
    assert len(applied) == 4 and all(5 < price < 20 for price in applied)
    assert "MAT" in await alarm_text(merchant)


async def test_the_same_moves_pass_when_they_are_weeks_apart(merchant):
    wanted = {"MAT": merchant.price()}
    for _ in range(6):
        merchant.clock.advance(days=8)
        await reprice(merchant, wanted := times(wanted, "0.85"))
    assert merchant.price() == wanted["MAT"] < 5


async def price_with_sale(merchant, price, days_left):
    end = merchant.clock.now().date() + timedelta(days=days_left)
    await merchant.prices(price, sale_price="9", sale_start="2020-01-01", sale_end=end.isoformat())


@by_patch_and_by_feed
@pytest.mark.parametrize("rejects", [True, False])
async def test_a_sale_that_has_ended_is_left_out_and_the_price_goes(merchant, patch_below, rejects):
    merchant.set(patch_below=patch_below)
    merchant.catalogue.assumptions.ended_sale_is_rejected = rejects
    await price_with_sale(merchant, "11", -2)
    await merchant.send()
    assert (merchant.price(), merchant.live().sale_price, await merchant.alarms()) == (11, None, {})
    assert merchant.amazon.count("patch_listing") + merchant.amazon.count("create_feed") == 1


async def test_a_sale_that_ends_while_it_waits_is_left_out(merchant):
    merchant.catalogue.assumptions.ended_sale_is_rejected = False
    await price_with_sale(merchant, "11", 1)
    await run_senders(merchant, 1, minutes=3 * 24 * 60)
    assert (merchant.price(), merchant.live().sale_price) == (11, None)


async def test_a_running_sale_goes_and_its_end_does_not_stop_later_prices(merchant):
    await price_with_sale(merchant, "11", 1)
    await merchant.send()
    assert merchant.live().sale_price == 9

    merchant.clock.advance(days=3)
    await reprice(merchant, {"MAT": "12"})
    assert merchant.price() == 12


@pytest.mark.parametrize(("price", "live"), [("11", 11), ("3.10", 10)])
async def test_the_guards_compare_with_the_regular_price_and_not_another_audiences(merchant, price, live):
    merchant.catalogue.add_listing("eu", "MAT", haul_price=3)
    await reprice(merchant, {"MAT": price})
    assert (merchant.price(), merchant.live().haul_price) == (live, 3)
    assert bool(await merchant.alarms()) == (live == 10)


async def test_the_audit_takes_no_other_audiences_price_for_drift(merchant):
    await reprice(merchant, {"MAT": "11"})
    merchant.catalogue.add_listing("eu", "MAT", haul_price=9)
    merchant.clock.advance(hours=1)
    assert (await merchant.audit()).findings == ()
    await merchant.send()
    assert merchant.applied("price") == [11]

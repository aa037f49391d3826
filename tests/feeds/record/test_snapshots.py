"""Snapshots with a doubtful time, too few rows, or a marketplace that was removed."""

from datetime import UTC, datetime, timedelta
from itertools import product

import pytest

from sellerflow.errors import BadInput
from sellerflow.feeds.status.freshness import judge_feeds

pytestmark = [pytest.mark.usefixtures("default_settings"), pytest.mark.slow]
SECOND_TWO_O_CLOCK = datetime(2027, 10, 31, 1, tzinfo=UTC)
"""When Berlin's clocks go back from 03:00."""


async def local_stock(merchant, minutes, rows):
    """Record and send each SKU's local time and quantity, some minutes after the clocks went back."""
    merchant.values["timezone"] = "Europe/Berlin"
    merchant.set()
    merchant.clock.advance_to(SECOND_TWO_O_CLOCK + timedelta(minutes=minutes))
    await merchant.enqueue(
        "inventory",
        [
            {"sku": sku, "quantity": units, "as_of": f"2027-10-31 {time}"}
            for sku, (time, units) in rows.items()
        ],
    )
    await merchant.send()
    return [merchant.quantity(sku) for sku in rows]


async def test_in_the_repeated_hour_the_newer_snapshot_wins(merchant):
    zeroed, raised = merchant.skus[:2]
    await local_stock(merchant, -19, {zeroed: ("02:40", 5), raised: ("02:40", 5)})
    assert await local_stock(merchant, 11, {zeroed: ("02:10", 0), raised: ("02:10", 9)}) == [0, 9]


async def test_where_it_cannot_be_known_which_is_newer_the_lower_quantity_wins(merchant):
    orders = product([("02:40", "02:10"), ("02:10", "02:40")], [(5, 2), (2, 5)])
    cases = dict(zip(merchant.skus[:4], orders, strict=True))
    for n in (0, 1):
        live = await local_stock(
            merchant, 55, {sku: (times[n], units[n]) for sku, (times, units) in cases.items()}
        )
    assert live == [2] * 4
    assert await local_stock(merchant, 66, dict.fromkeys(cases, ("03:05", 7))) == [7] * 4


async def test_a_frozen_export_from_the_future_raises_nothing_even_once_the_clock_has_passed_it(
    merchant, tmp_path
):
    sold, raised, zeroed, lowered = skus = merchant.skus[:4]
    await merchant.stock(dict.fromkeys(skus, 30))
    await merchant.send()
    merchant.catalogue.order("eu", sold, 28)
    file = merchant.source("inventory", tmp_path / "stock.csv")
    rows = f"sku,quantity\n{sold},20\n{raised},31\n{zeroed},0\n{lowered},7"
    merchant.save(file, rows, ahead=timedelta(days=1, minutes=30))
    for _ in range(3):
        recorded = await merchant.record_source("inventory")
        await merchant.send()
        assert [merchant.quantity(sku) for sku in skus] == [2, 30, 0, 7]
        assert (
            "clock" in recorded.notes[0]
            and "clock" in (await merchant.alarms())["feeds eu inventory source"].fix
        )
        merchant.clock.advance(hours=12, minutes=30)

    merchant.save(file, rows)
    await merchant.record_source("inventory")
    await merchant.send()
    assert [merchant.quantity(sku) for sku in skus] == [20, 31, 0, 7] and not await merchant.alarms()


async def test_a_file_from_the_future_does_not_displace_a_zero_that_has_yet_to_go(merchant, tmp_path):
    await merchant.stock({merchant.sku: 0})
    merchant.save(tmp_path / "stock.csv", f"sku,quantity\n{merchant.sku},30", ahead=timedelta(days=1))
    assert (await merchant.enqueue("inventory", tmp_path / "stock.csv")).outdated == 1
    await merchant.send()
    assert merchant.quantity() == 0


async def test_a_price_file_from_the_future_does_not_outrank_every_correction(merchant, tmp_path):
    file, before = merchant.source("price", tmp_path / "prices.csv"), merchant.price()
    merchant.save(file, f"sku,marketplace,price\n{merchant.sku},DE,{before - 1}", ahead=timedelta(days=9))
    await merchant.record_source("price")
    await merchant.send()
    assert merchant.price() == before - 1
    await merchant.undo()
    await merchant.record_source("price")
    await merchant.send()
    assert merchant.price() == before


@pytest.fixture
async def fifty_skus(merchant):
    merchant.catalogue.size = 50
    skus = merchant.catalogue.skus("eu")
    await merchant.stock(dict.fromkeys(skus, 5), zero_missing=True)
    await merchant.send()
    return skus


def sold_out(merchant):
    return [sku for sku in merchant.catalogue.skus("eu") if merchant.quantity(sku) == 0]


async def test_a_short_snapshot_has_its_missing_skus_held_and_its_own_zeros_go(merchant, fifty_skus):
    for _ in range(3):
        assert (
            await merchant.stock(dict.fromkeys(fifty_skus[:27], 4) | {fifty_skus[0]: 0}, zero_missing=True)
        ).held == 23
        await merchant.send()
    assert sold_out(merchant) == fifty_skus[:1] and merchant.quantity(fifty_skus[1]) == 4
    assert "27 SKUs, where the last had 50" in (await merchant.alarms())["feeds eu inventory hold"].reason

    await merchant.stock(dict.fromkeys(fifty_skus[1:49], 4), zero_missing=True)
    await merchant.send()
    assert sold_out(merchant) == [fifty_skus[0], fifty_skus[49]] and not await merchant.alarms()


async def test_a_shorter_range_that_was_released_becomes_the_usual_one(merchant, fifty_skus):
    await merchant.stock(dict.fromkeys(fifty_skus[:30], 5), zero_missing=True)
    await merchant.release()
    await merchant.send()
    assert (await merchant.stock(dict.fromkeys(fifty_skus[:29], 5), zero_missing=True)).held == 0
    await merchant.send()
    assert sold_out(merchant) == fifty_skus[29:]


async def test_a_discarded_short_snapshot_is_held_again_when_it_returns(merchant, fifty_skus):
    await merchant.stock(dict.fromkeys(fifty_skus[:30], 5), zero_missing=True)
    await merchant.discard("inventory")
    assert (await merchant.stock(dict.fromkeys(fifty_skus[:30], 5), zero_missing=True)).held == 20


async def test_small_daily_changes_pass(merchant, fifty_skus):
    for size in (46, 41, 36):
        assert (await merchant.stock(dict.fromkeys(fifty_skus[:size], 5), zero_missing=True)).held == 0
        await merchant.send()
    assert sold_out(merchant) == fifty_skus[36:]


async def test_a_first_snapshots_few_zeros_do_not_wait_for_the_rest_to_be_read(merchant):
    merchant.catalogue.size = 2100
    skus = merchant.catalogue.skus("eu")
    await merchant.stock(dict.fromkeys(skus, 3) | dict.fromkeys(skus[-6:], 0))
    await merchant.send()
    operations = [call.operation for call in merchant.amazon.calls]
    assert operations[: operations.index("patch_listing")].count("search_listings") == 50
    assert sold_out(merchant) == skus[-6:]


async def test_a_marketplace_that_has_left_is_skipped_dropped_and_comes_back_clean(merchant):
    stores = merchant.values["accounts"]["eu"]["marketplaces"]
    french = await merchant.reprice("1.01", marketplaces=["FR"])
    await merchant.send()
    await merchant.reprice("10", merchant.skus[:1], ["FR"])
    await merchant.reprice("1.1", merchant.skus[1:3], ["FR"])

    merchant.set_account(marketplaces=["DE"])
    rows = [
        {"sku": merchant.sku, "marketplace": code, "quantity": units}
        for code, units in (("DE", 0), ("FR", 4))
    ]
    recorded = await merchant.enqueue("inventory", rows)
    await merchant.send()
    assert (recorded.skipped, merchant.quantity()) == (1, 0) and "FR" in recorded.notes[0]
    assert not (await merchant.status()).holds and not await merchant.alarms()
    assert any(
        "3 in FR" in verdict.reason for verdict in await judge_feeds(merchant.runtime, merchant.clock.now())
    )
    with pytest.raises(BadInput, match="TR"):
        await merchant.prices("20", ["DE", "TR"])

    merchant.set_account(marketplaces=stores)
    await merchant.audit()
    assert await merchant.release() == (await merchant.send()).total("changes") == 0
    assert merchant.live_prices(["FR"]) == french


@pytest.mark.parametrize("accident", ["short", "zeros"])
async def test_a_passed_zero_is_not_held_by_a_later_accident(merchant, accident):
    sold_out = merchant.skus[-1]
    await merchant.stock(dict.fromkeys(merchant.skus, 9), zero_missing=True)
    await merchant.send()
    merchant.clock.advance(days=1)
    assert not (await merchant.stock({sold_out: 0})).held
    stock = dict.fromkeys(merchant.skus[:6], 9) if accident == "short" else dict.fromkeys(merchant.skus, 0)
    await merchant.stock(stock, zero_missing=True)
    await merchant.send()
    assert merchant.quantity(sold_out) == 0


async def test_a_mass_move_of_first_prices_is_held_though_restated_in_part(merchant):
    before = merchant.live_prices()
    await merchant.reprice("0.55")
    await merchant.reprice("0.56", merchant.skus[:5])
    await merchant.send()
    assert merchant.live_prices() == before


async def test_a_zero_lands_on_a_sku_that_left_fba(merchant):
    merchant.catalogue.add_listing("eu", merchant.sku, fba=True)
    await merchant.stock({merchant.sku: 5})
    await merchant.send()
    merchant.catalogue.add_listing("eu", merchant.sku, fba=True, quantity=5)
    merchant.clock.advance(days=2)
    await merchant.stock({merchant.sku: 0})
    await merchant.send()
    assert merchant.quantity() == 0


async def test_a_zero_lands_when_the_first_marketplace_leaves(merchant):
    merchant.catalogue.assumptions.stock_spreads_from_unlisted = False
    merchant.catalogue.add_listing("eu", "TWO", ["GB", "FR"], quantity=5, price=9)
    await merchant.stock({"TWO": 4})
    await merchant.send()
    merchant.set_account(marketplaces=["DE", "FR"])
    await merchant.stock({"TWO": 0})
    await merchant.send()
    assert merchant.quantity("TWO") == 0


async def test_a_mass_move_that_comes_in_parts_is_held(merchant):
    before = await merchant.reprice("1.01")
    await merchant.send()
    await merchant.reprice("0.55", merchant.skus[:6])
    await merchant.reprice("0.55")
    await merchant.send()
    assert merchant.live_prices() == before


async def test_a_corrected_mass_move_may_hold_one_real_move(merchant):
    await merchant.reprice("0.55")
    await merchant.send()
    await merchant.reprice("1", merchant.skus[1:])
    wanted = await merchant.reprice("0.75", [merchant.sku])
    assert not (await merchant.send()).held and merchant.live_prices().items() >= wanted.items()


async def test_a_snapshot_does_not_move_stock_to_a_store_that_does_not_list_it(merchant):
    merchant.catalogue.assumptions.stock_spreads_from_unlisted = False
    merchant.catalogue.add_listing("eu", "ONLY-DE", ["DE"], quantity=8)
    for quantity in (5, 0):
        await merchant.enqueue("inventory", [{"sku": "ONLY-DE", "marketplace": "GB", "quantity": quantity}])
        await merchant.send()
        assert merchant.quantity("ONLY-DE") == quantity


@pytest.mark.parametrize("amazon_shows", [None, 6])
async def test_a_sku_that_a_file_once_called_fba_gets_its_zero_if_it_has_merchant_stock(
    merchant, amazon_shows
):
    merchant.set(max_wait="1m")
    merchant.catalogue.add_listing("eu", "FBA", fba=True, quantity=amazon_shows)
    await merchant.enqueue("inventory", [{"sku": "FBA", "fulfillment_channel": "AMAZON_EU"}])
    await merchant.stock({"FBA": 0})
    fault = merchant.amazon.faults.add("search_listings", "error")
    await merchant.send()
    merchant.amazon.faults.remove(fault)
    await merchant.send()
    assert merchant.quantity("FBA") == (amazon_shows and 0) and not merchant.catalogue.sent_to_fba

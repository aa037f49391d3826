"""Taking changes back: undo for what has gone, and discard for what has not."""

import re
from datetime import timedelta
from decimal import Decimal

import pytest

from sellerflow.errors import BadInput
from sellerflow.feeds.controls.undo import undo
from sellerflow.feeds.controls.unsent import discard
from tests.support.merchant import text

pytestmark = [pytest.mark.usefixtures("default_settings"), pytest.mark.slow]
SALE = {"sale_start": "2026-11-01", "sale_end": "2026-12-01"}


async def reprice_and_release(merchant, factor, **which):
    wanted = await merchant.reprice(factor, **which)
    await merchant.send()
    await merchant.release()
    await merchant.send()
    assert merchant.live_prices().items() >= wanted.items()
    return wanted


@pytest.mark.parametrize("earlier_snapshot", [False, True])
async def test_undo_shows_the_earlier_prices_first_and_no_guard_holds_them(merchant, earlier_snapshot):
    before = await reprice_and_release(merchant, "1.05") if earlier_snapshot else merchant.live_prices()
    bad = await reprice_and_release(merchant, "0.1")
    await merchant.reprice("1")

    key = merchant.sku, "DE"
    assert f"{merchant.sku} | DE | price {bad[key]} -> {before[key]}" in text(
        (await undo(merchant.runtime, "price", "eu")).summary
    )
    assert not (await merchant.send()).total("changes")
    assert "12 values undone" in await merchant.undo()
    await merchant.send()
    assert merchant.live_prices() == before and not await merchant.alarms()

    assert "nothing to undo" in await merchant.undo()
    await merchant.reprice("1.02")
    assert (await merchant.send()).total("accepted") == 12


async def test_undo_covers_what_was_sent_what_is_in_flight_and_what_was_never_sent(merchant):
    stores = ["DE", "FR", "IT"]
    before = merchant.live_prices(stores)
    merchant.set(patch_below=0, max_wait=0, max_in_flight=2)
    merchant.feeds.processing_time = timedelta(minutes=30)
    await merchant.reprice("0.9", marketplaces=stores)
    await merchant.send()
    merchant.clock.advance(minutes=31)
    await merchant.pause()
    await merchant.send()
    assert "feeds resume" in await merchant.undo()
    await merchant.resume()
    for _ in range(3):
        await merchant.send()
        merchant.clock.advance(hours=1)
    assert merchant.live_prices(stores) == before
    assert "IT" not in {write.marketplace for write in merchant.catalogue.history}


async def test_undo_goes_back_to_a_time_and_for_some_skus(merchant):
    original = merchant.live_prices()
    first = await reprice_and_release(merchant, "1.05")
    merchant.clock.advance(days=1)
    moment = merchant.clock.now()
    for _ in range(2):
        merchant.clock.advance(days=30)
        last = await reprice_and_release(merchant, "1.05")

    await merchant.undo(to=f"{moment:%Y-%m-%d %H:%M}", skus=[f"{merchant.sku} "])
    await merchant.send()
    assert merchant.live_prices() == last | {(merchant.sku, "DE"): first[merchant.sku, "DE"]}
    await merchant.undo(to="2026-11-01")
    await merchant.send()
    assert merchant.live_prices() == original


async def test_a_time_that_cannot_be_meant_is_refused(merchant):
    for to, complaint in [("soon", "go back to"), ("2027-01-01", "future"), ("2026-01-01", "90 days")]:
        with pytest.raises(BadInput, match=complaint):
            await merchant.undo(to=to)


async def test_undo_ends_a_new_sale_and_puts_back_a_minimum_that_was_set_elsewhere(merchant):
    merchant.catalogue.add_listing("eu", merchant.sku, price=20, min_price=12)
    await merchant.prices("20", sale_price="17", min_price="16", **SALE)
    await merchant.send()
    assert merchant.live().sale_price == 17
    await merchant.undo()
    await merchant.send()
    live = merchant.live()
    assert (live.price, live.sale_price, live.min_price) == (20, None, 12)


async def test_undo_says_when_no_earlier_price_is_known(merchant):
    merchant.set(read_first=False)
    await merchant.prices("20")
    await merchant.send()
    with pytest.raises(BadInput, match=f"No earlier price is known.*{merchant.sku}"):
        await merchant.undo()


async def test_undo_says_that_a_scheduled_source_will_bring_the_prices_back(merchant, tmp_path):
    file = merchant.source("price", tmp_path / "prices.csv")
    before = merchant.price()
    merchant.save(file, f"sku,marketplace,price\n{merchant.sku},DE,{before + 1}")
    await merchant.record_source("price")
    await merchant.send()
    assert (
        f"({file}) gave these values, and will bring them back when it is next saved" in await merchant.undo()
    )
    await merchant.record_source("price")
    await merchant.send()
    assert merchant.price() == before


async def test_stock_is_undone_downward_only_and_never_above_what_is_left(merchant):
    raised, lowered, sold = skus = merchant.skus[:3]
    await merchant.stock(dict.fromkeys(skus, 10))
    await merchant.send()
    await merchant.stock({raised: 99, lowered: 2, sold: 12})
    await merchant.send()
    merchant.catalogue.order("eu", sold, 9)
    said = await merchant.undo("inventory")
    await merchant.send()
    assert [merchant.quantity(sku) for sku in skus] == [10, 2, 3]
    assert "never undone upward" in said and f"Left as it is: {lowered}" in said
    with pytest.raises(BadInput, match="never undone upward"):
        await merchant.undo("inventory", skus=[lowered])
    with pytest.raises(BadInput, match="listings cannot be undone"):
        await merchant.undo("listing")


@pytest.mark.parametrize("propose", [undo, discard])
async def test_a_snapshot_that_comes_while_the_operator_reads_is_not_lost_unseen(merchant, propose):
    await merchant.reprice("1.05")
    proposal = await propose(merchant.runtime, "price", "eu")
    wanted = await merchant.reprice("1.06")
    with pytest.raises(BadInput, match="meanwhile"):
        await proposal.apply()
    await merchant.send()
    assert merchant.live_prices() == wanted


async def test_discard_drops_held_and_unsent_changes_and_only_those_that_match(merchant):
    stores = ["DE", "FR"]
    before = await merchant.reprice("1.05", marketplaces=stores)
    await merchant.send()
    await merchant.reprice("10", merchant.skus[:2], stores)
    await merchant.reprice("1.01", merchant.skus[2:5], stores)
    assert "dropped 5 unsent changes" in await merchant.discard(marketplace="de")
    assert list(await merchant.alarms()) == ["feeds eu FR price hold"]
    await merchant.discard()
    assert "nothing that matches" in await merchant.discard()
    assert await merchant.release() == (await merchant.send()).total("changes") == 0
    assert merchant.live_prices(stores) == before and not await merchant.alarms()


async def test_a_discarded_quantity_does_not_make_the_old_one_fresh(merchant):
    await merchant.stock({merchant.sku: 10})
    await merchant.send()
    merchant.catalogue.add_listing("eu", merchant.sku, quantity=30)
    await merchant.stock({merchant.sku: 0})
    assert "1 sell-out, which Amazon will go on selling" in await merchant.discard("inventory")
    await merchant.audit()
    await merchant.send()
    assert merchant.applied("quantity") == [10]


async def test_a_discarded_listing_change_leaves_the_listing_as_it_was(merchant):
    await merchant.listing("PARTIAL_UPDATE", color="red")
    await merchant.send()
    await merchant.listing("PARTIAL_UPDATE", color="blue", size="L")
    await merchant.discard("listing")
    await merchant.listing("PARTIAL_UPDATE", brand="Acme")
    await merchant.send()
    assert merchant.feeds.all()[-1].messages[0]["attributes"].keys() == {"brand"}


async def test_releasing_some_of_a_mass_move_lets_no_other_through(merchant):
    before = merchant.live_prices()
    cut = await merchant.reprice(Decimal("0.6"))
    await merchant.send()
    await merchant.release(skus=merchant.skus[:5])
    for _ in range(2):
        await merchant.send()
        await merchant.enqueue(
            "price", [{"sku": k[0], "marketplace": "DE", "price": p} for k, p in cut.items()]
        )
    assert merchant.live_prices() == before | {(sku, "DE"): cut[sku, "DE"] for sku in merchant.skus[:5]}


async def test_a_zero_lands_after_a_discarded_lost_restock(merchant):
    merchant.set(max_wait="1m")
    await merchant.stock({merchant.sku: 0})
    await merchant.send()
    merchant.amazon.faults.add("patch_listing", "lose_answer")
    await merchant.stock({merchant.sku: 50})
    await merchant.send()
    merchant.amazon.faults.clear()
    await merchant.discard("inventory")
    await merchant.stock({merchant.sku: 0})
    await merchant.send()
    assert merchant.quantity() == 0


async def test_undo_takes_back_prices_whose_answers_were_lost(merchant):
    merchant.set(max_wait="1m")
    before = merchant.live_prices()
    merchant.amazon.faults.add("patch_listing", "lose_answer")
    await merchant.reprice("0.9")
    await merchant.send()
    merchant.amazon.faults.clear()
    await merchant.undo()
    await merchant.send()
    assert merchant.live_prices() == before


@pytest.mark.parametrize("row", ["12,,,", "20,12,2020-01-01,2099-01-01"])
async def test_an_undo_outranks_the_file_even_in_fields_that_never_went(merchant, tmp_path, row):
    merchant.catalogue.add_listing("eu", merchant.sku, price=20)
    if row.startswith("20"):
        await merchant.prices("20")
        await merchant.send()
    file = merchant.source("price", tmp_path / "prices.csv")
    merchant.save(file, f"sku,marketplace,price,sale_price,sale_start,sale_end\n{merchant.sku},DE,{row}")
    await merchant.record_source("price")
    assert re.search("price 12.00.* never sent, so dropped", await merchant.undo())
    await merchant.record_source("price")
    await merchant.send()
    assert (merchant.price(), merchant.live().sale_price) == (20, None)


async def test_undo_takes_back_a_mistaken_release_and_not_a_good_snapshot_that_came_before_it(merchant):
    before = merchant.live_prices()
    await merchant.reprice("0.55")
    await merchant.send()
    french = await merchant.reprice("1.01", marketplaces=["FR"])
    await merchant.release()
    await merchant.send()
    await merchant.undo()
    await merchant.send()
    assert merchant.live_prices(["DE", "FR"]) == before | french

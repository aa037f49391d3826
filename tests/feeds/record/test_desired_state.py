from datetime import timedelta
from decimal import Decimal

import jsonschema
import msgspec
import pytest

from sellerflow.errors import BadInput
from sellerflow.feeds.status.summary import summarise_recording
from tests.support.merchant import EUROPE

SALE = {"sale_price": "18", "sale_start": "2026-11-01", "sale_end": "2026-12-01"}


async def test_only_what_differs_is_sent(merchant):
    await merchant.prices("20", skus=merchant.skus)
    await merchant.send()
    again = await merchant.prices("20,00", skus=merchant.skus)
    await merchant.prices("21")
    await merchant.send()
    await merchant.send()
    assert (again.changed, again.unchanged) == (0, 12)
    assert [len(feed.messages) for feed in merchant.feeds.all()] == [12, 1]
    assert [merchant.price(sku) for sku in merchant.skus] == [21] + [20] * 11


async def test_a_price_only_row_keeps_a_pending_minimum_and_the_wait(merchant):
    await merchant.prices("20", min_price="15")
    began = merchant.clock.now()
    merchant.clock.advance(minutes=20)
    assert (await merchant.prices("21")).superseded == 1
    status = await merchant.marketplace_status()
    assert (status.pending, status.superseded, status.waiting_since) == (1, 1, began)
    await merchant.send()
    assert (merchant.applied("price"), merchant.live().min_price) == ([21], 15)


async def test_a_late_older_snapshot_fills_only_the_fields_that_nothing_newer_gave(merchant):
    start = merchant.clock.now()
    await merchant.prices("20", min_price="10", as_of=start - timedelta(minutes=30))
    await merchant.prices("22", as_of=start)
    await merchant.prices("21", min_price="11", max_price="40", as_of=start - timedelta(minutes=20))
    oldest = await merchant.prices("19", min_price="9", max_price="39", as_of=start - timedelta(minutes=25))
    await merchant.send()
    live = merchant.live()
    assert (live.price, live.min_price, live.max_price, oldest.outdated) == (22, 11, 40, 1)


async def test_a_change_that_is_undone_before_it_leaves_sends_nothing(merchant):
    await merchant.prices("20")
    await merchant.send()
    await merchant.prices("21")
    await merchant.prices("20")
    await merchant.send()
    assert len(merchant.feeds.all()) == 1


async def test_a_change_that_is_undone_while_in_flight_is_sent_back(merchant):
    await merchant.prices("20")
    await merchant.send()
    merchant.set(max_wait=0)
    await merchant.prices("21", **SALE)
    await merchant.send()
    await merchant.prices("20", sale_price="clear")
    merchant.set(max_wait="6m")
    await merchant.send()
    assert (merchant.applied("price"), merchant.live().sale_price) == ([20, 21, 20], None)


async def test_after_a_day_long_outage_only_the_newest_values_are_sent(merchant):
    for hour in (7, 15, 23):
        merchant.clock.advance(hours=8)
        await merchant.prices(20 + hour, EUROPE)
        await merchant.stock({merchant.sku: 100 - hour})
    await merchant.send()
    assert (merchant.applied("price"), merchant.applied("quantity")) == ([43] * 9, [77])
    assert len(merchant.feeds.all()) == 10


async def test_stock_goes_once_an_account_and_keeps_the_handling_time(merchant):
    merchant.catalogue.add_listing("eu", merchant.sku, lead_time_days=4)
    rows = [{"sku": merchant.sku, "marketplace": code, "quantity": 7} for code in reversed(EUROPE)]
    assert (await merchant.enqueue("inventory", rows)).changed == 1
    await merchant.send()
    (feed,) = merchant.feeds.all()
    assert feed.messages[0]["patches"][0]["op"] == "merge"
    assert (merchant.live().quantity, merchant.live().lead_time_days) == (7, 4)


async def test_stock_goes_through_a_store_that_lists_the_sku(merchant):
    merchant.catalogue.add_listing("eu", "ONLY-SE", ["SE"], quantity=1)
    await merchant.enqueue("inventory", [{"sku": "ONLY-SE", "marketplace": "SE", "quantity": 7}])
    await merchant.stock({"ONLY-SE": 8})
    await merchant.send()
    assert merchant.quantity("ONLY-SE") == 8


async def test_two_quantities_for_one_sku_record_nothing(merchant):
    rows = [
        {"sku": "FINE", "quantity": 1},
        {"sku": "MAT-1", "marketplace": "DE", "quantity": 25},
        {"sku": "MAT-1", "marketplace": "GB", "quantity": 0},
    ]
    with pytest.raises(BadInput, match="MAT-1"):
        await merchant.enqueue("inventory", rows)
    status = await merchant.status()
    assert not status.marketplaces and not status.loads


async def test_a_dry_run_shows_the_differences_and_records_nothing(merchant):
    await merchant.stock({"A": 5, "B": 5})
    await merchant.send()
    shown = await merchant.stock({"A": 5, "B": 6}, dry_run=True)
    assert [(each.sku, each.submitted, each.wanted) for each in shown.examples] == [
        ("B", {"quantity": 5}, {"quantity": 6})
    ]
    assert (await merchant.marketplace_status("inventory")).pending == 0


@pytest.mark.parametrize("patch_below", [0, 100])
async def test_odd_skus_arrive_as_they_were_written(merchant, patch_below):
    merchant.set(patch_below=patch_below)
    skus = ["00123", 'a,b "c"', "Größe/M 50%", "..", "back\\slash", "x?y#z", "{NULL}", "\\."]
    for sku in skus:
        merchant.catalogue.add_listing("eu", sku, quantity=1, price=10)
    await merchant.stock(dict.fromkeys(skus, 3))
    await merchant.prices("12", skus=skus)
    await merchant.send()
    assert [(merchant.quantity(sku), merchant.price(sku)) for sku in skus] == [(3, 12)] * len(skus)
    assert not (await merchant.audit()).findings


async def test_a_partial_listing_merges_into_a_pending_one_and_later_goes_alone(merchant):
    await merchant.listing("UPDATE", item_name="Mat", color="grey")
    await merchant.listing("PARTIAL_UPDATE", color="red")
    await merchant.send()
    await merchant.listing("PARTIAL_UPDATE", item_name="Mat", size="L")
    await merchant.send()
    await merchant.listing("UPDATE", item_name="Mat", color="grey")
    await merchant.send()
    sent = [(m["operationType"], m["attributes"]) for feed in merchant.feeds.all() for m in feed.messages]
    assert sent == [
        ("UPDATE", {"item_name": [{"value": "Mat"}], "color": [{"value": "red"}]}),
        ("PARTIAL_UPDATE", {"size": [{"value": "L"}]}),
        ("UPDATE", {"item_name": [{"value": "Mat"}], "color": [{"value": "grey"}]}),
    ]


async def test_a_delete_cancels_earlier_work_and_an_older_row_does_not_undo_it(merchant):
    start = merchant.clock.now()
    await merchant.prices("20")
    await merchant.listing("UPDATE", item_name="Mat")
    assert (await merchant.listing("DELETE")).superseded == 1
    await merchant.listing("PARTIAL_UPDATE", as_of=start, color="red")
    await merchant.send()
    assert [[m["operationType"] for m in feed.messages] for feed in merchant.feeds.all()] == [["DELETE"]]
    assert merchant.live() is None


async def test_a_new_listing_gets_the_price_and_stock_that_went_before_it(merchant):
    await merchant.listing("UPDATE", "NEW", item_name="Mat")
    await merchant.prices("20", skus=["NEW"])
    await merchant.stock({"NEW": 4})
    await merchant.send()
    assert merchant.price("NEW") == 20
    await merchant.stock({"NEW": 4})
    await merchant.send()
    assert merchant.quantity("NEW") == 4


async def test_every_sort_of_document_passes_amazons_schema(merchant, specs):
    a, b, c = merchant.skus[:3]
    await merchant.enqueue(
        "inventory",
        [
            {"sku": a, "quantity": 0, "lead_time_days": 3, "restock_date": "2027-01-15"},
            {"sku": b, "quantity": 2, "lead_time_days": "clear"},
        ],
    )
    await merchant.prices("20.10", skus=[a], min_price="10", max_price="30", **SALE)
    await merchant.prices("20", skus=[b], min_price="clear", sale_price="clear")
    await merchant.listing("UPDATE", a, item_name="Fußmatte")
    await merchant.listing("PARTIAL_UPDATE", b, color="red")
    await merchant.listing("DELETE", c)
    outcome = await merchant.send()
    schema = msgspec.json.decode((specs / "sp-api/listings-feed-schema-v2.json").read_bytes())
    for feed in merchant.feeds.all():
        jsonschema.validate(msgspec.json.decode(feed.document), schema)
    assert {feed.kind for feed in merchant.feeds.all()} == {"inventory", "price", "listing"}
    assert outcome.total("accepted") == outcome.total("changes") >= 7
    assert (merchant.price(a), merchant.live(a).sale_price) == (Decimal("20.10"), 18)


@pytest.mark.slow
async def test_a_batch_too_large_for_one_feed_goes_in_two(merchant):
    await merchant.stock({f"SKU-{number}": 3 for number in range(25_010)})
    outcome = await merchant.send()
    assert [len(feed.messages) for feed in merchant.feeds.all()] == [25_000, 10]
    assert outcome.total("accepted") == 25_010


async def test_a_handling_time_of_zero_days_is_sent(merchant):
    await merchant.enqueue("inventory", [{"sku": merchant.sku, "quantity": 5, "lead_time_days": 0}])
    await merchant.send()
    assert merchant.live().lead_time_days == 0


async def test_a_dry_run_shows_a_first_quantity_of_zero(merchant):
    (grid,) = summarise_recording(await merchant.stock({"A": 0}, dry_run=True), dry_run=True).grids
    assert "quantity 0" in grid.rows[0]

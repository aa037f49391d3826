"""A zero or a price reaches Amazon, even if Amazon refuses other fields, has errors or never finishes a feed."""

import re
from datetime import date, timedelta

import pytest

from sellerflow.sandbox import Issue
from tests.support.feed_runs import alarm_text, by_patch_and_by_feed, run_senders, status_text

pytestmark = pytest.mark.slow

RESTOCK = date(2099, 1, 15)


@pytest.fixture(autouse=True)
def defaults(merchant):
    merchant.set(patch_below=100, read_first=True)
    merchant.catalogue.add_listing("eu", "MAT", quantity=8, lead_time_days=2, restock_date=RESTOCK, price=20)
    merchant.sku = "MAT"


async def stock(merchant, quantity, **fields):
    await merchant.enqueue("inventory", [{"sku": "MAT", "quantity": quantity, **fields}])


def refuse(merchant, part, attribute=None):
    issue = Issue("90244", f"We cannot accept this {part}.", attribute=attribute)
    merchant.catalogue.reject = lambda _, message: issue if part in str(message) else None


@by_patch_and_by_feed
async def test_a_refused_handling_time_stops_neither_its_quantity_nor_the_next_zero(merchant, patch_below):
    merchant.set(patch_below=patch_below)
    await stock(merchant, 10, lead_time_days=45)
    await run_senders(merchant, 2)
    assert (merchant.quantity(), merchant.live().lead_time_days) == (10, 2)
    assert re.search(r"MAT.*(lead.time|handling time)", await status_text(merchant))

    await stock(merchant, 0)
    await merchant.send()
    assert merchant.quantity() == 0


@by_patch_and_by_feed
async def test_a_zero_lands_in_one_run_beside_a_field_that_amazon_forbids(merchant, patch_below):
    merchant.set(patch_below=patch_below)
    fields = {"A": {"lead_time_days": 45}, "B": {"lead_time_days": "clear"}, "C": {"restock_date": "clear"}}
    for sku in fields:
        merchant.catalogue.add_listing(
            "eu", sku, quantity=8, lead_time_days=2, restock_date=RESTOCK, price=20
        )
    await merchant.enqueue("inventory", [{"sku": sku, "quantity": 0, **more} for sku, more in fields.items()])
    await merchant.send()
    assert [merchant.quantity(sku) for sku in fields] == [0, 0, 0]


@pytest.mark.parametrize("resets", [True, False])
async def test_clearing_the_handling_time_keeps_the_quantity_and_the_restock_date(merchant, resets):
    merchant.catalogue.assumptions.stock_replace_resets = resets
    await stock(merchant, 5, lead_time_days="clear")
    await run_senders(merchant, 2)
    assert (merchant.quantity(), merchant.live().restock_date) == (5, RESTOCK)


@by_patch_and_by_feed
async def test_a_zero_lands_beside_a_field_that_only_this_store_refuses(merchant, patch_below):
    merchant.set(patch_below=patch_below)
    refuse(merchant, "restock_date")
    await stock(merchant, 0, restock_date="2099-03-01")
    await merchant.send()
    assert (merchant.quantity(), merchant.live().restock_date) == (0, RESTOCK)
    assert re.search(r"MAT.*cannot accept this restock_date", await status_text(merchant))


@by_patch_and_by_feed
@pytest.mark.parametrize(
    ("part", "fields"),
    [
        ("discounted_price", {"sale_price": "18", "sale_start": "2020-01-01", "sale_end": "2099-01-01"}),
        ("minimum_seller_allowed_price", {"min_price": "15"}),
    ],
    ids=["sale", "minimum"],
)
async def test_a_refused_term_stops_neither_its_price_nor_the_next(merchant, patch_below, part, fields):
    merchant.set(patch_below=patch_below)
    refuse(merchant, part, "purchasable_offer")
    await merchant.prices("21", **fields)
    await run_senders(merchant, 2)
    assert merchant.price() == 21
    assert re.search(f"MAT.*cannot accept this {part}", await status_text(merchant))

    await merchant.prices("22")
    await merchant.send()
    assert (merchant.price(), merchant.live().sale_price, merchant.live().min_price) == (22, None, None)


@pytest.mark.parametrize("audited", [False, True])
async def test_own_stock_beside_an_fba_channel_is_managed_and_fba_alone_gets_none(merchant, audited):
    both, fba = ["BOTH", "BOTH-VCS"], ["FBA", "FBA-VCS"]
    for own, alone, channel in zip(both, fba, ["AMAZON_EU", "AMAZON_EU_VCS"], strict=True):
        merchant.catalogue.add_listing("eu", own, fba=True, fba_channel=channel, quantity=6)
        merchant.catalogue.add_listing("eu", alone, fba=True, fba_channel=channel)
    for quantity in (0, 4):
        await merchant.stock(dict.fromkeys(both + fba, quantity))
        await merchant.send()
        assert [merchant.quantity(sku) for sku in both] == [
            quantity
        ] * 2 and not merchant.catalogue.sent_to_fba
        if audited:
            await merchant.audit()


@by_patch_and_by_feed
@pytest.mark.parametrize("kind", ["zero", "price"])
async def test_amazons_internal_error_is_tried_again(merchant, patch_below, kind):
    merchant.set(patch_below=patch_below)
    merchant.catalogue.fail_internally("MAT", times=2)
    await (stock(merchant, 0) if kind == "zero" else merchant.prices("21"))
    await run_senders(merchant)
    assert (merchant.quantity(), merchant.price()) == ((0, 20) if kind == "zero" else (8, 21))
    assert not await merchant.alarms()


async def test_a_zero_that_meets_only_internal_errors_alarms(merchant):
    merchant.set(max_wait="1m")
    merchant.catalogue.fail_internally("MAT", times=10**6)
    await stock(merchant, 0)
    await run_senders(merchant, minutes=45)
    assert merchant.quantity() == 8
    assert "inventory" in await alarm_text(merchant)


@by_patch_and_by_feed
@pytest.mark.parametrize(("severity", "quantity"), [("ERROR", 8), ("WARNING", 0)])
async def test_an_issue_without_a_code_is_read_and_shown(merchant, patch_below, severity, quantity):
    merchant.set(patch_below=patch_below)
    other, issue = merchant.skus[0], Issue(None, "This listing is under review", severity)
    merchant.catalogue.reject = lambda _, message: issue if message["sku"] == "MAT" else None
    await merchant.stock({"MAT": 0, other: 0})
    await run_senders(merchant, 2)
    assert (merchant.quantity(), merchant.applied("quantity", other)) == (quantity, [0])
    assert re.search("MAT.*This listing is under review", await status_text(merchant))
    assert bool(await merchant.alarms()) == (severity == "ERROR")


@pytest.mark.parametrize(("status", "end"), [("IN_QUEUE", "CANCELLED"), ("IN_PROGRESS", "IN_PROGRESS")])
async def test_a_feed_that_never_finishes_is_named_and_then_given_up(merchant, status, end):
    merchant.set(patch_below=0, max_wait="1m")
    merchant.feeds.add_fault(status)
    await merchant.prices("21")
    await merchant.send()
    (stuck,) = merchant.feeds.all()
    assert not await merchant.alarms()

    for hours in (2, 11):
        merchant.clock.advance_to(stuck.created_at + timedelta(hours=hours))
        await run_senders(merchant, 1)
        assert stuck.id in await alarm_text(merchant)
        assert [feed.status for feed in merchant.feeds.all()] == [status]

    merchant.clock.advance_to(stuck.created_at + timedelta(hours=12))
    await run_senders(merchant, 2)
    assert (merchant.price(), [feed.status for feed in merchant.feeds.all()]) == (21, [end, "DONE"])


async def test_a_zero_in_a_feed_that_never_finishes_lands_in_the_end(merchant):
    merchant.set(patch_below=0, max_wait="1m")
    merchant.feeds.add_fault("IN_PROGRESS")
    await stock(merchant, 0)
    await merchant.send()
    await run_senders(merchant, 2, minutes=6 * 60 + 5)
    assert merchant.quantity() == 0


async def test_a_sell_out_passes_an_unfinished_feed_and_outlasts_it(merchant):
    merchant.set(max_wait="1m")
    merchant.catalogue.size = 120
    skus = merchant.catalogue.skus("eu")
    merchant.feeds.add_fault("IN_PROGRESS")
    await merchant.stock(dict.fromkeys(skus, 3))
    await merchant.send()
    await stock(merchant, 0)
    await merchant.send()
    assert merchant.quantity() == 0

    merchant.feeds.unstick(merchant.feeds.all()[0])
    await run_senders(merchant, 1)
    assert (merchant.quantity(), merchant.quantity(skus[0])) == (0, 3)


async def test_a_clear_that_a_zero_left_behind_goes_later(merchant):
    merchant.catalogue.add_listing("eu", merchant.sku, lead_time_days=5)
    for operation in ("search_listings", "get_listing"):
        merchant.amazon.faults.add(operation, "error", status=403)
    row = {"sku": merchant.sku, "quantity": 0, "lead_time_days": "clear"}
    await merchant.enqueue("inventory", [row])
    await merchant.send()
    assert merchant.quantity() == 0
    merchant.amazon.faults.clear()
    await merchant.enqueue("inventory", [row | {"quantity": 8}])
    await merchant.send()
    assert (merchant.quantity(), merchant.live().lead_time_days) == (8, None)

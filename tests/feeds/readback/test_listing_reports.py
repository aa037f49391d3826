"""A listings report stands in for the first readings of harmless prices, and for nothing else."""

from datetime import timedelta
from decimal import Decimal

import pytest

from sellerflow.amazon.reports import ReportsClient
from sellerflow.feeds.readback import first_readings, listing_reports, readings
from sellerflow.feeds.store import backlog, guards
from sellerflow.sources.costs.importing import import_costs

SLOWLY = "DE price: new SKUs are read more slowly, without the listings report: "


class Killed(Exception):
    pass


@pytest.fixture(autouse=True)
def reports(merchant, monkeypatch):
    """Twelve SKUs are a large catalogue, of which the sample holds the first in order."""
    monkeypatch.setattr(listing_reports, "SKUS_PER_READING", 1)
    monkeypatch.setattr(listing_reports, "_SAMPLE_SIZE", 1)
    merchant.set(read_first=True, report_from=10)
    merchant.skus.sort()
    merchant.amazon.sp_api.reports.queue_time = timedelta()
    return merchant.amazon.sp_api.reports


@pytest.fixture
def searched(monkeypatch):
    """The SKUs that have been read directly."""
    seen, read_listings = set(), readings.read_listings

    async def note(api, marketplace, skus):
        found = await read_listings(api, marketplace, skus)
        seen.update(skus)
        return found

    monkeypatch.setattr(readings, "read_listings", note)
    return seen


def fill_cache(merchant, reports, locale=None):
    """Another app asked for the report an hour ago."""
    reports.listings.text("eu", "DE", merchant.clock.now(), locale)
    merchant.clock.advance(hours=1)


async def test_each_marketplace_is_read_from_its_own_report_and_dated_before_the_cache(
    merchant, searched, reports
):
    reports.listings.sellers_locale = "zh_CN"
    before = merchant.live_prices(("DE", "SE"))
    wanted = await merchant.reprice("1.01", marketplaces=("DE", "SE"))
    began = merchant.clock.now()
    assert not [each for each in (await merchant.send()).warnings if "report" in each]
    assert merchant.live_prices(("DE", "SE")) == wanted and searched == {merchant.skus[0]}
    rows = await merchant.query("SELECT sku, marketplace, live, live_at FROM analytics.listings")
    assert {(row.sku, row.marketplace): Decimal(row.live["price"]) for row in rows} == before
    assert {row.live_at for row in rows} == {began - timedelta(hours=6)}


async def test_what_the_report_cannot_stand_in_for_is_read_directly_and_judged_by_that(
    merchant, searched, reports
):
    sampled, jump, corrected, bounded, deleted = merchant.skus[:5]
    right = merchant.price(corrected)
    merchant.catalogue.add_listing("eu", corrected, ["DE"], price=right * 100)
    fill_cache(merchant, reports)
    merchant.catalogue.add_listing("eu", corrected, ["DE"], price=right)
    merchant.catalogue.add_listing("eu", "NEW", ["DE"], price=10)
    await merchant.reprice("1.01")
    await merchant.reprice("100", skus=[jump])
    await merchant.prices(11, skus=["NEW", "TYPO"])
    await merchant.prices(merchant.price(bounded), skus=[bounded], min_price=1)
    await merchant.listing("PARTIAL_UPDATE", deleted, item_name="Rug")
    await merchant.stock({merchant.skus[5]: 3})
    outcome = await merchant.send()
    assert searched == {*merchant.skus[:6], "NEW", "TYPO"}
    assert [hold.sku for hold in outcome.holds] == [jump] and outcome.blocked_by["unlisted"] == 1
    assert (
        merchant.price(corrected) > right
        and merchant.price("NEW") == 11
        and merchant.applied("price", sampled)
    )


async def test_a_cached_price_does_not_excuse_one_below_the_floor(merchant, reports):
    loss = merchant.skus[3]
    await merchant.reprice("1")
    await import_costs(merchant.runtime, [{"sku": loss, "unit_cost": 70, "currency": "EUR"}], "")
    fill_cache(merchant, reports)
    merchant.catalogue.add_listing("eu", loss, ["DE"], price=71)
    (hold,) = (await merchant.send()).holds
    assert hold.sku == loss and "below its floor" in hold.reason and merchant.price(loss) == 71


async def test_a_report_that_the_sample_contradicts_is_not_used_or_requested_again(
    merchant, reports, monkeypatch
):
    monkeypatch.setattr(merchant.catalogue, "update_times", lambda *_: {})
    await merchant.reprice("1.01")
    fill_cache(merchant, reports)
    for sku in merchant.skus:
        merchant.catalogue.add_listing("eu", sku, ["DE"], price=500)
    outcome = await merchant.send()
    assert outcome.held == 12 and any(SLOWLY + "it is out of date" in each for each in outcome.warnings)

    await merchant.prices(5, skus=[f"MORE-{number}" for number in range(12)])
    await merchant.send()
    assert len(reports.all) == 1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda m, r: setattr(r, "ending", lambda _: "FATAL"), "it ended as FATAL"),
        (lambda m, r: setattr(r, "ending", lambda _: "CANCELLED"), "Amazon cancelled it"),
        (lambda m, r: fill_cache(m, r, "zh_CN"), "one column named seller-sku"),
        (
            lambda m, r: setattr(r, "edit_file", lambda _, file: file.splitlines(True)[0]),
            "none of these SKUs",
        ),
        (lambda m, r: m.amazon.faults.add("create_order_report", "error"), "while requesting a report"),
        (lambda m, r: m.amazon.faults.add("get_order_report", "error"), None),
        (lambda m, r: m.amazon.faults.add("download", "truncate", times=1), None),
        (lambda m, r: m.amazon.faults.add("get_order_document", "throttle"), None),
        (lambda m, r: setattr(r, "queue_time", timedelta(hours=1)), None),
    ],
    ids=[
        "fatal",
        "cancelled",
        "chinese",
        "only a header",
        "not created",
        "no state",
        "cut off",
        "no link",
        "late",
    ],
)
async def test_without_a_usable_report_every_sku_is_read_directly(merchant, searched, reports, spoil, cause):
    spoil(merchant, reports)
    wanted = await merchant.reprice("1.01")
    outcome = await merchant.send()
    assert merchant.live_prices() == wanted and searched == {*merchant.skus} and not outcome.failures
    assert [cause in each for each in outcome.warnings if each.startswith(SLOWLY)] == (
        [True] if cause else []
    )


async def test_an_app_that_may_not_have_the_report_reads_directly(merchant, searched, monkeypatch):
    monkeypatch.setattr("sellerflow.sandbox.sp_api.endpoints.reports._LISTING_ROLES", set())
    wanted = await merchant.reprice("1.01")
    outcome = await merchant.send()
    assert merchant.live_prices() == wanted and searched == {*merchant.skus} and not outcome.failures
    assert any(each.startswith(SLOWLY) and "Product Listing" in each for each in outcome.warnings)


async def test_a_report_that_keeps_failing_is_given_up_after_three_errors(merchant, monkeypatch):
    for module in (backlog, first_readings):
        monkeypatch.setattr(module, "SKUS_PER_READING", 2)
    merchant.amazon.faults.add("get_order_document", "error", times=None)
    wanted = await merchant.reprice("1.01")
    outcome = await merchant.send()
    assert merchant.live_prices() == wanted and merchant.amazon.count("get_order_document") == 3
    assert any(each.startswith(SLOWLY) for each in outcome.warnings) and not outcome.failures


async def test_a_later_run_collects_the_report(merchant, searched, reports):
    reports.queue_time = timedelta(minutes=30)
    wanted = await merchant.reprice("1.01")
    merchant.set(max_wait=0)
    merchant.amazon.faults.add("search_listings", "error", times=4)
    assert (await merchant.send()).failures
    merchant.clock.advance(hours=1)
    merchant.set(max_wait="6m")
    await merchant.send()
    assert merchant.live_prices() == wanted and len(reports.all) == 1 and len(searched) == 1


@pytest.mark.parametrize("report_from", [0, 13])
async def test_no_report_is_requested_for_a_small_catalogue_or_if_it_is_turned_off(
    merchant, reports, report_from
):
    merchant.set(report_from=report_from)
    await merchant.reprice("1.01")
    assert (await merchant.send()).total("accepted") == 12 and not reports.all


async def test_an_undo_restores_a_minimum_that_the_report_did_not_show(merchant, searched):
    sku = merchant.skus[3]
    merchant.catalogue.add_listing("eu", sku, ["DE"], min_price=2)
    merchant.clock.advance(hours=7)
    await merchant.reprice("1.01")
    await merchant.send()
    assert sku not in searched
    await merchant.prices(merchant.price(sku), skus=[sku], min_price=5)
    await merchant.send()
    assert merchant.live(sku).min_price == 5
    await merchant.undo()
    await merchant.send()
    assert merchant.live(sku).min_price == 2


async def test_a_price_that_is_replaced_before_it_goes_is_judged_by_a_direct_reading(
    merchant, searched, reports
):
    sku = merchant.skus[3]
    await merchant.reprice("1.01")
    fill_cache(merchant, reports)
    merchant.catalogue.add_listing("eu", sku, ["DE"], price=500)
    merchant.amazon.faults.add("create_feed", "throttle", times=1)
    await merchant.send()
    assert (await merchant.prices(501, skus=[sku])).held == 0
    merchant.clock.advance(hours=1)
    await merchant.send()
    assert sku in searched and merchant.applied("price", sku) == [501]


async def test_a_price_that_was_changed_after_the_cache_was_filled_is_judged_and_undone_by_the_new_one(
    merchant, searched, reports
):
    corrected, nudged = merchant.skus[3:5]
    await merchant.reprice("1.01")
    fill_cache(merchant, reports)
    before = merchant.price(nudged) + 1
    merchant.catalogue.add_listing("eu", corrected, ["DE"], price=5000)
    merchant.catalogue.add_listing("eu", nudged, ["DE"], price=before)
    assert [hold.sku for hold in (await merchant.send()).holds] == [corrected]
    assert searched == {merchant.skus[0], corrected, nudged}
    await merchant.undo(skus=[nudged])
    await merchant.send()
    assert merchant.price(nudged) == before and merchant.price(corrected) == 5000


async def test_a_sku_that_was_deleted_after_the_cache_was_filled_is_sent_nothing(merchant, reports):
    catalogue, deleted = merchant.catalogue, merchant.skus[3]
    await merchant.reprice("1.01")
    fill_cache(merchant, reports)
    message = {"messageId": 1, "sku": deleted, "operationType": "DELETE"}
    assert not catalogue.submit(message, catalogue.new_write("seller", "eu", "DE", deleted, {}), None)
    catalogue.add_listing("eu", "NEW", ["DE"], price=10)
    outcome = await merchant.send()
    assert outcome.blocked_by["unlisted"] == 1 and not merchant.applied("price", deleted)
    assert any(SLOWLY + "it has listings that Amazon no longer has" in each for each in outcome.warnings)


@pytest.mark.parametrize("changed", [1000, 1001])
async def test_a_report_is_used_only_if_amazon_can_name_every_listing_that_changed(
    merchant, searched, reports, changed
):
    merchant.amazon.sp_api.quotas.lift()
    wanted = await merchant.reprice("1.01")
    for number in range(changed):
        merchant.catalogue.add_listing("eu", f"OTHER-{number}", ["DE"], price=10)
    await merchant.send()
    assert merchant.live_prices() == wanted and len(searched) == (1 if changed == 1000 else 12)


async def test_a_report_is_used_before_our_own_stock_changes_every_listing(merchant):
    await merchant.stock(dict.fromkeys(merchant.skus, 3))
    merchant.clock.advance(minutes=1)
    await merchant.reprice("1.01")
    await merchant.send()
    rows = await merchant.query("SELECT FROM sellerflow.feed_items WHERE reported_revision IS NOT NULL")
    assert len(rows) == 12


@pytest.mark.parametrize(
    "step", ["create", "state", "download", "_store", "second part", "check_after_reading"]
)
async def test_a_run_that_is_killed_after_any_step_loses_nothing(merchant, monkeypatch, step):
    owner, name = {
        "create": (ReportsClient, "create"),
        "state": (ReportsClient, "state"),
        "download": (listing_reports, "download"),
        "_store": (listing_reports.ListingReports, "_store"),
        "second part": (listing_reports, "encode"),
        "check_after_reading": (guards, "check_after_reading"),
    }[step]
    monkeypatch.setattr(listing_reports, "_ROWS_PER_TRANSACTION", 5)
    jump, before = merchant.skus[7], merchant.live_prices()
    wanted = await merchant.reprice("1.01")
    await merchant.reprice("100", skus=[jump])
    original, calls = getattr(owner, name), []

    async def die_after(*arguments, **options):
        await original(*arguments, **options)
        raise Killed

    def die_at_second(rows):
        if calls:
            raise Killed
        calls.append(rows)
        return original(rows)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, name, die_at_second if name == "encode" else die_after)
        await merchant.send()
    assert not merchant.writes()
    assert [hold.sku for hold in (await merchant.send()).holds] == [jump]
    assert merchant.live_prices() == wanted | {(jump, "DE"): before[jump, "DE"]}


async def test_shadow_mode_requests_no_report(merchant, reports):
    merchant.set_account(feed_mode="shadow")
    await merchant.reprice("1.01")
    assert (await merchant.send()).previews and not reports.all and not merchant.writes()


async def test_a_restock_waits_for_a_held_cut_since_the_report_shows_no_sale(merchant):
    sku, today = merchant.skus[3], merchant.clock.now().date()
    sale = {"sale_price": 6, "sale_start": today - timedelta(days=1), "sale_end": today + timedelta(days=9)}
    merchant.catalogue.add_listing("eu", sku, ["DE"], price=100, quantity=0, **sale)
    merchant.clock.advance(hours=7)
    await import_costs(merchant.runtime, [{"sku": sku, "unit_cost": 70, "currency": "EUR"}], "")
    await merchant.reprice("1.01")
    await merchant.send()
    assert (await merchant.prices(65, skus=[sku])).held == 1
    await merchant.stock({sku: 5})
    await merchant.send()
    assert merchant.quantity(sku) == 0

"""A listings report stands in for the first readings of harmless prices, and for nothing else."""

from datetime import timedelta
from decimal import Decimal

import pytest

from sellerflow.feeds.readback import listing_reports, readings
from sellerflow.sources.costs.importing import import_costs

SLOWLY = "DE price: new SKUs are read more slowly, without the listings report: "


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


async def test_a_report_that_the_sample_contradicts_is_not_used_or_requested_again(merchant, reports):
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
        (lambda m, r: m.amazon.faults.add("get_order_document", "throttle"), None),
        (lambda m, r: setattr(r, "queue_time", timedelta(hours=1)), None),
    ],
    ids=["fatal", "cancelled", "chinese", "only a header", "not created", "no link", "late"],
)
async def test_without_a_usable_report_every_sku_is_read_directly(merchant, searched, reports, spoil, cause):
    spoil(merchant, reports)
    wanted = await merchant.reprice("1.01")
    outcome = await merchant.send()
    assert merchant.live_prices() == wanted and searched == {*merchant.skus} and not outcome.failures
    assert [cause in each for each in outcome.warnings if each.startswith(SLOWLY)] == (
        [True] if cause else []
    )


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

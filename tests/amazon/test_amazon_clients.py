"""The Listings and Feeds clients, against the sandbox."""

import gzip
import json
from datetime import date, timedelta
from decimal import Decimal

import pytest

from sellerflow.amazon.feeds import cancel_feed, create_feed, get_feed, read_report, upload
from sellerflow.amazon.listings import Listing, patch_listing, preview_patch, read_listings
from sellerflow.amazon.sp_api import AccessDenied
from sellerflow.errors import AnswerLost, Refused
from tests.support.seller import DE, amount, stock


@pytest.fixture
def api(merchant):
    return merchant.runtime.sp_api("eu")


def body(quantity, **more):
    return json.dumps({"productType": "PRODUCT", "patches": stock("", quantity, **more)["patches"]}).encode()


async def submit(api, sku):
    header = {"sellerId": api.seller_id, "version": "2.0"}
    content = json.dumps({"header": header, "messages": [{"messageId": 1, **stock(sku, -1)}]})
    return await create_feed(api, await upload(api, content.encode()), "DE")


async def read(api, sku):
    return (await read_listings(api, "DE", [sku])).get(sku)


@pytest.mark.parametrize("sku", ["NEW", "NEW,2"])
async def test_an_incomplete_listing_is_not_listed(merchant, api, sku):
    await patch_listing(api, "DE", sku, body(4))
    assert await read(api, sku) is None
    merchant.catalogue.add_listing("eu", sku)
    assert await read(api, sku) == Listing(None, 4, False, {})


async def test_a_reading_has_the_regular_price_and_its_terms(merchant, api):
    sale = {"sale_price": 12, "sale_start": date(2020, 1, 1), "sale_end": date(2099, 1, 1)}
    bounds = {"min_price": "9.5", "max_price": 40}
    held = {"quantity": 3, "lead_time_days": 0, "restock_date": date(2099, 2, 1)}
    merchant.catalogue.add_listing("eu", "MAT", price=20, haul_price=3, **sale, **bounds, **held)
    merchant.catalogue.add_listing("eu", "PLAIN", price=20, haul_price=3)
    merchant.catalogue.add_listing("eu", "HAUL", haul_price=3)
    found = await read_listings(api, "DE", ["MAT", "PLAIN", "HAUL"])
    assert {sku: each.price for sku, each in found.items()} == {"MAT": 20, "PLAIN": 20, "HAUL": None}
    assert found["MAT"].terms == {
        "lead_time_days": 0,
        "restock_date": "2099-02-01",
        "min_price": "9.50",
        "max_price": "40.00",
        "sale_price": "12.00",
        "sale_start": "2020-01-01",
        "sale_end": "2099-01-01",
    }


@pytest.mark.parametrize(("quantity", "fba"), [(None, True), (0, False), (5, False)])
async def test_a_sku_is_fba_only_without_a_quantity_of_its_own(merchant, api, quantity, fba):
    merchant.catalogue.add_listing("eu", "MAT", fba=True, fba_channel="AMAZON_EU_VCS", quantity=quantity)
    assert await read(api, "MAT") == Listing(None, quantity, fba, {})


async def test_odd_optional_attributes_are_left_out(merchant, api):
    for odd in (None, "soon", True, 1.234, 1e300, [], {}, [None], [{"schedule": 7}]):
        channel = {
            "fulfillment_channel_code": "DEFAULT",
            "lead_time_to_ship_max_days": odd,
            "restock_date": odd,
        }
        offer = {
            "our_price": amount(20),
            "discounted_price": odd,
            "minimum_seller_allowed_price": amount(odd),
            "maximum_seller_allowed_price": amount(30),
        }
        attributes = {"fulfillment_availability": [odd, channel], "purchasable_offer": [offer]}
        item = {"sku": "MAT", "summaries": [{"marketplaceId": DE}], "attributes": attributes}
        merchant.amazon.faults.add("search_listings", "error", times=1, status=200, body={"items": [item]})
        assert await read(api, "MAT") == Listing(Decimal(20), None, False, {"max_price": "30.00"}), odd


@pytest.mark.parametrize(("given", "code"), [({}, ""), ({"code": None}, ""), ({"code": 4000000}, 4000000)])
async def test_an_issue_is_read_whatever_its_code(merchant, api, given, code):
    issues = [{"severity": "ERROR", "message": "No.", **given}]
    answer = {"status": "INVALID", "issues": issues}
    merchant.amazon.faults.add("patch_listing", "error", status=200, body=answer)
    merchant.feeds.edit_file = lambda feed, _: gzip.compress(
        json.dumps(feed.report | {"issues": issues}).encode()
    )
    feed_id = await submit(api, merchant.sku)
    merchant.clock.advance(minutes=1)
    report = await read_report(api, (await get_feed(api, feed_id)).result_feed_document_id)
    found = report.issues + await patch_listing(api, "DE", merchant.sku, body(0))
    assert [(issue.code, issue.message) for issue in found] == [(code, "No.")] * 2


async def test_previews_keep_to_the_rate_and_store_nothing(merchant, api):
    for _ in range(11):
        assert await preview_patch(api, "DE", merchant.sku, body(0)) == []
    [issue] = await preview_patch(api, "DE", merchant.sku, body(0, lead_time_to_ship_max_days=45))
    assert (issue.severity, "maximum of 30" in issue.message) == ("ERROR", True)
    assert (merchant.catalogue.history, merchant.amazon.count("preview_patch", 200)) == ([], 12)


@pytest.mark.parametrize(("status", "error"), [("ACCEPTED", Refused), ("PENDING", AnswerLost)])
async def test_an_answer_that_is_no_preview_is_an_error(merchant, api, status, error):
    merchant.amazon.faults.add("preview_patch", "error", status=200, body={"status": status})
    with pytest.raises(error, match="previewing"):
        await preview_patch(api, "DE", merchant.sku, body(0))


async def test_only_a_queued_feed_is_cancelled(merchant, api):
    merchant.feeds.processing_time = timedelta(hours=1)
    running, queued = [await submit(api, merchant.sku) for _ in range(2)]
    assert [await cancel_feed(api, each) for each in (running, queued, queued, "1")] == [
        False,
        True,
        False,
        False,
    ]
    assert [feed.status for feed in merchant.feeds.all()] == ["IN_PROGRESS", "CANCELLED"]
    merchant.amazon.sp_api.roles["eu"].clear()
    with pytest.raises(AccessDenied):
        await cancel_feed(api, running)

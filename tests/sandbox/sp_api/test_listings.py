from datetime import date, timedelta
from decimal import Decimal

import pytest

from sellerflow.sandbox import Issue
from tests.support.seller import DE, GB, amount, offer, patch, stock

SALE = amount(15, start_at="2026-09-10", end_at="2026-09-12")
NAME = {"item_name": [{"value": "Fußmatte", "marketplace_id": DE}]}
BRAND = {"brand": [{"value": "Acme"}]}


def live(seller, sku="MAT", marketplace="DE"):
    return seller.catalogue.listing("eu", sku, marketplace)


def listing(operation, attributes, sku="NEW"):
    return {"sku": sku, "operationType": operation, "productType": "RUG", "attributes": attributes}


def test_merge_keeps_the_handling_time_and_replace_drops_it(seller):
    seller.run_feed(stock("MAT", 5, restock_date="2027-01-15"))
    assert (live(seller).quantity, live(seller).lead_time_days, live(seller).restock_date) == (
        5,
        2,
        date(2027, 1, 15),
    )
    seller.run_feed(stock("MAT", 4, "replace"))
    assert (live(seller).quantity, live(seller).lead_time_days, live(seller).restock_date) == (4, None, None)


def test_a_price_stays_in_its_marketplace_and_null_clears_a_sale(seller):
    seller.run_feed(offer("MAT", our_price=amount(19.99), discounted_price=SALE))
    assert (live(seller).price, live(seller, marketplace="GB").price) == (Decimal("19.99"), 20)
    item = seller.item("GET", "MAT", includedData="offers,attributes").json()
    assert item["offers"][0]["price"] == {"currencyCode": "EUR", "amount": "15"}
    assert item["attributes"]["purchasable_offer"][0]["discounted_price"] == SALE
    seller.run_feed(offer("MAT", discounted_price=None))
    assert (live(seller).price, live(seller).sale_price, live(seller).sale_end) == (
        Decimal("19.99"),
        None,
        None,
    )


@pytest.mark.parametrize(("wipes", "codes"), [(False, ["19037"]), (True, [])])
def test_an_old_minimum_blocks_a_replaced_price_unless_replace_wipes(seller, wipes, codes):
    seller.catalogue.add_listing("eu", "MAT", min_price=18)
    seller.catalogue.assumptions.price_replace_wipes = wipes
    report = seller.run_feed(offer("MAT", "replace", our_price=amount(10)))
    assert ([issue["code"] for issue in report["issues"]], live(seller).price) == (codes, 10 if wipes else 20)


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (stock("MAT", -1), "4002008"),
        (stock("MAT", "3"), "4002008"),
        (stock("MAT", 3, "remove"), "4002008"),
        (stock("MAT", 3, lead_time=2), "4002008"),
        (stock("MAT", 0, lead_time_to_ship_max_days=31), "4002008"),
        (stock("MAT", 0, lead_time_to_ship_max_days=None), "4002008"),
        (stock("MAT", 0, restock_date=None), "4002008"),
        (stock("MAT", 0, "replace", restock_date=None), "4002008"),
        (stock("M" * 41, 3), "4002008"),
        (stock("MAT", 3) | {"attributes": NAME}, "4002008"),
        (stock("MAT", None, lead_time_to_ship_max_days=3), "90220"),
        (patch("MAT", "fulfillment_availability", {"quantity": 3}), "90220"),
        (patch("MAT", "purchasable_offer/0", {}), "4002008"),
        (patch("MAT", "item_name", {"value": "Mat"}), "4002008"),
        (offer("MAT", our_price=None), "4002008"),
        (offer("MAT", our_price=amount("9.99")), "4002008"),
        (offer("MAT", our_price=amount(0)), "4002008"),
        (offer("MAT", our_price=amount(9), currency="GBP"), "4002008"),
        (offer("MAT", our_price=amount(9), marketplace_id=GB), "4002008"),
        (offer("MAT", discounted_price=amount(9)), "90220"),
        (offer("MAT", maximum_seller_allowed_price=amount(19)), "19038"),
        (listing("UPDATE", BRAND), "90220"),
        (listing("PARTIAL_UPDATE", {"brand": []}, "MAT"), "99022"),
        ({"sku": "MAT", "operationType": "DELETE", "productType": "RUG"}, "4002008"),
    ],
)
def test_a_bad_message_is_rejected_and_changes_nothing(seller, message, code):
    assert [issue["code"] for issue in seller.run_feed(message)["issues"]] == [code]
    assert (seller.feeds.all()[0].status, seller.catalogue.history) == ("DONE", [])


def test_a_queued_feed_loses_to_a_later_patch_field_by_field(seller):
    seller.create(stock("MAT", 30, lead_time_to_ship_max_days=5))
    assert seller.patch(stock("MAT", 0)).json()["status"] == "ACCEPTED"
    seller.wait(minutes=1)
    assert (live(seller).quantity, live(seller).lead_time_days) == (0, 5)
    assert [(write.channel, write.values) for write in seller.catalogue.history] == [
        ("patch", {"quantity": 0}),
        ("feed", {"lead_time_days": 5}),
    ]
    assert [write.values for write in seller.catalogue.ignored] == [{"quantity": 30}]


def test_values_for_an_unlisted_sku_are_kept_and_go_live_when_it_is_listed(seller):
    catalogue = seller.catalogue
    assert seller.item("GET", "NEW").status_code == 404
    assert seller.run_feed(stock("NEW", 7), offer("NEW", our_price=amount(3)))["issues"] == []
    assert (live(seller, "NEW"), catalogue.order("eu", "NEW"), "NEW" in catalogue.skus("eu")) == (
        None,
        0,
        False,
    )
    assert (catalogue.incomplete("eu", "NEW", "DE").price, catalogue.incomplete("eu", "NEW", "GB")) == (
        3,
        None,
    )
    unlisted = {"sku": "NEW", "summaries": []}
    assert seller.item("GET", "NEW").json() == unlisted
    assert seller.item("GET", identifiers="NEW", identifiersType="SKU").json()["items"] == [unlisted]
    catalogue.size = 0
    assert unlisted in seller.item("GET").json()["items"]
    catalogue.add_listing("eu", "NEW")
    assert (live(seller, "NEW").price, live(seller, "NEW").quantity) == (3, 7)
    assert (catalogue.incomplete("eu", "NEW", "DE"), catalogue.order("eu", "NEW")) == (None, 1)


def test_delete_removes_an_incomplete_listing(seller):
    seller.run_feed(offer("NEW", our_price=amount(3)))
    seller.run_feed({"sku": "NEW", "operationType": "DELETE"})
    assert (seller.item("GET", "NEW").status_code, seller.catalogue.price("eu", "NEW", "DE")) == (404, None)


@pytest.mark.parametrize(("spreads", "quantity"), [(True, 1), (False, 3)])
def test_stock_sent_through_a_store_that_does_not_list_the_sku_may_spread(seller, spreads, quantity):
    seller.catalogue.assumptions.stock_spreads_from_unlisted = spreads
    seller.catalogue.add_listing("eu", "UK-ONLY", ["GB"], quantity=3)
    assert seller.patch(stock("UK-ONLY", 1)).json()["status"] == "ACCEPTED"
    assert (live(seller, "UK-ONLY", "GB").quantity, live(seller, "UK-ONLY")) == (quantity, None)


def test_replace_may_keep_the_handling_time_and_thirty_days_are_allowed(seller):
    seller.catalogue.assumptions.stock_replace_resets = False
    seller.patch(stock("MAT", 5, lead_time_to_ship_max_days=30))
    seller.patch(stock("MAT", 4, "replace"))
    assert (live(seller).quantity, live(seller).lead_time_days) == (4, 30)


@pytest.mark.parametrize(
    ("end", "rejects", "price"),
    [
        ("2026-09-10", True, 20),
        ("2026-09-11T11:59:00Z", True, 20),
        ("2026-09-11", True, 21),
        ("2026-09-10", False, 21),
    ],
)
def test_a_sale_that_has_ended_may_get_the_price_rejected_too(seller, end, rejects, price):
    seller.catalogue.assumptions.ended_sale_is_rejected = rejects
    sale = amount(15, start_at="2026-09-01", end_at=end)
    seller.patch(offer("MAT", our_price=amount(21), discounted_price=sale))
    assert live(seller).price == price


def test_an_internal_error_stores_nothing_and_a_later_attempt_succeeds(seller):
    seller.catalogue.fail_internally("MAT", times=2)
    assert seller.patch(stock("MAT", 0)).json()["issues"][0]["code"] == "4000000"
    assert (seller.run_feed(stock("MAT", 0))["issues"][0]["code"], live(seller).quantity) == ("4000000", 8)
    assert (seller.patch(stock("MAT", 0)).json()["status"], live(seller).quantity) == ("ACCEPTED", 0)


def test_an_issue_can_lack_its_code(seller):
    seller.catalogue.reject = lambda marketplace, message: Issue(None, "No.")
    issues = seller.patch(stock("MAT", 0)).json()["issues"] + seller.run_feed(stock("MAT", 0))["issues"]
    assert [(issue["message"], "code" in issue) for issue in issues] == [("No.", False)] * 2


def test_the_offer_of_another_audience_comes_before_the_regular_one(seller):
    seller.catalogue.add_listing("eu", "MAT", haul_price="3.00")
    item = seller.item("GET", "MAT", includedData="offers,attributes").json()
    assert [
        (each["offerType"], each["audience"]["value"], each["price"]["amount"]) for each in item["offers"]
    ] == [
        ("B2C", "BZR", "3.00"),
        ("B2C", "ALL", "20.00"),
    ]
    terms = item["attributes"]["purchasable_offer"]
    assert [(each["audience"], each["our_price"]) for each in terms] == [
        ("BZR", amount(3)),
        ("ALL", amount(20)),
    ]


def test_a_preview_stores_nothing_and_is_logged_apart_from_patches(seller):
    messages = stock("MAT", 1), stock("NEW", 1), stock("MAT", -1)
    answers = [seller.patch(each, mode="VALIDATION_PREVIEW").json()["status"] for each in messages]
    assert answers == ["VALID", "VALID", "INVALID"]
    assert (seller.catalogue.history, seller.item("GET", "NEW").status_code) == ([], 404)
    assert (seller.amazon.count("preview_patch"), seller.amazon.count("patch_listing")) == (3, 0)


def test_update_replaces_attributes_and_keeps_the_price_and_delete_ends_one_listing(seller):
    seller.run_feed(listing("UPDATE", NAME), listing("PARTIAL_UPDATE", BRAND, "MAT"))
    assert (live(seller, "NEW").attributes, live(seller, "NEW", "GB"), live(seller).attributes) == (
        NAME,
        None,
        BRAND,
    )
    seller.run_feed(listing("UPDATE", NAME, "MAT"))
    assert (live(seller).attributes, live(seller).price, live(seller).product_type) == (NAME, 20, "RUG")
    seeded = seller.catalogue.skus("eu")[0]
    seller.run_feed({"sku": seeded, "operationType": "DELETE"})
    assert (live(seller, seeded), seeded in seller.catalogue.skus("eu", "GB")) == (None, True)
    seller.run_feed(listing("UPDATE", NAME, seeded))
    assert live(seller, seeded).price is None


def test_resending_an_old_quantity_oversells(seller):
    catalogue = seller.catalogue
    seller.create(stock("MAT", 8))
    assert [catalogue.order("eu", "MAT", 5) for _ in range(3)] == [5, 3, 0]
    item = seller.item("GET", "MAT", includedData="attributes,fulfillmentAvailability").json()
    assert item["fulfillmentAvailability"] == [{"fulfillmentChannelCode": "DEFAULT", "quantity": 0}]
    assert (item["attributes"]["fulfillment_availability"][0]["quantity"], catalogue.oversold) == (8, {})
    seller.wait(minutes=1)
    assert (catalogue.order("eu", "MAT", 2), catalogue.oversold) == (2, {("eu", "MAT"): 2})


def test_a_quantity_sent_to_an_fba_listing_adds_a_second_channel(seller):
    def channels():
        return seller.item("GET", "MAT", includedData="fulfillmentAvailability").json()[
            "fulfillmentAvailability"
        ]

    seller.catalogue.add_listing("eu", "MAT", fba=True)
    assert channels() == [{"fulfillmentChannelCode": "AMAZON_EU"}]
    seller.patch(stock("MAT", 2))
    assert channels()[1:] == [{"fulfillmentChannelCode": "DEFAULT", "quantity": 2}]
    assert [write.values for write in seller.catalogue.sent_to_fba] == [{"quantity": 2}]


def test_a_sku_can_have_its_own_stock_beside_any_fba_channel(seller):
    seller.catalogue.add_listing("eu", "MAT", fba=True, fba_channel="AMAZON_EU_VCS", quantity=4)
    seller.patch(stock("MAT", 0))
    assert seller.item("GET", "MAT", includedData="fulfillmentAvailability").json()[
        "fulfillmentAvailability"
    ] == [
        {"fulfillmentChannelCode": "AMAZON_EU_VCS"},
        {"fulfillmentChannelCode": "DEFAULT", "quantity": 0},
    ]
    assert seller.catalogue.sent_to_fba == []


def test_a_rejected_patch_is_http_200_and_the_sixth_in_a_second_is_429(seller):
    assert seller.patch(stock("MAT", 1), mode="VALIDATION_PREVIEW").json()["status"] == "VALID"
    answers = [seller.patch(stock("MAT", -1)) for _ in range(5)]
    assert [answer.status_code for answer in answers] == [200] * 4 + [429]
    assert (answers[0].json()["status"], live(seller).quantity) == ("INVALID", 8)
    seller.caller.now += timedelta(seconds=0.2)
    assert seller.patch(stock("MAT", 1)).status_code == 200


def test_a_sku_must_be_percent_encoded_and_a_comma_breaks_a_search(seller):
    sku = "É/1, 50%?#"
    seller.catalogue.add_listing("eu", sku)
    assert seller.item("GET", sku).json()["sku"] == sku
    assert (
        seller.send("GET", f"/listings/2021-08-01/items/{seller.id}/A/1?marketplaceIds={DE}").status_code
        == 403
    )
    assert seller.item("GET", identifiers=sku, identifiersType="SKU").json()["items"] == []


def test_a_search_takes_twenty_skus_and_pages_by_ten(seller):
    seller.catalogue.size = 100_000
    skus = seller.catalogue.skus("eu")[-21:]
    assert seller.item("GET", identifiers=",".join(skus), identifiersType="SKU").status_code == 400
    query = {"identifiers": ",".join([*skus[:19], "UNKNOWN"]), "identifiersType": "SKU"}
    first = seller.item("GET", **query).json()
    second = seller.item("GET", **query, pageToken=first["pagination"]["nextToken"]).json()
    assert (len(first["items"]), "pagination" in second) == (10, False)
    assert {item["sku"] for item in first["items"] + second["items"]} == set(skus[:19])


def test_a_search_filters_by_the_last_update_and_includes_both_ends(seller):
    catalogue = seller.catalogue
    untouched = [
        sku for sku in catalogue.skus("eu", "DE") if not catalogue.listing("eu", sku, "DE").updated_at
    ]

    def count(**bound):
        return seller.item("GET", **bound).json()["numberOfResults"]

    catalogue.add_listing("eu", untouched[0], ["DE"], price=5)
    catalogue.add_listing("eu", untouched[1], ["GB"], price=5)
    assert count(lastUpdatedBefore="2020-01-06T09:00:00Z") == len(untouched) - 1
    assert count(lastUpdatedAfter="2020-01-06T09:00:00Z") == count()
    assert count(lastUpdatedAfter="2020-01-06T09:00:01Z") == count() - len(untouched) + 1

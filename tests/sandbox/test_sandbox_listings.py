from datetime import date, timedelta
from decimal import Decimal

import pytest

from tests.support.seller import DE, GB, amount, offer, patch, stock

SALE = amount(15, start_at="2026-09-10", end_at="2026-09-12")
NAME = {"item_name": [{"value": "Fußmatte", "marketplace_id": DE}]}
BRAND = {"brand": [{"value": "Acme"}]}


def live(seller, sku="MAT", marketplace="DE"):
    return seller.catalogue.listing("eu", sku, marketplace)


def listing(operation, attributes, sku="NEW"):
    return {"sku": sku, "operationType": operation, "productType": "RUG", "attributes": attributes}


def test_merge_keeps_the_handling_time_and_replace_drops_it(seller):
    seller.run(stock("MAT", 5, restock_date="2027-01-15"))
    assert (live(seller).quantity, live(seller).lead_time_days, live(seller).restock_date) == (
        5,
        2,
        date(2027, 1, 15),
    )
    seller.run(stock("MAT", 4, "replace"))
    assert (live(seller).quantity, live(seller).lead_time_days, live(seller).restock_date) == (4, None, None)


def test_a_price_stays_in_its_marketplace_and_null_clears_a_sale(seller):
    seller.run(offer("MAT", our_price=amount(19.99), discounted_price=SALE))
    assert (live(seller).price, live(seller, marketplace="GB").price) == (Decimal("19.99"), 20)
    item = seller.item("GET", "MAT", includedData="offers,attributes").json()
    assert item["offers"][0]["price"] == {"currencyCode": "EUR", "amount": "15"}
    assert item["attributes"]["purchasable_offer"][0]["discounted_price"] == SALE
    seller.run(offer("MAT", discounted_price=None))
    assert (live(seller).price, live(seller).sale_price, live(seller).sale_end) == (
        Decimal("19.99"),
        None,
        None,
    )


@pytest.mark.parametrize(("wipes", "codes"), [(False, ["19037"]), (True, [])])
def test_an_old_minimum_blocks_a_replaced_price_unless_replace_wipes(seller, wipes, codes):
    seller.catalogue.add_listing("eu", "MAT", min_price=18)
    seller.catalogue.doubts.price_replace_wipes = wipes
    report = seller.run(offer("MAT", "replace", our_price=amount(10)))
    assert ([issue["code"] for issue in report["issues"]], live(seller).price) == (codes, 10 if wipes else 20)


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (stock("MAT", -1), "4002008"),
        (stock("MAT", "3"), "4002008"),
        (stock("MAT", 3, "remove"), "4002008"),
        (stock("MAT", 3, lead_time=2), "4002008"),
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
    assert [issue["code"] for issue in seller.run(message)["issues"]] == [code]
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


def test_a_patch_is_accepted_to_no_effect_where_the_sku_is_not_listed(seller):
    seller.catalogue.add_listing("eu", "UK-ONLY", ["GB"], quantity=3)
    report = seller.run(stock("UNKNOWN", 1), stock("UK-ONLY", 1))
    assert (report["summary"]["messagesAccepted"], seller.catalogue.history) == (2, [])
    assert (seller.item("GET", "UNKNOWN").status_code, seller.catalogue.quantity("eu", "UK-ONLY")) == (404, 3)


def test_update_replaces_facts_and_keeps_sales_terms_and_delete_ends_one_listing(seller):
    seller.run(listing("UPDATE", NAME), listing("PARTIAL_UPDATE", BRAND, "MAT"))
    assert (live(seller, "NEW").attributes, live(seller, "NEW", "GB"), live(seller).attributes) == (
        NAME,
        None,
        BRAND,
    )
    seller.run(listing("UPDATE", NAME, "MAT"))
    assert (live(seller).attributes, live(seller).price, live(seller).product_type) == (NAME, 20, "RUG")
    seeded = seller.catalogue.skus("eu")[0]
    seller.run({"sku": seeded, "operationType": "DELETE"})
    assert (live(seller, seeded), seeded in seller.catalogue.skus("eu", "GB")) == (None, True)
    seller.run(listing("UPDATE", NAME, seeded))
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

import json

import jsonschema

from tests.support.seller import FEEDS, TRANSACTIONS, amount, offer, stock


def test_feed_answers_and_reports_match_amazons_schemas(specs, checker, seller):
    check = checker("feeds_2021-06-30.json")
    check("createFeedDocument", seller.create_document(), 201)
    check("createFeed", seller.create(stores=[]), 400)
    seller.feeds.add_fault("FATAL")
    created = [check("createFeed", seller.create(stock("MAT", -1), {"sku": 7}), 202) for _ in range(5)]
    check("createFeed", seller.create(), 429)
    seller.wait(seconds=25)
    seller.feed(created[4], "DELETE")
    assert len({check("getFeed", seller.feed(each)).json()["processingStatus"] for each in created}) == 5
    check("getFeeds", seller.send("GET", FEEDS, params={"feedTypes": "JSON_LISTINGS_FEED", "pageSize": 4}))
    check("getFeedDocument", seller.result(created[1]))
    check("getFeed", seller.send("GET", FEEDS + "/1"), 404)
    check("getFeed", seller.send("GET", FEEDS + "/1", "bad"), 403)
    schema = json.loads((specs / "sp-api/listings-feed-processing-report-schema-v2.json").read_bytes())
    for feed in seller.feeds.all()[:2]:
        jsonschema.Draft7Validator(schema).validate(feed.report)


def test_amazons_example_feed_is_accepted(specs, seller):
    example = (specs / "sp-api/listings-feed-schema-v2.example.json").read_text()
    content = example.replace("AXXXXXXXXXXXX", seller.id).replace("ATVPDKIKX0DER", "A1PA6795UKMFR9")
    report = seller.run_feed(content=content.encode())
    assert (report["issues"], report["summary"]["messagesAccepted"]) == ([], 5)


def test_listing_answers_match_amazons_schemas(checker, seller):
    check = checker("listingsItems_2021-08-01.json")
    everything = (
        "summaries,attributes,issues,offers,fulfillmentAvailability,procurement,relationships,productTypes"
    )
    check("patchListingsItem", seller.patch(offer("MAT", our_price=amount(9.5))))
    check("patchListingsItem", seller.patch(stock("MAT", -1)))
    check("patchListingsItem", seller.patch(stock("MAT", 1), mode="VALIDATION_PREVIEW"))
    seller.catalogue.add_listing("eu", "MAT", haul_price=3)
    seller.patch(stock("UNLISTED", 1))
    check("getListingsItem", seller.item("GET", "UNLISTED", includedData=everything))
    check("getListingsItem", seller.item("GET", "MAT", includedData=everything))
    check("getListingsItem", seller.item("GET", "UNKNOWN"), 404)
    check("searchListingsItems", seller.item("GET", includedData=everything))


def test_transactions_match_amazons_schemas(checker, seller):
    check = checker("finances_2024-06-19.json")
    answer = check(
        "listTransactions", seller.send("GET", TRANSACTIONS, params={"postedAfter": "2026-08-28T00:00:00Z"})
    )
    assert len({row["transactionStatus"] for row in answer.json()["payload"]["transactions"]}) == 3
    check("listTransactions", seller.send("GET", TRANSACTIONS), 400)

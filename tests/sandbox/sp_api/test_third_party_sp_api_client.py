"""A client that others wrote against the real Amazon completes its exchanges with the sandbox."""

import io
import json
from datetime import date

from sp_api.api.feeds.feeds_2021_06_30 import FeedsV20210630
from sp_api.api.finances.finances_2024_06_19 import FinancesV20240619
from sp_api.api.listings_items.listings_items_2021_08_01 import ListingsItemsV20210801

from tests.support.seller import DE, JSON, amount, offer, stock


def test_a_feed_is_sent_followed_and_its_report_read(seller, connect):
    feeds = connect(FeedsV20210630)
    document = io.BytesIO(seller.document(stock("MAT", 3), stock("Ü", -1)))
    _, created = feeds.submit_feed("JSON_LISTINGS_FEED", document, JSON, marketplaceIds=[DE])
    seller.wait(minutes=1)
    feed = feeds.get_feed(created.payload["feedId"]).payload
    assert feeds.get_feeds(feedTypes=["JSON_LISTINGS_FEED"]).payload["feeds"] == [feed]
    report = json.loads(feeds.get_feed_result_document(feed["resultFeedDocumentId"]))
    assert [issue["sku"] for issue in report["issues"]] == ["Ü"]
    assert seller.catalogue.quantity("eu", "MAT") == 3


def test_a_listing_is_patched_and_read_back(seller, connect):
    items = connect(ListingsItemsV20210801)
    body = {"productType": "PRODUCT", "patches": offer("MAT", our_price=amount(21.5))["patches"]}
    assert (
        items.patch_listings_item(seller.id, "MAT", marketplaceIds=[DE], body=body).payload["status"]
        == "ACCEPTED"
    )
    item = items.get_listings_item(
        seller.id, "MAT", marketplaceIds=[DE], includedData=["summaries", "offers"]
    ).payload
    assert item["offers"][0]["price"] == {"currencyCode": "EUR", "amount": "21.5"}


def test_transactions_are_listed_page_by_page(seller, connect):
    finances, day = connect(FinancesV20240619), date(2026, 9, 1)
    seller.state.finances.page_size = 8
    span = {"postedAfter": "2026-09-01T00:00:00Z", "postedBefore": "2026-09-02T00:00:00Z"}
    first = finances.list_transactions(**span).payload
    second = finances.list_transactions(**span, nextToken=first["nextToken"]).payload
    served = {row["transactionId"] for row in first["transactions"] + second["transactions"]}
    assert served == {row.id for row in seller.state.finances.transactions("eu", day, day)}

import gzip
from datetime import timedelta

import pytest

from sellerflow.sandbox import Issue
from tests.support.seller import DE, FEEDS, GB, JSON, US, Seller, amount, offer, stock

ONE_IN_STOCK = stock("MAT", 1)


def statuses(seller):
    return [feed.status for feed in seller.feeds.all()]


def test_a_feed_takes_effect_when_it_ends_and_is_kept_as_sent(seller):
    start, created = seller.caller.now, seller.create(ONE_IN_STOCK)
    assert (created.status_code, created.headers["x-amzn-RateLimit-Limit"]) == (202, "0.0083")
    seller.wait(seconds=9)
    assert (seller.feed(created).json()["processingStatus"], seller.catalogue.quantity("eu", "MAT")) == (
        "IN_PROGRESS",
        8,
    )
    seller.wait(hours=1)
    assert seller.catalogue.listing("eu", "MAT", "GB").quantity == 1
    [feed], [write] = seller.feeds.all(), seller.catalogue.history
    assert (feed.document, feed.marketplace, feed.kind) == (seller.document(ONE_IN_STOCK), "DE", "inventory")
    assert (write.submitted_at, write.applied_at) == (start, start + timedelta(seconds=10))
    assert (write.channel, write.feed_id, write.values) == ("feed", feed.id, {"quantity": 1})


def test_the_sixth_feed_waits_for_the_oldest_to_leave_the_window(seller):
    for _ in range(5):
        assert seller.create(ONE_IN_STOCK).status_code == 202
        seller.wait(seconds=59)
    refused = seller.create(ONE_IN_STOCK)
    assert (refused.status_code, refused.json()["errors"][0]["code"]) == (429, "QuotaExceeded")
    assert not {"retry-after", "x-amzn-ratelimit-limit"} & set(refused.headers)
    assert Seller(seller.caller, "fe").create(ONE_IN_STOCK, stores=["A1VC38T7YXB528"]).status_code == 202
    seller.wait(seconds=5)
    assert [seller.create(ONE_IN_STOCK).status_code for _ in range(2)] == [202, 429]


def test_the_bucket_of_fifteen_refills_once_in_two_minutes(seller):
    seller.state.quotas.feed_limit = seller.state.quotas.rates["create_feed_document"] = None
    assert [seller.create(ONE_IN_STOCK).status_code for _ in range(16)] == [202] * 15 + [429]
    seller.wait(seconds=120)
    assert seller.create(ONE_IN_STOCK).status_code == 429
    seller.wait(seconds=1)
    assert [seller.create(ONE_IN_STOCK).status_code for _ in range(2)] == [202, 429]
    seller.state.quotas.lift()
    assert seller.create(ONE_IN_STOCK).status_code == 202


def test_a_slow_feed_holds_up_the_next_and_only_a_queued_one_can_be_cancelled(seller):
    seller.feeds.processing_time = lambda feed: timedelta(hours=12 if feed.kind == "price" else 1)
    slow, dropped, _ = (
        seller.create(offer("MAT", our_price=amount(21))),
        seller.create(ONE_IN_STOCK),
        seller.create(ONE_IN_STOCK),
    )
    assert [seller.feed(each, "DELETE").status_code for each in (slow, dropped)] == [400, 200]
    seller.wait(hours=11)
    assert statuses(seller) == ["IN_PROGRESS", "CANCELLED", "IN_QUEUE"]
    seller.wait(hours=5)
    assert statuses(seller) == ["DONE", "CANCELLED", "DONE"]
    assert seller.feeds.all()[2].ended_at == seller.caller.now - timedelta(hours=3)


def test_shortening_the_queue_time_starts_a_queued_feed(seller):
    seller.feeds.queue_time = timedelta(days=9)
    seller.create(ONE_IN_STOCK)
    seller.wait(days=2)
    seller.feeds.all()[0].queue_time = timedelta(0)
    assert statuses(seller) == ["IN_PROGRESS"]


@pytest.mark.parametrize(
    ("status", "answer", "end"), [("IN_QUEUE", 200, "CANCELLED"), ("IN_PROGRESS", 400, "DONE")]
)
def test_later_feeds_pass_one_that_never_finishes_and_win_if_it_does(seller, status, answer, end):
    seller.feeds.add_fault(status)
    stuck = seller.create(stock("MAT", 5))
    seller.create(ONE_IN_STOCK)
    seller.wait(days=40)
    assert (statuses(seller), seller.feed(stuck).json()["processingStatus"]) == ([status, "DONE"], status)
    assert seller.feed(stuck, "DELETE").status_code == answer
    seller.feeds.unstick(seller.feeds.all()[0])
    seller.wait(minutes=1)
    assert (statuses(seller), seller.catalogue.quantity("eu", "MAT")) == ([end, "DONE"], 1)


def test_an_upload_needs_its_content_type_no_token_and_a_fresh_link(seller):
    url = seller.create_document().json()["url"]

    def put(**headers):
        return seller.http.put(url, content=b"{}", headers={"content-type": JSON} | headers)

    assert "SignatureDoesNotMatch" in put(**{"content-type": "application/json"}).text
    assert put(**{"x-amz-access-token": "any"}).status_code == 403
    assert (put().status_code, seller.http.get(url).status_code) == (200, 403)
    seller.wait(minutes=5)
    assert "Request has expired" in put().text


@pytest.mark.parametrize("stores", [[DE, GB], [US], []])
def test_a_feed_names_one_of_the_sellers_marketplaces(seller, stores):
    assert seller.create(ONE_IN_STOCK, stores=stores).status_code == 400


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (gzip.compress, "not valid JSON"),
        (lambda content: content.replace(b'"A', b'"B', 1), "sellerId"),
        (lambda content: content.replace(b"2.0", b"1.0"), "schema"),
        (lambda content: content.ljust(10 * 2**20 + 1), "larger than"),
        (lambda content: content[:-2] + b",{}" * 25_000 + b"]}", "beyond allowed size"),
    ],
)
def test_a_bad_document_ends_fatal_and_changes_nothing(seller, damage, cause):
    [issue] = seller.run_feed(content=damage(seller.document(ONE_IN_STOCK)))["issues"]
    assert cause in issue["message"]
    assert (statuses(seller), seller.catalogue.history) == (["FATAL"], [])


def test_a_failed_feed_is_applied_in_part_or_not_at_all(seller):
    skus = seller.catalogue.skus("eu")[:4]
    seller.feeds.add_fault("CANCELLED")
    seller.feeds.add_fault("FATAL", report=False)
    created = [seller.create(*(stock(sku, quantity) for sku in skus)) for quantity in (1, 2)]
    seller.create(ONE_IN_STOCK)
    seller.wait(minutes=1)
    assert statuses(seller) == ["CANCELLED", "FATAL", "DONE"]
    assert not any("resultFeedDocumentId" in seller.feed(each).json() for each in created)
    assert [write.sku for write in seller.catalogue.history] == [*skus[:2], "MAT"]


def test_the_report_names_each_rejected_message_and_the_rest_goes_live(seller):
    issues = {"BAD": Issue("18701", "Too high."), "MAT": Issue("1", "Odd.", "WARNING")}
    seller.catalogue.reject = lambda marketplace, message: issues.get(message["sku"])
    report = seller.run_feed(stock("BAD", 1), ONE_IN_STOCK, stock("OTHER", 1) | {"messageId": 2})
    assert [(each["messageId"], each["sku"], each["code"]) for each in report["issues"]] == [
        (1, "BAD", "18701"),
        (2, "MAT", "1"),
        (2, "OTHER", "4002008"),
    ]
    counts = {"errors": 2, "warnings": 1, "messagesProcessed": 3, "messagesAccepted": 1, "messagesInvalid": 2}
    assert (report["summary"], seller.catalogue.quantity("eu", "MAT")) == (counts, 1)


def test_a_feed_whose_answer_was_lost_is_listed_and_pages_take_the_token_alone(seller):
    first = seller.create(ONE_IN_STOCK, stores=[GB]).json()["feedId"]
    seller.amazon.faults.add("create_feed", "truncate", marketplace="DE", product="inventory")
    with pytest.raises(Exception, match="peer closed"):
        seller.create(ONE_IN_STOCK)
    query = {"feedTypes": "JSON_LISTINGS_FEED", "pageSize": 1}
    page = seller.send("GET", FEEDS, params=query).json()
    assert page["feeds"][0]["marketplaceIds"] == [DE]
    token = {"nextToken": page["nextToken"]}
    assert seller.send("GET", FEEDS, params=query | token).status_code == 400
    assert [feed["feedId"] for feed in seller.send("GET", FEEDS, params=token).json()["feeds"]] == [first]


def test_uploads_and_result_downloads_take_faults(seller):
    seller.amazon.faults.add("upload", "error", times=1, account="eu", status=503)
    assert "not been uploaded" in seller.create(ONE_IN_STOCK).text
    seller.amazon.faults.add("download", "corrupt", product="inventory")
    with pytest.raises(Exception, match=r"CRC|decompress|ended"):
        seller.run_feed(ONE_IN_STOCK)
    assert [call.status for call in seller.amazon.calls if call.operation == "upload"] == [503, 200]

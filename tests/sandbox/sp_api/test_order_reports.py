"""The Reports API: its rules, Amazon's schemas, and a client that others wrote against the real Amazon."""

import gzip
import io
from datetime import UTC, date, datetime, timedelta

import pytest
from sp_api.api import Reports

from tests.support.seller import DE, US

REPORTS, DOCUMENTS = "/reports/2021-06-30/reports", "/reports/2021-06-30/documents"
BY_DATE = "GET_FLAT_FILE_ALL_ORDERS_DATA_BY_ORDER_DATE_GENERAL"
BY_UPDATE = "GET_FLAT_FILE_ALL_ORDERS_DATA_BY_LAST_UPDATE_GENERAL"
BODY = {
    "reportType": BY_DATE,
    "marketplaceIds": [DE],
    "dataStartTime": "2026-09-01T00:00:00Z",
    "dataEndTime": "2026-09-11T00:00:00Z",
}


def create(seller, **changes):
    return seller.send("POST", REPORTS, json=BODY | changes)


def poll(seller, created, method="GET"):
    return seller.send(method, f"{REPORTS}/{created.json()['reportId']}")


def document(seller, created):
    seller.wait(minutes=1)
    return seller.send("GET", f"{DOCUMENTS}/{poll(seller, created).json()['reportDocumentId']}")


def read(seller, **changes):
    answer = seller.http.get(document(seller, create(seller, **changes)).json()["url"])
    assert answer.headers["content-type"] == "text/plain; charset=Cp1252"
    return gzip.decompress(answer.content).decode("cp1252")


def rows_of(text):
    header, *lines = (line.split("\t") for line in text.splitlines())
    return [dict(zip(header, line, strict=True)) for line in lines]


def test_a_report_shows_every_stores_orders_as_they_stand(seller):
    rows = rows_of(read(seller))

    orders = seller.amazon.trade.orders("eu", date(2026, 9, 1), date(2026, 9, 10))
    assert [row["order-item-id"] for row in rows] == [line.id for order in orders for line in order.lines]
    assert {row["sales-channel"] for row in rows} == {"Amazon.de", "Amazon.co.uk"}
    assert {'Skillet 12", cast iron', "?eliwny garnek"} <= {
        row["product-name"].rpartition(",")[0] for row in rows
    }
    pending = [row for row in rows if row["item-status"] == "Unshipped"]
    assert pending and all(row["item-price"] and not row["item-tax"] for row in pending)
    cancelled = [row for row in rows if row["item-status"] == "Cancelled"]
    assert {(row["quantity"], row["currency"], row["item-price"]) for row in cancelled} == {("0", "", "")}
    updates = rows_of(read(seller, reportType=BY_UPDATE))
    assert min(row["purchase-date"] for row in updates) < "2026-09-01"
    assert min(row["last-updated-date"] for row in updates) > "2026-09-01"


def test_over_30_days_give_a_line_of_text_and_over_two_years_fail(seller):
    assert rows_of(read(seller, dataStartTime="2026-08-12T00:00:00Z"))
    assert read(seller, dataStartTime="2026-08-11T23:59:59Z").startswith("Date range exceeded.")
    old = create(seller, dataStartTime="2024-09-01T00:00:00Z", dataEndTime="2024-09-02T00:00:00Z")
    seller.wait(minutes=1)
    assert poll(seller, old).json()["processingStatus"] == "FATAL"


@pytest.mark.parametrize(
    "changes",
    [
        {"reportType": "GET_NOTHING"},
        {"marketplaceIds": []},
        {"marketplaceIds": [US]},
        {"dataStartTime": "2026-09-01"},
        {"dataEndTime": "2026-09-12T00:00:00Z"},
    ],
    ids=str,
)
def test_a_bad_request_is_refused(seller, changes):
    assert create(seller, **changes).status_code == 400


def test_answers_match_amazons_schemas(checker, seller):
    check, reports = checker("reports_2021-06-30.json"), seller.state.reports
    done = check("createReport", create(seller), 202)
    reports.ending = lambda _: "FATAL"
    fatal, cancelled = create(seller), create(seller)
    assert poll(seller, cancelled, "DELETE").status_code == 200
    statuses = set()
    for _ in range(3):
        answers = [check("getReport", poll(seller, each)) for each in (done, fatal, cancelled)]
        statuses |= {answer.json()["processingStatus"] for answer in answers}
        seller.wait(seconds=12)
    assert len(statuses) == 5
    check("cancelReport", poll(seller, done, "DELETE"), 400)
    check("getReports", seller.send("GET", REPORTS, params={"reportTypes": BY_DATE, "pageSize": 2}))
    check("getReports", seller.send("GET", REPORTS), 400)
    check("getReportDocument", document(seller, done))
    seller.wait(days=30)
    check("getReport", poll(seller, done), 404)
    answers = [create(seller) for _ in range(16)]
    check("createReport", answers[14], 202)
    check("createReport", answers[15], 429)
    seller.state.roles["eu"] = {"Product Listing"}
    check("getReport", poll(seller, answers[0]), 403)


def test_a_third_party_client_requests_lists_cancels_and_downloads(seller, connect):
    reports, file = connect(Reports), io.StringIO()
    span = {
        "dataStartTime": datetime(2026, 9, 1, tzinfo=UTC),
        "dataEndTime": datetime(2026, 9, 3, tzinfo=UTC),
    }
    first, second = (reports.create_report(reportType=BY_DATE, **span).payload["reportId"] for _ in range(2))
    reports.cancel_report(second)
    seller.wait(minutes=1)

    report = reports.get_report(first).payload
    page = reports.get_reports(reportTypes=[BY_DATE], pageSize=1)
    reports.get_report_document(report["reportDocumentId"], download=True, file=file)

    assert page.payload["reports"][0]["processingStatus"] == "CANCELLED"
    assert reports.get_reports(nextToken=page.next_token).payload["reports"] == [report]
    orders = seller.amazon.trade.orders("eu", date(2026, 9, 1), date(2026, 9, 1) + timedelta(1))
    assert {row["amazon-order-id"] for row in rows_of(file.getvalue())} == {order.id for order in orders}


def test_a_listings_report_shows_the_first_store_and_is_cached_whatever_the_language(seller):
    catalogue = seller.state.catalogue
    catalogue.size = 0
    catalogue.add_listing("eu", "MAT", ["DE"], price="20.00", sale_price="15.00", quantity=0)
    catalogue.add_listing("eu", "FBA", ["DE"], price="9.00", fba=True)
    catalogue.add_listing("eu", "ELSEWHERE", ["GB"], price="5.00")
    request = {"reportType": "GET_MERCHANT_LISTINGS_ALL_DATA", "marketplaceIds": [DE, "A1F83G8C2ARO7P"]}
    first = read(seller, **request)
    assert [list(row.values())[1:] for row in rows_of(first)] == [
        ["MAT", "20.00", "0", "DEFAULT", "Inactive"],
        ["FBA", "9.00", "", "AMAZON_EU", "Active"],
    ]
    catalogue.add_listing("eu", "MAT", ["DE"], price="21.00")
    seller.wait(hours=5)
    assert read(seller, **request, reportOptions={"preferredReportDocumentLocale": "zh_CN"}) == first
    seller.wait(hours=1)
    assert rows_of(read(seller, **request))[0]["price"] == "21.00"

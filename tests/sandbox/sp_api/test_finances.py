import json
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from sellerflow.sandbox import Sandbox
from tests.support.seller import DE, GB, TRANSACTIONS, US, Seller

AUGUST = {"postedAfter": "2026-08-01T00:00:00Z", "postedBefore": "2026-09-01T00:00:00Z"}
DAYS = date(2026, 8, 1), date(2026, 8, 31)


def pages(seller, **query):
    while True:
        answer = seller.send("GET", TRANSACTIONS, params=query)
        page = json.loads(answer.content, parse_float=Decimal)["payload"]
        yield page["transactions"]
        seller.wait(seconds=2)
        if "nextToken" not in page:
            return
        query["nextToken"] = page["nextToken"]


def rows(seller, **query):
    return [row for page in pages(seller, **query) for row in page]


def links(row):
    return {
        each["relatedIdentifierName"]: each["relatedIdentifierValue"] for each in row["relatedIdentifiers"]
    }


@pytest.mark.parametrize(
    ("view", "counts"),
    [
        ("all", lambda row: True),
        ("cash", lambda row: row["transactionStatus"] == "RELEASED"),
        ("accrual", lambda row: "DEFERRED_TRANSACTION_ID" not in links(row)),
    ],
)
def test_the_pages_add_up_to_the_true_totals(seller, view, counts):
    finances = seller.state.finances
    finances.page_size, finances.empty_pages = 100, 1
    finances.stop_posting("fe")
    served = list(pages(seller, **AUGUST))
    assert [len(page) for page in served[:4]] == [0, 100, 0, 100]
    assert [row["postedDate"] for row in served[1]] != sorted(row["postedDate"] for row in served[1])
    sums = defaultdict(Decimal)
    for row in filter(counts, (row for page in served for row in page)):
        code, money = {GB: "GB", DE: "DE"}[row["marketplaceDetails"]["marketplaceId"]], row["totalAmount"]
        sums["eu", code, money["currencyCode"], date.fromisoformat(row["postedDate"][:10])] += money[
            "currencyAmount"
        ]
    assert sums == finances.totals(*DAYS, view)


def test_every_breakdown_and_item_adds_up_to_its_parent(seller):
    def check(total, breakdowns):
        assert (
            sum(each["breakdownAmount"]["currencyAmount"] for each in breakdowns) == total["currencyAmount"]
        )
        for each in breakdowns:
            if each["breakdowns"]:
                check(each["breakdownAmount"], each["breakdowns"])

    served = rows(seller, **AUGUST)
    assert {row["transactionType"] for row in served} == {
        "Shipment",
        "Refund",
        "ServiceFee",
        "ProductAdsPayment",
        "Transfer",
        "Adjustment",
        "FBAInventoryReimbursement",
    }
    assert len({row["transactionId"] for row in served}) == len(served)
    for row in served:
        for whole in (row, *row["items"]):
            check(whole["totalAmount"], whole["breakdowns"])
        if row["items"]:
            assert (
                sum(item["totalAmount"]["currencyAmount"] for item in row["items"])
                == row["totalAmount"]["currencyAmount"]
            )


def test_a_deferred_sale_is_released_after_more_than_a_week_as_a_second_row(seller):
    [sale, *_] = rows(seller, postedAfter="2026-09-08T00:00:00Z", transactionStatus="DEFERRED")
    order = {"relatedIdentifierName": "ORDER_ID", "relatedIdentifierValue": links(sale)["ORDER_ID"]}
    seller.caller.now = datetime.fromisoformat(sale["postedDate"]) + timedelta(days=7, hours=23)
    assert rows(seller, **order) == [sale]
    seller.wait(days=5)
    found = {
        row["transactionStatus"]: row for row in rows(seller, **order) if row["transactionType"] == "Shipment"
    }
    first, release = found.pop("DEFERRED_RELEASED"), found.pop("RELEASED")
    assert first["transactionId"] == sale["transactionId"] == links(release)["DEFERRED_TRANSACTION_ID"]
    assert links(first)["RELEASE_TRANSACTION_ID"] == release["transactionId"]
    assert (release["totalAmount"], release["postedDate"]) == (
        sale["totalAmount"],
        sale["contexts"][0]["maturityDate"],
    )


def test_orders_appear_only_after_the_lag(seller):
    def newest():
        sales = [row for row in rows(seller, postedAfter="2026-09-01T00:00:00Z") if row["items"]]
        return seller.caller.now - max(datetime.fromisoformat(row["postedDate"]) for row in sales)

    assert timedelta(hours=48) <= newest() < timedelta(hours=72)
    seller.state.finances.lag = timedelta(0)
    assert newest() < timedelta(hours=24)


@pytest.mark.parametrize(
    "query",
    [
        {},
        {"postedAfter": "2026-09-11T11:58:00Z"},
        {"postedAfter": "2026-09-01"},
        AUGUST | {"postedBefore": "2026-09-11T11:58:00Z"},
        AUGUST | {"postedBefore": "2026-07-01T00:00:00Z"},
        AUGUST | {"transactionStatus": "PAID"},
        AUGUST | {"marketplaceId": US},
        AUGUST | {"relatedIdentifierName": "ORDER_ID"},
    ],
)
def test_a_query_against_the_rules_is_refused(seller, query):
    assert seller.send("GET", TRANSACTIONS, params=query).status_code == 400


def test_the_start_is_inclusive_the_end_exclusive_and_a_span_over_180_days_empty(seller):
    at = rows(seller, **AUGUST)[0]["postedDate"]
    assert at in [row["postedDate"] for row in rows(seller, **AUGUST | {"postedAfter": at})]
    assert at not in [row["postedDate"] for row in rows(seller, **AUGUST | {"postedBefore": at})]
    assert next(pages(seller, **AUGUST | {"postedAfter": "2026-03-05T00:00:00Z"}))
    assert list(pages(seller, **AUGUST | {"postedAfter": "2026-03-04T23:59:59Z"})) == [[]]


def test_days_past_the_retention_can_be_refused_or_empty(seller):
    finances, first_kept = seller.state.finances, "2026-08-22T12:00:00Z"
    recent = rows(seller, **AUGUST | {"postedAfter": first_kept})
    finances.empty_after_days = 20
    assert rows(seller, **AUGUST) == recent != []
    finances.kept_days = 20
    refused = seller.send("GET", TRANSACTIONS, params=AUGUST)
    assert (refused.status_code, refused.json()["errors"][0]["message"]) == (
        400,
        "Start date: Sat Aug 01 00:00:00 UTC 2026 is not valid, given the retention period: 20",
    )


def test_rows_name_their_group_and_a_quotation_mark_in_a_sku_is_escaped_twice(seller):
    served = rows(seller, **AUGUST)
    groups = {(each.id, each.settlement_id) for each in seller.amazon.trade.payouts("eu")}
    assert {(links(row)["FINANCIAL_EVENT_GROUP_ID"], links(row)["SETTLEMENT_ID"]) for row in served} <= groups
    skus = {item["contexts"][0]["sku"] for row in served for item in row["items"]}
    assert skus - set(seller.catalogue.skus("eu")) == {'SKL-00050-12\\"'}


def test_a_token_needs_the_same_arguments_and_lasts_five_minutes(seller):
    seller.state.finances.page_size = 1
    token = {"nextToken": seller.send("GET", TRANSACTIONS, params=AUGUST).json()["payload"]["nextToken"]}
    assert seller.send("GET", TRANSACTIONS, params=token).status_code == 400
    seller.wait(seconds=299)
    assert [seller.send("GET", TRANSACTIONS, params=AUGUST | token).status_code for _ in range(11)] == [
        200
    ] * 10 + [429]
    seller.wait(seconds=2)
    assert "Next token has expired." in seller.send("GET", TRANSACTIONS, params=AUGUST | token).text


def test_the_marketplace_filter_loses_us_merchant_fulfilled_orders(caller):
    with Sandbox(now=lambda: caller.now, accounts={"na": ["US"]}) as caller.amazon:
        seller = Seller(caller, "na")
        everything, filtered = rows(seller, **AUGUST), rows(seller, **AUGUST, marketplaceId=US)
    lost = [row for row in everything if row not in filtered]
    assert lost == [row for row in everything if "MFN" in str(row["items"])] != []


def test_a_quiet_marketplace_keeps_its_past_and_a_hook_edits_pages(seller):
    finances, since = seller.state.finances, datetime(2026, 8, 20, tzinfo=UTC)
    before = finances.totals(*DAYS)
    finances.stop_posting("eu", "GB", since)
    assert finances.totals(*DAYS) == {
        key: total for key, total in before.items() if key[1] != "GB" or key[3] < since.date()
    }
    finances.edit_page = lambda account, page: page | {"transactions": [{"description": account}]}
    assert rows(seller, **AUGUST) == [{"description": "eu"}]


def test_ad_spend_is_a_believable_share_of_sales(seller):
    spend = sum(each.cost for (code, *_), each in seller.amazon.ads.totals(*DAYS).items() if code == "DE")
    income = seller.state.finances.totals(*DAYS, "accrual", transfers=False)
    assert 0.04 < spend / sum(total for key, total in income.items() if key[1] == "DE") < 0.25

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from sellerflow.core.days import Window
from tests.support.settlements import money, serve, stored
from tests.support.shop import failures

DAY = date(2026, 10, 30)
NEXT = date(2026, 10, 31)


async def load(shop, *transactions, day=DAY):
    serve(shop, {day: list(transactions)})
    assert not failures(await shop.backfill(Window(day, day)))
    shop.clock.advance(minutes=1)


def line(name, amount, *parts):
    return {"breakdownType": name, "breakdownAmount": money(amount), "breakdowns": list(parts)}


def link(name, value):
    return [{"relatedIdentifierName": name, "relatedIdentifierValue": value}]


async def test_amazons_own_examples_load(shop, specs):
    model = json.loads((specs / "sp-api/finances_2024-06-19.json").read_text())
    answer = model["paths"]["/finances/2024-06-19/transactions"]["get"]["responses"]["200"]
    (bare,) = answer["x-amzn-api-sandbox"]["static"][0]["response"]["payload"]["transactions"]
    await load(shop, model["definitions"]["Transaction"]["example"], bare, day=date(2020, 7, 14))
    posted = datetime(2020, 7, 14, 3, 35, 13, 214000, UTC)
    for view in ("cash", "accrual"):
        assert shop.query(
            "SELECT status, marketplace, posted_at, currency, amount, product_charges, order_id"
            f" FROM analytics.settlements_{view} ORDER BY 1"
        ) == [
            ("RELEASED", "US", posted, "USD", 10, 10, "8129762527551"),
            (None, None, posted, "USD", 10, None, "8129762527551"),
        ]
    assert shop.query("SELECT path, amount FROM raw.settlement_breakdowns") == [
        (["Sales", "Product Charges"], 10)
    ]
    assert shop.query("SELECT sku, quantity, amount FROM raw.settlement_items") == [("sku-12", 1, 10)]
    assert shop.query("SELECT breakdown_type, amount FROM raw.settlement_item_breakdowns") == [
        ("Principle", 10)
    ]


async def test_every_breakdown_table_adds_up_to_its_transactions(shop):
    await shop.night()
    totals = "SELECT transaction_id, sum(amount) FROM raw.{} GROUP BY 1"
    events = dict(shop.query(totals.format("settlement_events")))
    orders = dict(shop.query(totals.format("settlement_events WHERE order_id IS NOT NULL")))
    assert len(orders) > 10
    assert dict(shop.query(totals.format("settlement_breakdowns"))) == events
    assert dict(shop.query(totals.format("settlement_items"))) == orders
    assert dict(shop.query(totals.format("settlement_item_breakdowns"))) == orders


async def test_a_wrapped_breakdown_keeps_its_leaves_and_what_they_leave_unexplained(shop):
    fees = line("Fees", -5, line("Commission", -3))
    await load(
        shop, {"transactionStatus": "Released", "breakdowns": {"breakdowns": [line("Sales", 20), fees]}}
    )
    assert shop.query(
        "SELECT category, breakdown_type, amount FROM raw.settlement_breakdowns ORDER BY line_number"
    ) == [
        ("Sales", "Sales", 20),
        ("Fees", "Commission", -3),
        ("Fees", "Fees", -2),
    ]
    assert shop.query("SELECT status FROM analytics.settlements_cash") == [("RELEASED",)]


async def test_amounts_keep_digits_that_a_float_would_lose(shop):
    body = '{"payload": {"transactions": [{"totalAmount": {"currencyAmount": 99999999999999.99}}]}}'
    shop.amazon.faults.add("list_transactions", "error", status=200, body=body)
    await load(shop)
    assert shop.query("SELECT amount FROM raw.settlement_events") == [(Decimal("99999999999999.99"),)]


@pytest.mark.parametrize(
    "body", ["{}", "<html>", '{"payload": {"transactions": [{"totalAmount": {"currencyAmount": "NaN"}}]}}']
)
async def test_an_unreadable_answer_is_not_an_empty_day(shop, body):
    shop.amazon.faults.add("list_transactions", "error", status=200, body=body)
    (failed,) = failures(await shop.backfill(Window(DAY, DAY)))
    assert "could not be read" in failed.cause
    assert not shop.query("SELECT 1 FROM sellerflow.coverage")


async def test_transactions_without_ids_or_other_fields_are_all_kept_under_lasting_ids(shop):
    fee = {"totalAmount": {"currencyAmount": -2}, "marketplaceDetails": {"marketplaceId": "A1F83G8C2ARO7P"}}
    nulls = {"items": [{"contexts": None, "description": "a\0\t'b"}], "breakdowns": None, "postedDate": None}
    await load(shop, fee, fee, {}, nulls)
    ids = shop.query("SELECT transaction_id FROM raw.settlement_events ORDER BY 1")
    await load(shop, nulls, {}, fee, fee | {"transactionStatus": "RELEASED"})
    assert len(ids) == 4
    assert shop.query("SELECT transaction_id FROM raw.settlement_events ORDER BY 1") == ids
    assert stored(shop, "cash") == {("eu", "GB", "GBP", DAY): -4, ("eu", None, None, DAY): None}
    assert shop.query("SELECT description FROM raw.settlement_items") == [("a\t'b",)]


async def test_the_table_follows_a_restated_a_dropped_a_repeated_and_a_moved_transaction(shop):
    a, b, c = (
        {"transactionId": name, "totalAmount": money(1), "breakdowns": [line("Sales", 1)]} for name in "abc"
    )
    await load(shop, a, b, c)
    await load(shop, c, day=NEXT)
    await load(shop, a, a | {"totalAmount": money(7), "breakdowns": [line("Sales", 7)]})
    assert shop.query(
        "SELECT transaction_id, day, e.amount, b.amount AS line, first_seen_at < changed_at AS kept FROM"
        " raw.settlement_events e JOIN raw.settlement_breakdowns b USING (transaction_id) ORDER BY 1"
    ) == [("a", DAY, 7, 7, True), ("c", NEXT, 1, 1, True)]


async def test_a_release_is_known_by_either_link_and_a_payout_is_in_neither_view(shop):
    def row(name, status, **more):
        return {"transactionId": name, "transactionStatus": status, "totalAmount": money(1), **more}

    await load(
        shop,
        row("sale", "DEFERRED_RELEASED", relatedIdentifiers=link("RELEASE_TRANSACTION_ID", "unlinked")),
        row("unlinked", "RELEASED"),
        row("of an old sale", "RELEASED", relatedIdentifiers=link("DEFERRED_TRANSACTION_ID", "old")),
        row("held", "Deferred"),
        row("payout", "RELEASED", transactionType="Transfer"),
    )
    names = "SELECT array_agg(transaction_id ORDER BY transaction_id) FROM analytics.settlements_{}"
    assert shop.query(names.format("accrual")) == [(["held", "sale"],)]
    assert shop.query(names.format("cash")) == [(["of an old sale", "unlinked"],)]

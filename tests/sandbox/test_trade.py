"""Orders, transactions, payouts, stock and ads tell one story."""

import os
import subprocess
import sys
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from sellerflow.sandbox import Sandbox
from sellerflow.sandbox.ads.figures import Window
from sellerflow.sandbox.trade.purchases import charge
from sellerflow.sandbox.world import MARKETPLACES

NOW = datetime(2026, 9, 11, 12, tzinfo=UTC)
START, END = date(2026, 6, 1), date(2026, 8, 30)
DAY = timedelta(days=1)


def shop(*codes, orders=20, seed=1):
    amazon = Sandbox(now=lambda: NOW, seed=seed, accounts={"shop": codes})
    amazon.trade.orders_per_day = orders
    return amazon


def posted(amazon, start=START, end=END, kind=None):
    rows = amazon.sp_api.finances.transactions("shop", start, end)
    return [row for row in rows if not row.deferred_id and kind in (None, row.type)]


def leaves(parts, above=()):
    for part in parts:
        path = (*above, part.name)
        yield from leaves(part.parts, path) if part.parts else [(" > ".join(path), part.amount)]


def ads(amazon, grain, products=("SP", "SB", "SD")):
    profile = amazon.ads.profiles[0]
    return [row for each in products for row in amazon.ads.activity(profile, each, grain, START, END, NOW)]


def test_orders_are_small_of_many_kinds_and_at_the_catalogues_prices():
    amazon = shop("DE")
    orders = amazon.trade.orders("shop", START, NOW.date())
    lines = [line for order in orders for line in order.lines]
    assert {sum(line.quantity for line in order.lines) for order in orders} == {1, 2, 3}
    for sku, units, price in {(line.product.sku, line.quantity, line.goods.price) for line in lines}:
        assert Decimal(price) / 100 == units * amazon.sp_api.catalogue.price("shop", sku, "DE")
    sold = Counter(line.product.sku for line in lines)
    assert len(sold) == 50 and sum(count for _, count in sold.most_common(5)) > 0.4 * len(lines)
    assert len({line.id for line in lines}) == len(lines)
    assert NOW - DAY < orders[-1].purchased_at <= NOW
    assert {order.status(NOW) for order in orders} == {"Pending", "Shipped", "Cancelled"}
    assert any(order.ships_at and order.lines[-1].cancelled_at for order in orders)
    assert any(len(order.lines) == 2 and order.lines[0][1:] == order.lines[1][1:] for order in orders)
    assert any(line.goods.discount for line in lines) and any(line.delivery.price for line in lines)
    for order in orders[:200]:
        last = order.updated_at(NOW)
        assert order.updated_at(order.purchased_at) == order.purchased_at < last
        assert order.status(last - timedelta(seconds=1)) == "Pending" != order.status(last)


def test_tax_is_inside_a_european_price_and_on_top_of_an_american_one():
    trade = shop("GB").trade
    assert charge(trade.store("shop", "GB"), 1200, percent_off=10) == (1200, 1000, 180, 100, 20)
    assert charge(trade.store("shop", "US"), 1000) == (1000, 1000, 80, 0, 0)
    trade.vat_calculated = False
    assert charge(trade.store("shop", "DE"), 1190) == (1190, 1190, 0, 0, 0)


@pytest.mark.parametrize(("code", "withheld"), [("DE", False), ("GB", True), ("US", True)])
def test_each_shipped_order_posts_once_what_its_buyer_paid(code, withheld):
    amazon = shop(code)
    orders = [order for order in amazon.trade.orders("shop", START - DAY, END - DAY) if order.ships_at]
    rows = posted(amazon, kind="Shipment")
    assert sorted((row.posted_at, row.order_id) for row in rows) == sorted((o.ships_at, o.id) for o in orders)
    lines = {line.id: line for order in orders for line in order.lines if not line.cancelled_at}
    items = [item for row in rows for item in row.items]
    assert sorted(item.line_id for item in items) == sorted(lines)
    for item in items:
        line = lines[item.line_id]
        charges = line.goods, line.delivery
        income = sum(each.net - each.discount + (0 if withheld else each.tax) for each in charges)
        assert (item.product, item.units) == (line.product, line.quantity)
        assert sum(part.amount for part in item.parts if part.name != "AmazonFees") == income
    refunded = [item for row in posted(amazon, START + 12 * DAY, kind="Refund") for item in row.items]
    assert refunded and all(lines[item.line_id].product == item.product for item in refunded)


def test_transactions_use_the_paths_that_sellers_report_and_one_that_nobody_knows():
    rows = posted(shop("GB")) + posted(shop("US")) + posted(shop("GB"), date(2026, 4, 7), date(2026, 4, 7))
    assert {path for row in rows for path, _ in leaves(row.parts)} >= {
        "Sales > ProductCharges",
        "Sales > ProductCharges > OurPricePrincipal",
        "Sales > Shipping > ShippingPrincipal",
        "Sales > Tax > OurPriceTaxDiscount",
        "Sales > Tax > MarketplaceFacilitatorTax-Principal",
        "Sales > Tax > MarketplaceFacilitatorVAT-Shipping",
        "Sales > PromoRebates > OurPriceDiscount",
        "Sales > PromoRebates > ShippingDiscount",
        "Sales > FBAInventoryReimbursement",
        "Sales > FBAReversedReimbursement",
        "Expenses > AmazonFees > Commission > Base",
        "Expenses > AmazonFees > Commission > Tax",
        "Expenses > AmazonFees > FBAPerUnitFulfillmentFee > Promo",
        "Expenses > AmazonFees > ShippingChargeback > Base",
        "Expenses > AmazonFees > DigitalServicesFee > Base",
        "Expenses > AmazonFees > SeasonalHandlingLevy",
        "Expenses > AmazonFees > FBAStorageFee",
        "Expenses > FBAFees > StorageBillingFee > FBAStorageFee",
        "Expenses > Subscription",
        "Refunded Sales > ProductCharges > OurPricePrincipal",
        "Refunded Expenses > AmazonFees > Commission > Base",
        "Refunded Expenses > AmazonFees > RefundCommission > Base",
    }
    assert ("Adjustment", "Disbursement") in {(row.type, row.description) for row in rows}


def test_a_payout_is_its_opening_balance_and_its_released_rows_and_a_debt_carries_forward():
    amazon = shop("DE", "GB", orders=4)
    finances = amazon.sp_api.finances
    finances.lag = finances.other_lag = timedelta()
    for day in (10, 24):
        amazon.trade.charge("shop", "DE", datetime(2026, 7, day, tzinfo=UTC), Decimal(9000))
    payouts = amazon.trade.payouts("shop", since=datetime(2026, 6, 1, tzinfo=UTC))
    rows = finances.transactions("shop", START, NOW.date())
    by_group = defaultdict(list)
    for row in rows:
        by_group[row.group_id].append(row)
    for payout in payouts:
        counted = [row for row in by_group[payout.id] if row.status == "RELEASED" and row.type != "Transfer"]
        assert payout.total == payout.opening_balance + sum(row.amount for row in counted)
    for last, this in zip(payouts, payouts[2:], strict=False):
        assert (this.opened_at, this.opening_balance) == (last.opened_at + 14 * DAY, min(last.total, 0))
        sent = [(row.amount, row.posted_at) for row in by_group[this.id] if row.type == "Transfer"]
        assert sent == ([(last.total, last.transferred_at)] if last.total > 0 else [])
    assert [each.closed_at is None for each in payouts[-3:]] == [False, True, True]
    assert sum(each.opening_balance < 0 for each in payouts) >= 2
    assert "DebtRecovery" in {row.type for row in rows}
    groups = {row.id: row.group_id for row in rows}
    assert {groups[row.deferred_id] == row.group_id for row in rows if row.deferred_id in groups} == {
        True,
        False,
    }


def test_the_invoices_are_the_ad_spend_of_whole_weeks():
    amazon = shop("US")
    amazon.ads.ineligible["US", "SB"] = "empty"
    invoices = posted(amazon, START + 7 * DAY, END + 7 * DAY, "ProductAdsPayment")
    assert len(invoices) == 13
    assert -sum(row.amount for row in invoices) == sum(t.cost for t in amazon.ads.totals(START, END).values())


def test_stock_falls_with_the_pools_sales_and_rises_by_what_was_inbound():
    amazon = shop("DE", "FR", "GB", orders=8)
    trade, delivered = amazon.trade, 0
    assert trade.fba_stock("shop", "DE") == trade.fba_stock("shop", "FR") != trade.fba_stock("shop", "GB")
    for at in (NOW - days * DAY for days in range(2, 24)):
        after, left = at + DAY, Counter()
        for order in trade.orders("shop", at.date(), after.date(), after):
            if order.purchased_at > at and order.marketplace != "GB":
                for line in order.shipped_lines:
                    left[line.product] += line.quantity
        for row in posted(amazon, after.date(), after.date(), "FBAInventoryReimbursement"):
            left[row.items[0].product] += row.marketplace != "GB"
        for old, new in zip(*(trade.fba_stock("shop", "DE", each) for each in (at, after)), strict=True):
            assert 0 <= new.fulfillable == old.fulfillable - left[old.product] + old.inbound_receiving
            delivered += old.inbound_receiving
    assert delivered > 200


def test_on_any_day_one_advertised_sku_is_out_of_stock_and_one_nearly_so():
    amazon = shop("DE")
    advertised = {row.part.sku for row in ads(amazon, "products", ["SP"]) if row.cost}
    for at in (NOW - days * DAY for days in range(0, 21, 2)):
        orders = amazon.trade.orders("shop", at.date() - 28 * DAY, at.date(), at)
        sold = Counter(line.product for order in orders for line in order.shipped_lines)
        stock = [each for each in amazon.trade.fba_stock("shop", "DE", at) if each.product.sku in advertised]
        shortest, next_shortest, *_ = sorted(28 * each.fulfillable / sold[each.product] for each in stock)
        assert shortest == 0 < next_shortest < 14


@pytest.mark.parametrize("code", ["DE", "US"])
def test_ads_name_the_catalogues_products_and_are_credited_with_a_part_of_each_days_orders(code):
    amazon, store = shop(code), MARKETPLACES[code]
    sold, asins = defaultdict(Decimal), {}
    for order in amazon.trade.orders("shop", START - DAY, END + DAY):
        for line in order.shipped_lines:
            sold[store.day(order.purchased_at), line.product.asin] += store.money(line.goods.net)
            asins[line.product.sku] = line.product.asin
    rows = ads(amazon, "products")
    assert {(row.part.sku, row.part.asin) for row in rows} <= asins.items()
    for row in rows:
        for each in row.conversions:
            asin = row.part.purchased_asin if each.other_product else row.part.asin
            sold[row.day, asin] -= store.money(each.sales)
    assert min(sold.values()) == 0 < sum(row.sales(Window.CLICK_7) for row in rows)


def test_some_campaigns_reach_their_budget_on_some_days_and_none_exceeds_it():
    reached = defaultdict(set)
    for row in ads(shop("DE", orders=4), "campaigns"):
        assert row.spent <= row.part.campaign.budget
        reached[row.part.campaign.id].add(row.spent == row.part.campaign.budget)
    assert Counter(map(frozenset, reached.values())) == {frozenset({False}): 6, frozenset({True, False}): 3}


@pytest.mark.parametrize(("code", "seed"), [("DE", 1), ("US", 1), ("JP", 2)])
def test_the_shop_earns_a_believable_margin_and_four_products_lose_money_for_different_reasons(code, seed):
    amazon, store = shop(code, seed=seed), MARKETPLACES[code]
    costs, by_sku = amazon.trade.unit_costs("shop"), defaultdict(Counter)
    for row in posted(amazon):
        if row.own_parts and row.type not in ("Transfer", "ProductAdsPayment"):
            by_sku[None]["fees"] += row.amount
        for item in row.items:
            money = by_sku[item.product.sku]
            for part in (part for part in item.parts if part.name != "Tax"):
                name = "fees" if part.name.endswith("Fees") else "sales"
                money["refunds" if row.type == "Refund" else name] += store.money(part.amount)
            money["goods"] -= costs[item.product.sku].amount * item.units * (row.type == "Shipment")
    for row in ads(amazon, "products", ["SP", "SD"]):
        by_sku[row.part.sku]["ads"] -= row.cost
    sales, totals = sum(money["sales"] for money in by_sku.values()), amazon.ads.totals(START, END).values()
    spend = sum(each.cost for each in totals)
    profit = sum(money.total() - money["ads"] for money in by_sku.values()) - spend
    assert 0.10 < profit / sales < 0.25
    assert 0.06 < spend / sales < 0.14 and 0.2 < spend / sum(each.sales for each in totals) < 0.4
    losers = [money for money in by_sku.values() if money["sales"] and money.total() < -sales / 1000]
    reasons = ("ads", "fees", "goods", "refunds")
    worst = {min(range(len(losers)), key=lambda n: losers[n][each] / losers[n]["sales"]) for each in reasons}
    assert len(losers) == len(worst) == 4


def test_costs_are_in_the_currency_of_most_stores_and_an_unknown_store_is_refused():
    trade = shop("GB", "DE", "FR").trade
    assert {cost.currency for cost in trade.unit_costs("shop").values()} == {"EUR"}
    with pytest.raises(ValueError, match="does not sell in 'IT'"):
        trade.fba_stock("shop", "IT")


def test_a_far_day_is_the_same_in_a_new_process_that_saw_no_earlier_day():
    far = datetime(2900, 1, 1, tzinfo=UTC)
    amazon = Sandbox(now=lambda: far, accounts={"shop": ["DE"]})
    amazon.sp_api.finances.totals(far.date() - 60 * DAY, far.date())
    ask = (
        "[a.trade.fba_stock('shop', 'DE'), a.trade.payouts('shop', since=far - timedelta(28)),"
        " a.ads.totals(far.date() - timedelta(3), far.date())]"
    )
    script = (
        "import datetime; from datetime import timedelta; from sellerflow.sandbox import Sandbox;"
        f"far = {far!r}; a = Sandbox(now=lambda: far, accounts={{'shop': ['DE']}}); print({ask})"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == str(eval(ask, {"a": amazon, "far": far, "timedelta": timedelta}))

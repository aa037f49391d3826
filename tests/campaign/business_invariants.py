"""Checks of what profit needs beside ads and settlements: orders, FBA stock, payouts and exchange rates.

Each of these changes all the time. So a stored row must equal the truth at a time when the sandbox was asked, and that
time must not be earlier than the request that the warehouse names as its latest.
"""

from collections import defaultdict
from datetime import UTC, timedelta
from functools import cache

from sellerflow.core.days import start_of
from sellerflow.sandbox.world import MARKETPLACES

SOURCES = {"orders", "fba_stock", "payouts", "exchange_rates"}
_COVERAGE = """
SELECT s.owner AS account, s.report, c.day, c.requested_at
FROM sellerflow.coverage c JOIN sellerflow.sources s ON s.id = c.source_id
WHERE s.kind = %s
"""
_AMAZON_MONEY = "sales + promotions + refunds + fees + storage + reimbursements + other + tax"
_IDENTITIES = {
    "Amazon's money": (
        f"SELECT account, marketplace, currency, {_AMAZON_MONEY} FROM analytics.profit_by_sku_daily",
        "SELECT account, marketplace, currency, amount FROM analytics.settlements_accrual "
        "WHERE transaction_type <> 'ProductAdsPayment'",
    ),
    "advertising": (
        "SELECT account, marketplace, currency, date, advertising FROM analytics.profit_by_sku_daily",
        "SELECT account, marketplace, currency, date, -cost FROM raw.ad_spend_daily",
    ),
}


def check_consistent(shop):
    """Call it after every run, because a later night could repair a violation."""
    _check_orders(shop)
    _check_stock(shop)
    _check_payouts(shop)
    _check_rates(shop)
    _check_profit(shop)


def check_complete(shop, since):
    """Every source was read at `since` or later, and the trade has stood still since. Returns how many payouts tie."""
    read = shop.query(
        "SELECT kind, owner, report, last_good_at FROM sellerflow.sources WHERE kind = ANY (%s)", [*SOURCES]
    )
    assert {row.kind for row in read} == SOURCES
    assert not (late := [row for row in read if not row.last_good_at or row.last_good_at < since]), (
        f"a source did not recover: {late}"
    )
    stored, at = _stored_orders(shop), shop.amazon.sp_api.reports.as_of(shop.clock.now())
    first_due = shop.clock.now().date() - timedelta(shop.settings.orders.history_days)
    true = {
        key: _lines(order, at)
        for key, order in _true_orders(shop, stored).items()
        if key in stored or (first_due <= order.purchased_at.date() and order.purchased_at <= at)
    }
    assert stored == true, f"the orders differ from Amazon's: {sorted(stored.items() ^ true.items())}"
    closed = shop.query(
        "SELECT group_id, state, difference FROM analytics.payouts p WHERE date < %s AND started_at::date >= "
        "(SELECT min(day) FROM sellerflow.settlement_days WHERE account = p.account)",
        shop.clock.now().date(),
    )
    assert all(row.state == "ties" for row in closed), f"a payout does not tie: {closed}"
    assert _check_profit(shop), "there was no money to compare"
    return len(closed)


def _times_asked(shop, operation, account, since):
    calls = list(shop.amazon.calls)
    return {
        call.at
        for call in calls
        if (call.operation, call.account) == (operation, account) and call.at >= since
    }


def _stored_orders(shop):
    orders = defaultdict(list)
    for account, order_id, *line in shop.query(
        "SELECT account, order_id, order_item_id, purchased_at, updated_at, status, sku, quantity, item_price "
        "FROM raw.amazon_order_lines"
    ):
        orders[account, order_id].append(tuple(line))
    return {key: tuple(sorted(lines)) for key, lines in orders.items()}


def _true_orders(shop, stored):
    today = shop.clock.now().date()
    first = min([today - timedelta(14), *(lines[0][1].date() for lines in stored.values())])
    return {
        (account, order.id): order
        for account in shop.settings.accounts
        for order in shop.amazon.trade.orders(account, first, today)
    }


def _lines(order, at):
    def figures(line):
        if line.cancelled_at and line.cancelled_at <= at:
            return 0, None
        return line.quantity, MARKETPLACES[order.marketplace].money(line.goods.price)

    state = order.purchased_at, order.updated_at(at), order.status(at)
    return tuple(sorted((line.id, *state, line.product.sku, *figures(line)) for line in order.lines))


def _check_orders(shop):
    stored = _stored_orders(shop)
    true = _true_orders(shop, stored)
    for key, lines in stored.items():
        assert lines == _lines(true[key], lines[0][2]), f"an order is stored as it never stood: {key}"
    for row in shop.query(_COVERAGE, "orders"):
        at = shop.amazon.sp_api.reports.as_of(row.requested_at)
        for key, order in true.items():
            listed_on = (order.purchased_at if row.report == "orders" else order.updated_at(at)).date()
            if key[0] == row.account and listed_on == row.day and order.purchased_at <= at:
                # A report of updates leaves out an order that changed again while it was being requested.
                assert key in stored or order.updated_at(shop.clock.now()) > at, (
                    f"a covered day lacks an order: {row} {key}"
                )
                assert key not in stored or stored[key][0][2] >= order.updated_at(at), (
                    f"an order went back to an older state: {row} {key}"
                )


def _check_stock(shop):
    @cache
    def truth(account, marketplace, at):
        return {
            (each.product.sku, each.fulfillable, each.reserved, each.unfulfillable)
            for each in shop.amazon.trade.fba_stock(account, marketplace, at)
        }

    stored = defaultdict(set)
    for *key, sku, fulfillable, reserved, unfulfillable in shop.query(
        "SELECT account, pool, date, sku, fulfillable, reserved, unfulfillable FROM raw.amazon_fba_stock_daily"
    ):
        stored[tuple(key)].add((sku, fulfillable, reserved, unfulfillable))
    for row in shop.query(_COVERAGE, "fba_stock"):
        # North America is read together. Canada shows the stock of the US here, so that is its only pool.
        pool = "US" if row.report == "NA" else row.report
        code = shop.settings.accounts[row.account].marketplaces[0] if pool == "EU" else pool
        times = _times_asked(shop, "get_inventory_summaries", row.account, row.requested_at)
        # A pull takes at most an hour, so later calls belong to other pulls.
        given = [truth(row.account, code, at) for at in times if at <= row.requested_at + timedelta(hours=1)]
        rows = stored.pop((row.account, pool, row.day), set())
        assert given and len(rows) == len(given[0]) and rows <= set().union(*given), (
            f"a day of stock is not a whole, latest reading: {row}"
        )
    assert not stored, f"stock has no coverage: {list(stored)}"


def _check_payouts(shop):
    for source in shop.query("SELECT * FROM sellerflow.sources WHERE kind = 'payouts'"):
        account, last_good = source.owner, source.last_good_at
        columns = "group_id, opening_balance, amount, ended_at"
        stored = set(shop.query(f"SELECT {columns} FROM raw.amazon_payouts WHERE account = %s", account))
        since = start_of(source.tracked_from - timedelta(shop.settings.payouts.history_days), UTC)
        given = [
            {
                (each.id, each.opening_balance, each.total, each.closed_at)
                for each in shop.amazon.trade.payouts(account, at, since)
            }
            for at in (_times_asked(shop, "list_payouts", account, last_good) if last_good else ())
        ]
        assert stored in (given or [set()]), (
            f"the payouts are not a whole, latest reading: {account} {stored}"
        )
    differing = shop.query("SELECT * FROM analytics.payouts WHERE state = 'differs'")
    assert not differing, f"a payout that is right is said to differ: {differing}"


def _check_rates(shop):
    read = shop.query(
        "SELECT last_good_at FROM sellerflow.sources WHERE kind = 'exchange_rates' AND last_good_at IS NOT NULL"
    )
    rows = shop.query("SELECT date, rate_date, per_euro FROM raw.ecb_exchange_rates WHERE currency = 'USD'")
    assert bool(rows) == bool(read), "the rates and the record of their pull disagree"
    published = {day: rates["USD"] for day, rates in shop.amazon.ecb.published().items()}
    assert all(published[row.rate_date] == row.per_euro for row in rows), "a rate is not the published one"
    if read:
        # The bank publishes in the afternoon, so the rate of the pull's own day may be missing.
        days = [
            min(published) + timedelta(n) for n in range((read[0].last_good_at.date() - min(published)).days)
        ]
        due = {(day, max(each for each in published if each <= day)) for day in days}
        assert due <= {row[:2] for row in rows}, "a day lacks its newest rate"


def _check_profit(shop):
    """Profit is read from a summary table, which no kill may leave behind its inputs. False if a side is empty."""

    def totals(statement):
        sums = defaultdict(int)
        for *key, amount in shop.query(statement):
            sums[tuple(key)] += amount
        return {key: amount for key, amount in sums.items() if amount}

    expected = {name: totals(at_source) for name, (_, at_source) in _IDENTITIES.items()}
    for name, (in_profit, _) in _IDENTITIES.items():
        assert totals(in_profit) == expected[name], f"profit does not add up to {name}"
    return all(expected.values())

from datetime import timedelta
from decimal import Decimal

import pytest
from bs4 import BeautifulSoup

from blocks.channels import send
from sellerflow.core.days import DAY
from sellerflow.health.verdict import State
from sellerflow.jobs.alerting import check_and_alert
from sellerflow.report.contents import read_report
from sellerflow.report.rendering import render_page
from tests.support.settlements import days_asked
from tests.support.shop import failures

pytestmark = pytest.mark.slow


@pytest.fixture
def payout(shop):
    """A payout that closed less than a day ago. The history of settlements reaches just before its period."""
    opened = shop.amazon.trade.payouts("eu")[-1].opened_at
    shop.clock.advance_to(opened + DAY * 14 + timedelta(hours=6))
    shop.configure(settlements={"history_days": 19, "lookback_days": 3})
    return shop.amazon.trade.payouts("eu")[-2]


async def next_night(shop, payout, days=1):
    """The payout's state and difference after a later night, and the reasons of the warnings."""
    shop.clock.advance(days=days)
    assert not failures(await shop.night())
    (row,) = shop.query("SELECT state, difference FROM analytics.payouts WHERE group_id = %s", payout.id)
    return *row, [each.reason for each in (await shop.health()).with_state(State.NOTICE)]


async def test_payouts_tie_through_debt_deferrals_and_adjustments_unless_their_days_are_not_loaded(open_shop):
    shop = open_shop({"eu": ["DE", "GB"]}, apis=["sp_api"], settlements={"history_days": 45})
    shop.configure(accounts={"eu": {"pull": ["payouts"]}}, payouts={"history_days": 60})
    trade, first_day = shop.amazon.trade, shop.clock.now().date() - DAY * 45
    trade.orders_per_day, trade.deferred_share = 1, 0.5
    trade.charge("eu", "DE", shop.clock.now() - DAY * 28, Decimal(50_000))
    shop.amazon.sp_api.finances.lag = shop.amazon.sp_api.finances.other_lag = timedelta()

    assert not failures(await shop.night())

    rows = {row.group_id: row for row in shop.query("SELECT * FROM analytics.payouts")}
    for true in trade.payouts("eu", since=min(row.started_at for row in rows.values())):
        row = rows[true.id]
        assert (row.amount, row.transferred_at) == (true.total, true.transferred_at)
        if true.opened_at.date() < first_day:
            assert (row.state, row.transactions_total, row.difference) == ("unchecked", None, None)
        elif true.closed_at:
            assert (row.state, row.difference, row.marketplace) == ("ties", 0, true.marketplace)
            assert row.transactions_total == true.total - true.opening_balance
        else:
            assert (row.state, row.date) == ("open", None)
    tied = [row for row in rows.values() if row.state == "ties"]
    assert any(row.amount < 0 for row in tied) and any(row.opening_balance < 0 for row in tied)
    assert {(row.currency, row.bank_currency) for row in tied} == {("EUR", None), ("GBP", "EUR")}
    kinds = shop.query(
        "SELECT transaction_type, description, e.status FROM raw.settlement_events e "
        "JOIN analytics.payouts p ON p.group_id = financial_event_group_id WHERE p.state = 'ties'"
    )
    assert {("Adjustment", "Disbursement"), ("Transfer", "Disbursement")} <= {row[:2] for row in kinds}
    assert "DEFERRED_RELEASED" in {row.status for row in kinds}
    pounds = next(row for row in tied if row.currency == "GBP")
    shop.query("INSERT INTO sellerflow.reporting VALUES ('EUR')")
    shop.query(
        "INSERT INTO raw.ecb_exchange_rates (currency, per_euro, date, rate_date) "
        "SELECT *, %s, %s FROM (VALUES ('EUR', 1), ('GBP', 0.8)) rates",
        *[pounds.date] * 2,
    )
    rates = shop.query("SELECT group_id, reporting_currency, exchange_rate FROM analytics.payouts")
    assert {row.exchange_rate for row in rates} == {1, Decimal("1.25"), None}
    assert (pounds.group_id, "EUR", Decimal("1.25")) in rates
    shop.query("UPDATE raw.amazon_payouts SET amount = amount + 2e-13")
    assert not (await shop.health()).with_state(State.NOTICE), (
        "the error of a binary fraction is no difference"
    )


async def test_a_difference_warns_once_and_only_when_no_late_transaction_can_explain_it(
    shop, groups, payout, webhook
):
    def overpay(group):
        if payout.id in group.values():
            group["OriginalTotal"]["CurrencyAmount"] += Decimal("0.01")
        return group

    async def warnings_sent():
        async with shop.runtime() as runtime:
            await check_and_alert(runtime, send, lambda *_: None)
        return sum(payout.id in body for body in webhook.bodies)

    groups.edit_group = overpay
    shop.configure(alerts={"urls": [webhook.url]})
    state, _, warnings = await next_night(shop, payout, 0)
    assert (state, warnings) == ("waiting", [])
    assert await next_night(shop, payout, 2) == ("waiting", Decimal("0.01"), [])

    assert await next_night(shop, payout) == (
        "differs",
        Decimal("0.01"),
        [
            f"the payout of {payout.total + Decimal('0.01'):,} EUR that closed on {payout.closed_at.date()} is "
            "0.01 EUR more than its opening balance and transactions"
        ],
    )
    async with shop.runtime() as runtime:
        page = BeautifulSoup(render_page(await read_report(runtime)), "html.parser")
    assert [cell.text for cell in page.select("#payout-differences tbody tr")[0]("td")][-2:] == [
        "0.01",
        "differs",
    ]
    assert await warnings_sent() == 1
    days_asked(shop)
    await next_night(shop, payout)
    assert payout.opened_at.date() not in days_asked(shop)
    assert await warnings_sent() == 1

    shop.query("DELETE FROM sellerflow.settlement_days WHERE day = %s", payout.opened_at.date())
    assert not (await shop.health()).with_state(State.NOTICE), (
        "a day that is not loaded explains any difference"
    )


@pytest.mark.parametrize("arrives", [True, False])
async def test_transactions_without_a_group_id_are_read_again_for_a_week(shop, payout, arrives):
    def without_groups(_, page):
        for row in page["transactions"]:
            if row["postedDate"] < payout.opened_at + DAY * 3:
                row["relatedIdentifiers"] = [
                    each for each in row["relatedIdentifiers"] if payout.id not in each.values()
                ]
        return page

    finances = shop.amazon.sp_api.finances
    finances.edit_page, shop.amazon.trade.deferred_share = without_groups, 0
    state, difference, warnings = await next_night(shop, payout, 3)
    assert (state, warnings) == ("waiting", []) and difference

    if arrives:
        finances.edit_page = None
        assert await next_night(shop, payout) == ("ties", 0, [])
    else:
        state, same, (warning,) = await next_night(shop, payout, 4)
        assert (state, same) == ("differs", difference) and f"{abs(difference):,} EUR" in warning
        shop.clock.advance(days=87)
        assert not (await shop.health()).with_state(State.NOTICE), (
            "the notice ends 90 days after it was first pulled"
        )

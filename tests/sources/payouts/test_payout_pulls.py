from itertools import cycle

import pytest

from sellerflow.core.days import Window
from sellerflow.errors import AnswerLost, MalformedReport, Throttled
from tests.sources.payouts.adapter import stored_payouts, true_payouts
from tests.support.settlements import days_ago
from tests.support.shop import failures


@pytest.fixture(autouse=True)
def _without_settlements(shop):
    shop.configure(accounts={"eu": {"settlements": False}})


async def test_nothing_is_pulled_or_judged_until_the_account_asks(shop):
    shop.configure(accounts={"eu": {"pull": []}})
    assert await shop.night() == []
    assert not [verdict for verdict in (await shop.health()).verdicts if verdict.kind == "payouts"]


async def test_the_default_history_is_read_in_spans_of_one_page_and_under_180_days(shop, groups):
    del shop.values["payouts"]
    groups.page_size, groups.empty_pages = 5, 1

    assert not failures(await shop.night())

    assert stored_payouts(shop) == true_payouts(shop, days_ago(shop, 350))
    assert len(stored_payouts(shop)) == 25
    assert shop.amazon.count("list_payouts") == shop.amazon.count("list_payouts", 200)


async def test_an_outage_longer_than_the_history_is_healed_and_an_old_open_period_is_read_again(shop, groups):
    first = days_ago(shop, 20)
    oldest = shop.amazon.trade.payouts("eu")[-2]
    status = "SELECT status FROM raw.amazon_payouts WHERE group_id = %s"
    groups.edit_group = lambda group: (
        group | {"ProcessingStatus": "Open"} if oldest.id in group.values() else group
    )
    shop.configure(payouts={"history_days": 30})
    await shop.night()
    shop.configure(payouts={"history_days": 1})
    shop.skip_to(6, days=45)
    await shop.night()
    assert stored_payouts(shop).items() >= true_payouts(shop, first).items()
    assert shop.query(status, oldest.id) == [("Open",)]

    groups.edit_group = lambda group: group
    assert not failures(await shop.night())

    assert shop.query(status, oldest.id) == [("Closed",)]


async def test_dates_read_older_periods_and_those_that_amazon_no_longer_keeps_fail_nothing(shop):
    shop.configure(payouts={"history_days": 1})
    assert not failures(await shop.backfill(Window(days_ago(shop, 40), days_ago(shop, 0))))
    assert stored_payouts(shop) == true_payouts(shop, days_ago(shop, 40))
    shop.query("UPDATE raw.amazon_payouts SET started_at = started_at - interval '2 years', status = 'Open'")
    kept = stored_payouts(shop)

    assert not failures(await shop.night())

    assert shop.amazon.count("list_payouts", 400) == 1
    assert stored_payouts(shop) == kept


async def test_a_group_needs_only_an_id(shop, groups):
    open_id = shop.amazon.trade.payouts("eu")[-1].id
    shop.configure(payouts={"history_days": 30})
    groups.edit_group = lambda group: (
        {"FinancialEventGroupId": open_id} if open_id in group.values() else {"ProcessingStatus": "Closed"}
    )

    assert not failures(await shop.night())

    assert shop.query("SELECT group_id, amount, difference FROM analytics.payouts") == [(open_id, None, None)]


async def test_an_answer_that_cannot_be_trusted_stores_nothing_and_names_the_cause(shop, groups):
    async def failure():
        (failed,) = failures(await shop.night())
        assert not stored_payouts(shop)
        shop.amazon.faults.clear()
        return type(failed.error), failed.cause

    shop.configure(payouts={"retries": 0})
    shop.amazon.faults.add("list_payouts", "error", status=200, body={"message": "maintenance"})
    kind, cause = await failure()
    assert kind is AnswerLost and "payload" in cause

    began = shop.clock.now()
    shop.amazon.faults.add("list_payouts", "throttle")
    assert (await failure())[0] is Throttled
    assert shop.clock.now() - began == shop.settings.payouts.max_wait

    listed = {"FinancialEventGroupList": [{"FinancialEventGroupId": "1"}]}

    def two_pages_for_any_span(operation, _):
        if operation == "list_payouts":
            page = listed | {"NextToken": next(tokens)}
            shop.amazon.faults.add(operation, "error", status=200, body={"payload": page}, times=1)

    tokens, shop.amazon.faults.on_call = cycle(("more", None)), two_pages_for_any_span
    kind, cause = await failure()
    assert kind is MalformedReport and "do not fit on one of Amazon's pages" in cause

    groups.empty_pages, shop.amazon.faults.on_call = 100, None
    kind, cause = await failure()
    assert kind is MalformedReport and "limit of 100 pages" in cause

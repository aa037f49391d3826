"""Campaign budgets, stored beside daily spend."""

from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest

from sellerflow.core.days import DAY
from sellerflow.sources.ads.history.importing import import_history
from tests.support.shop import failures

FIELDS = {
    "v3": ("campaignBudgetAmount", "campaignBudgetType"),
    "v1": ("campaign.budgetAmount", "campaign.budgetType"),
}
ROWS = "SELECT * FROM analytics.campaign_performance_daily"


def answer_with(shop, api, *values):
    """Replace the budget's fields in every row. One for which no value is given is left out."""
    given = dict(zip(FIELDS[api], values, strict=False))

    def edit(_, rows):
        left_out = FIELDS[api][len(values) :]
        return [{name: given.get(name, row[name]) for name in row if name not in left_out} for row in rows]

    shop.amazon.ads.edit_rows = edit


@pytest.mark.parametrize("api", FIELDS)
async def test_a_day_keeps_its_first_budget_when_later_reports_give_todays(shop, api):
    shop.configure(ads={"api": api})
    today = shop.clock.now().date()
    assert not failures(await shop.night())
    first = shop.query(ROWS)
    assert {(row.ad_product, row.budget_type, row.budget_read_on) for row in first} == {
        (product, "daily", today) for product in ("SP", "SB", "SD")
    }
    assert all(row.budget_used == round(row.cost / row.budget, 6) for row in first)
    at_budget = {row.campaign_id for row in first if row.budget_used == 1}
    assert at_budget and at_budget < {row.campaign_id for row in first}
    answer_with(shop, api, Decimal("999.50"), "DAILY_BUDGET")
    shop.skip_to(6)

    assert not failures(await shop.night())

    def budgets(rows):
        return {(row.campaign_id, row.date): (row.budget, row.budget_read_on) for row in rows}

    stored = shop.query(ROWS)
    assert budgets(row for row in stored if row.date < today) == budgets(first)
    assert set(budgets(row for row in stored if row.date == today).values()) == {
        (Decimal("999.50"), today + DAY)
    }
    assert sum(row.cost for row in stored if row.date < today) != sum(row.cost for row in first)


@pytest.mark.parametrize(
    ("values", "stored"),
    [
        ((500, "LIFETIME_BUDGET"), (500, "lifetime")),
        ((500, None), (500, None)),
        (("n/a", "DAILY_BUDGET"), (None, None)),
        ((0, "DAILY_BUDGET"), (None, None)),
    ],
)
async def test_only_a_daily_budget_has_a_share_used_and_a_bad_one_blocks_no_spend(shop, values, stored):
    shop.configure(accounts={"eu": {"ads": {"skip": ["SP", "SD"]}}})
    answer_with(shop, "v3", *values)

    assert not failures(await shop.night())

    assert {(row.budget, row.budget_type, row.budget_used) for row in shop.query(ROWS)} == {(*stored, None)}


async def test_an_earlier_releases_report_and_an_import_have_no_budget_until_a_day_is_read_again(shop):
    shop.configure(ads={"retries": 0}, accounts={"eu": {"ads": {"skip": ["SB", "SD"]}}})
    shop.amazon.ads.queue_time, today = timedelta(hours=3), shop.clock.now().date()
    answer_with(shop, "v3")
    assert all(each.queued for each in failures(await shop.night()))
    shop.amazon.ads.queue_time, shop.amazon.ads.edit_rows = timedelta(), None
    shop.clock.advance(hours=3)
    old = {"date": str(today - DAY * 200), "marketplace": "DE", "ad_product": "SP", "campaign_id": "1"}
    async with shop.runtime() as runtime:
        await import_history(runtime, [old | {"cost": "5.00", "budget": "20"}])

    assert not failures(await shop.backfill())

    assert len(shop.amazon.ads.reports) == 1 and len(stored := shop.query(ROWS)) > 7
    assert {(row.budget, row.budget_type, row.budget_read_on) for row in stored} == {(None, None, None)}
    assert not failures(await shop.night())
    assert Counter(row.budget_read_on for row in shop.query(ROWS)) == {today: len(stored) - 1, None: 1}

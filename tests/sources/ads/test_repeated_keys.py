"""Rows of one report that share a key are added up."""

from decimal import Decimal

import pytest

from tests.sources.ads.helpers import ONE_CAMPAIGN, ONLY_SP, with_short_queue
from tests.support.shop import failures


@pytest.fixture
def load(open_shop):
    """Loads a report with a copy of its first row for each change. Returns some of the stored columns."""
    shop = with_short_queue(open_shop(sandbox=ONE_CAMPAIGN))
    shop.configure(accounts=ONLY_SP)

    async def load_(report, query, *changes):
        shop.configure(ads={"reports": sorted({"campaigns", report})})
        shop.amazon.ads.edit_rows = lambda _, rows: [rows[0] | change for change in changes]
        shop.clock.advance(minutes=1)
        assert not failures(await shop.night())
        return shop.query(query)

    return load_


async def test_a_repeat_counts_even_if_it_equals_the_stored_row_and_a_vanished_row_still_goes(load):
    query = "SELECT campaign_id, cost FROM raw.ad_spend_daily ORDER BY 1"
    one, two, three = ({"campaignId": id, "cost": 5} for id in (1, 2, 3))

    assert await load("campaigns", query, one, two) == [("1", 5), ("2", 5)]
    assert await load("campaigns", query, one, one) == [("1", 10)]
    assert await load("campaigns", query, three, three, three) == [("3", 15)]


async def test_repeats_keep_the_greatest_name_and_the_greatest_usable_budget(load):
    def row(id, name, clicks, budget, kind):
        budgets = {"campaignBudgetAmount": budget, "campaignBudgetType": kind}
        return {"campaignId": id, "campaignName": name, "clicks": clicks, **budgets}

    stored = await load(
        "campaigns",
        "SELECT campaign_name, clicks, budget, budget_type FROM raw.ad_spend_daily ORDER BY campaign_id",
        row(1, "a", 1, 9, None),
        row(1, "b", None, Decimal("10.5"), "DAILY_BUDGET"),
        row(1, None, 2, "none", "LIFETIME"),
        row(2, "c", None, 0, "DAILY"),
        row(2, "c", None, -1, "DAILY"),
        row(3, "d", 4, 7, "LIFETIME_BUDGET"),
        row(3, "d", 4, 8, "weekly"),
    )

    assert stored == [("b", 3, Decimal("10.5"), "daily"), ("c", None, None, None), ("d", 8, 8, "lifetime")]


async def test_keys_are_compared_as_they_are_stored(load):
    keys = [
        ("1", "x" * 500 + "a"),
        ("1", "x" * 500 + "b"),
        ("1", None),
        ("1", ""),
        ("1 a", "b"),
        ("1", "a b"),
    ]

    stored = await load(
        "search_terms",
        "SELECT target_id, left(search_term, 3), cost FROM raw.ad_search_terms_daily ORDER BY 1, 2",
        *({"keywordId": target, "searchTerm": term, "cost": 1} for target, term in keys),
    )

    assert stored == [("1", "", 2), ("1", "a b", 1), ("1", "xxx", 2), ("1 a", "b", 1)]

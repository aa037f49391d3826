"""The business page's words and bars, from given figures."""

# ruff: noqa: RUF001

from datetime import date, timedelta
from decimal import Decimal

import pytest
from bs4 import BeautifulSoup

from sellerflow.core.days import DAY, last_days
from sellerflow.health.verdict import State, Verdict
from sellerflow.report.business.charts import waterfall, weekly
from sellerflow.report.business.contents import build_result, periods_to_compare
from sellerflow.report.business.figures import rounded, shortened
from sellerflow.report.business.headline import headline, tiles
from sellerflow.report.business.rankings import best_and_worst, stores
from tests.report.samples import LAST_DAY, awkward_result, line, monday, part, render


def shown(card):
    return [(row.label, row.figure) for row in card.rows]


@pytest.mark.parametrize(
    ("amount", "currency", "whole", "short"),
    [
        ("1234.5", "EUR", "€1,235", "1.23k"),
        ("-0.4", "GBP", "−£0.40", "0"),
        ("-0.004", "USD", "$0.00", "0"),
        ("0", "EUR", "€0", "0"),
        ("5.4", "JPY", "¥5", "5"),
        ("-999999", "PLN", "−PLN\xa0999,999", "−1M"),
        ("123456789012", "JPY", "¥123B", "123B"),
    ],
)
def test_amounts_are_short_and_keep_their_sign_and_currency(amount, currency, whole, short):
    assert (rounded(Decimal(amount), currency), shortened(Decimal(amount))) == (whole, short)


def test_the_four_figures_say_whether_they_got_better_or_worse():
    now = line(sales=1200, fees=-300, advertising=-240, cost_of_goods=-480)
    before = line(sales=1000, fees=-300, advertising=-100, cost_of_goods=-400)

    found = [(each.name, each.figure, each.change, each.tone) for each in tiles(now, (now, before))]

    assert headline(now) == "You made €180"
    assert found == [
        ("Profit", "€180", "▼\xa010.0%", "worse"),
        ("Sales", "€1,200", "▲\xa020.0%", "better"),
        ("Margin", "15.0%", "▼\xa05.0 points", "worse"),
        ("TACoS", "20.0%", "▲\xa010.0 points", "worse"),
    ]


@pytest.mark.parametrize(
    ("missing", "not_final", "compared"),
    [
        ([], range(3), ["2026-09-30 to 2026-10-26", "2026-09-02 to 2026-09-28"]),
        ([], [], ["2026-10-02 to 2026-10-29", "2026-09-04 to 2026-10-01"]),
        (range(5), range(5, 8), ["2026-09-30 to 2026-10-21", "2026-09-02 to 2026-09-23"]),
        ([10], range(3), []),
        ([57], range(3), []),
        (range(20), [], []),
        (range(30), [], []),
    ],
)
def test_only_final_days_are_compared_with_the_same_weekdays_and_only_if_all_are_loaded(
    missing, not_final, compared
):
    days = [{LAST_DAY - DAY * age for age in ages} for ages in (missing, not_final)]

    assert list(map(str, periods_to_compare(last_days(30, LAST_DAY), *days) or ())) == compared


def test_a_change_from_a_loss_is_an_amount_and_no_sales_give_no_margin():
    profit, _, margin, _ = tiles(line(fees=-50), (line(fees=-50), line(fees=-200)))

    assert (profit.change, profit.tone, margin.figure) == ("▲\xa0€150", "better", "–")
    assert headline(line(fees=-50)) == "You lost €50"


def test_a_profit_is_not_compared_with_an_earlier_one_that_lacks_a_cost():
    now, before = line(sales=100, cost_of_goods=-40), line(sales=100, cost_of_goods=-5, lacks_cost=True)

    profit, sales, margin, _ = tiles(now, (now, before))

    assert (profit.change, sales.change, margin.change) == ("", "No change", "")
    assert "an earlier cost is unknown" in profit.about


def test_a_total_that_leaves_out_a_cost_says_so_and_is_not_compared_with_one_that_has_it():
    some, none = line(sales=100, cost_of_goods=-20, lacks_cost=True), line(sales=100, cost_of_goods=None)

    profit, _, margin, _ = tiles(none, (none, line(sales=100, cost_of_goods=-40)))

    assert headline(some) == "You made €80 before some unknown costs"
    assert shown(waterfall(some))[-1] == ("Profit", "€80.00*") and "unknown" in waterfall(some).notes[0]
    assert headline(none) == "You made €100 before the cost of goods"
    assert (profit.name, profit.change, margin.figure) == ("Profit before cost of goods", "", "unknown")
    assert shown(waterfall(none))[1:] == [
        ("Cost of goods", "unknown"),
        ("Profit before cost of goods", "€100.00*"),
    ]


def test_each_step_of_the_waterfall_starts_where_the_last_stopped_even_below_zero():
    card = waterfall(line(sales=80, fees=-30, reimbursements=10, cost_of_goods=-80))

    assert [(row.label, row.span.start, row.span.size, row.style) for row in card.rows] == [
        ("Sales", 20, 80, "income"),
        ("Amazon's fees", 70, 30, "outgoing"),
        ("Reimbursements", 70, 10, "income"),
        ("Cost of goods", 0, 80, "outgoing"),
        ("Loss", 0, 20, "result loss"),
    ]


def test_weeks_begin_with_the_first_sales_and_those_that_are_not_whole_are_marked():
    weeks = [
        line(monday(6), advertising=-500),
        line(monday(5), sales=100),
        line(monday(4), sales=100, fees=-200),
        line(monday(2), sales=300, lacks_cost=True),
        line(monday(1), sales=100, complete=False),
        line(monday(0), sales=100),
    ]

    card = weekly(weeks, LAST_DAY, {date.fromisoformat(monday(5)) + timedelta(days=6)})

    assert [(row.label, row.figure, row.note, row.style) for row in card.rows] == [
        ("21 Sep", "€100", "has gaps", "gain partial"),
        ("28 Sep", "−€100", "", "loss"),
        ("5 Oct", "no data", "", "blank"),
        ("12 Oct", "€300*", "", "gain"),
        ("19 Oct", "€100", "not final", "gain partial"),
        ("26 Oct", "€100", "4 of 7 days", "gain partial"),
    ]
    assert (card.rows[1].span.start, card.rows[1].span.size, card.rows[1].span.zero) == (0, 25, 25)


def test_a_sku_without_a_cost_is_never_among_the_best_but_is_among_the_worst_if_it_loses_even_so():
    skus = part(
        *(line(f"OK-{n}", sales=100 * n, cost_of_goods=-50) for n in range(1, 7)),
        line("DEAR", sales=100, cost_of_goods=-130),
        line("NEW", sales=9000, cost_of_goods=None),
        line("NEW-AND-BAD", sales=100, advertising=-150, cost_of_goods=None),
        line(None, fees=-39),
    )

    best, worst = best_and_worst(skus)

    assert [row.label for row in best.rows] == ["OK-6", "OK-5", "OK-4", "OK-3", "OK-2"]
    assert shown(worst) == [("NEW-AND-BAD", "−€50*"), ("DEAR", "−€30"), ("OK-1", "€50")]
    assert worst.about == "2 SKUs lost money: €80 in all."
    assert "Not ranked: 1 SKU without a cost." in best.notes and "−€39" in best.notes[-1]


def test_with_no_costs_at_all_skus_are_ranked_before_them_and_marked():
    (best,) = best_and_worst(part(*(line(str(n), sales=n, cost_of_goods=None) for n in (20, 30))))

    assert shown(best) == [("30", "€30*"), ("20", "€20*")] and "unknown" in best.notes[0]


def test_stores_are_named_and_ranked_with_the_change_in_their_profit():
    now = part(line("SE", sales=100), line("DE", sales=200, advertising=-20), line(None, fees=-39))

    card = stores(now, (now, part(line("DE", sales=150))))

    assert [(row.label, row.figure, *row.cells) for row in card.rows] == [
        ("Germany", "€180", "€200", "90.0%", "10.0%", "▲\xa0€30"),
        ("Sweden", "€100", "€100", "100.0%", "0.0%", ""),
        ("No store", "−€39", "€0", "–", "–", ""),
    ]


def test_one_store_with_one_sku_gets_no_table_that_compares_it_with_nothing():
    only = [part(line(key, "JPY", sales=5000)) for key in ("MAT", "JP", monday(0))]

    page = BeautifulSoup(render(build_result(*only[:2], None, only[2], LAST_DAY, frozenset())), "html.parser")

    assert page.h1.text == "You made ¥5,000"
    assert [each.text for each in page.select(".pairs h2")] == [
        "From sales to profit",
        "Profit by week",
        "Best SKUs",
    ]


def test_money_without_a_rate_stands_apart_and_the_headline_says_so():
    euros, pounds = awkward_result("EUR", 100), awkward_result("EGP", 100)

    page = BeautifulSoup(render(euros, pounds, reporting_currency="EUR"), "html.parser")

    assert page.h1.text == euros.headline
    assert "without the money in EGP that has no exchange rate" in page.select_one(".lead").text
    assert [each.b.text for each in page.select(".currency summary")] == ["EGP"]


@pytest.mark.parametrize(("kind", "doubts_figures"), [("settlements", True), ("feeds", False)])
def test_a_stale_source_is_flagged_above_the_figures(kind, doubts_figures):
    stale = Verdict(kind=kind, subject="all", state=State.STALE, reason="it stopped")

    page = BeautifulSoup(render(awkward_result("EUR", 100), verdicts=(stale,)), "html.parser")

    warning = page.select_one("#business .warning:has(+ .lead)")
    assert f"stale: {kind.capitalize()}." in warning.text and warning.a["href"] == "#health"
    assert ("may be out of date" in warning.text) == doubts_figures

"""The waterfall from sales to profit, and profit by week."""

from collections.abc import Collection, Sequence
from datetime import date
from itertools import accumulate, dropwhile, pairwise

from sellerflow.core.days import DAY, Window
from sellerflow.core.text import counted
from sellerflow.pictures.drawing import short_date
from sellerflow.profit.statement import AMOUNTS, Line
from sellerflow.report.business.bars import ZERO, Card, Row, place, place_from_zero
from sellerflow.report.business.figures import exact, percent, rounded, shortened
from sellerflow.report.business.headline import earned, name_result

LACKS_COST = "* Leaves out goods whose cost is unknown, so the true profit is lower."
_NAMES = {"fees": "Amazon's fees"}


def has_amazon_money(line: Line) -> bool:
    """Ad spend alone is no business result: it would show as a loss."""
    return any(getattr(line, name) for name in AMOUNTS if name != "advertising")


def mark(figure: str, line: Line) -> str:
    return f"{figure}*" if line.lacks_cost else figure


def result_style(line: Line) -> str:
    return "loss" if earned(line) < 0 else "gain"


def waterfall(total: Line) -> Card:
    """Each bar starts where the one above it stopped. An amount of zero gets no row."""
    amounts = {name: amount for name in AMOUNTS if (amount := getattr(total, name)) != 0 or name == "sales"}
    levels = accumulate((amount or ZERO for amount in amounts.values()), initial=ZERO)
    *spans, result = place([*pairwise(levels), (ZERO, earned(total))])
    rows = [
        Row(
            label=_NAMES.get(name, name.replace("_", " ").capitalize()),
            note="some unknown" if name == "cost_of_goods" and amount and total.lacks_cost else "",
            figure=exact(amount, total.currency),
            span=span,
            style="blank" if not amount else "income" if amount > 0 else "outgoing",
            cells=(percent(total.share_of_sales(amount and abs(amount))),),
        )
        for (name, amount), span in zip(amounts.items(), spans, strict=True)
    ]
    last = Row(
        label=name_result(total),
        figure=mark(exact(earned(total), total.currency), total),
        span=result,
        style=f"result {result_style(total)}",
        cells=(percent(total.share_of_sales(earned(total))),),
    )
    return Card(
        title="From sales to profit",
        about="Where the money went, and each part's share of sales.",
        rows=(*rows, last),
        notes=(LACKS_COST,) if total.lacks_cost else (),
    )


def weekly(weeks: Sequence[Line], last_day: date, missing: Collection[date]) -> Card:
    """From the first week with Amazon's money to that of `last_day`. `missing` has the days that are not loaded."""
    lines = {
        date.fromisoformat(str(each.key)): each
        for each in dropwhile(lambda each: not has_amazon_money(each), weeks)
    }
    mondays = list(Window(min(lines, default=last_day + DAY), last_day))[::7]
    spans = place_from_zero([earned(lines[monday]) if monday in lines else ZERO for monday in mondays])
    rows = []
    for monday, span in zip(mondays, spans, strict=True):
        line = lines.get(monday)
        note = _week_note(Window(monday, min(monday + DAY * 6, last_day)), line, missing)
        rows.append(
            Row(
                label=short_date(monday),
                note=note,
                figure=mark(rounded(earned(line), line.currency), line) if line else "no data",
                span=span,
                style=f"{result_style(line)}{' partial' if note else ''}" if line else "blank",
                tag=mark(shortened(earned(line)), line) if line else "",
            )
        )
    notes = (
        ["A striped week is not over, lacks some data, or may still change."]
        if any(row.note for row in rows)
        else []
    )
    return Card(
        title="Profit by week",
        about=f"{counted(len(rows), 'week')}, each from Monday, in {weeks[0].currency}." if weeks else "",
        rows=tuple(rows),
        notes=(*notes, *([LACKS_COST] if any(each.lacks_cost for each in lines.values()) else [])),
    )


def _week_note(days: Window, line: Line | None, missing: Collection[date]) -> str:
    if any(day in missing for day in days):
        return "has gaps"
    if len(days) < 7:
        return f"{len(days)} of 7 days"
    return "not final" if line and not line.complete else ""

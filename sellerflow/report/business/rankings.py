"""The tables of SKUs and stores."""

from collections.abc import Sequence
from dataclasses import replace

from sellerflow.core.text import counted
from sellerflow.profit.statement import Line, Part
from sellerflow.profit.statement_notes import UncostedSku
from sellerflow.report.business.bars import ZERO, Card, Row, Span, place_from_zero
from sellerflow.report.business.charts import LACKS_COST, mark, result_style
from sellerflow.report.business.figures import percent, rounded, store_name
from sellerflow.report.business.headline import are_alike, difference, earned

_RANKED, _UNCOSTED = 5, 10


def best_and_worst(skus: Part) -> tuple[Card, ...]:
    """A SKU without a cost would look better than it is, so it is ranked only if it loses even so, or all lack one."""
    named = [line for line in skus.lines if line.key is not None]
    no_costs = skus.total.profit is None
    ranked = sorted(
        (each for each in named if no_costs or not each.lacks_cost or earned(each) < 0),
        key=earned,
        reverse=True,
    )
    losing = [each for each in ranked if earned(each) < 0]
    best = [each for each in ranked if earned(each) >= 0][:_RANKED]
    worst = ranked[len(best) :][::-1][:_RANKED]
    spans = place_from_zero([earned(each) for each in best + worst])
    notes = []
    if unranked := len(named) - len(ranked):
        notes.append(f"Not ranked: {counted(unranked, 'SKU')} without a cost.")
    notes += [
        f"Not in any SKU: {rounded(earned(each), each.currency)}, such as subscriptions and ads that name no product."
        for each in skus.lines
        if each.key is None
    ]
    losses = "These earned least." if skus.total.lacks_cost else "None lost money. These earned least."
    if losing:
        lost = rounded(-sum(map(earned, losing), ZERO), skus.currency)
        losses = f"{counted(len(losing), 'SKU')} lost money: {lost} in all."
    cards = (
        _sku_card(
            "Best SKUs", f"The most profitable of {counted(len(named), 'SKU')}.", best, spans[: len(best)]
        ),
        _sku_card("Worst SKUs", losses, worst, spans[len(best) :]),
    )
    shown = [card for card in cards if card.rows] or [
        Card(title="Best and worst SKUs", about="No SKU can be ranked.")
    ]
    shown[0] = replace(shown[0], notes=(*shown[0].notes, *notes))
    return tuple(shown)


def _sku_card(title: str, about: str, lines: Sequence[Line], spans: Sequence[Span]) -> Card:
    rows = (
        _row(
            str(line.key),
            line,
            span,
            (rounded(line.sales, line.currency), percent(line.margin), percent(line.tacos)),
        )
        for line, span in zip(lines, spans, strict=True)
    )
    return Card(
        title=title,
        about=about,
        columns=("SKU", "Profit", "Sales", "Margin", "TACoS"),
        rows=tuple(rows),
        notes=_footnote(lines),
    )


def stores(part: Part, compared: tuple[Part, Part] | None) -> Card:
    """`compared` has the stores in two equally long periods, the later one first."""
    lines = sorted(part.lines, key=lambda line: (line.key is None, -earned(line)))
    rows = []
    for line, span in zip(lines, place_from_zero([earned(each) for each in lines]), strict=True):
        cells = [rounded(line.sales, line.currency), percent(line.margin), percent(line.tacos)]
        if compared:
            now, before = (
                next((each for each in period.lines if each.key == line.key), None) for period in compared
            )
            cells.append(
                difference(earned(now) - earned(before), part.currency)
                if now and before and are_alike(now, before)
                else ""
            )
        rows.append(_row(store_name(line.key) if line.key else "No store", line, span, tuple(cells)))
    return Card(
        title="Stores side by side",
        about=f"In {part.currency}, the most profitable first.",
        columns=("Store", "Profit", "Sales", "Margin", "TACoS", *(["Profit change"] if compared else [])),
        rows=tuple(rows),
        notes=_footnote(lines),
    )


def uncosted(skus: Sequence[UncostedSku]) -> Card:
    rows = (
        Row(
            label=each.sku or "No SKU",
            note=f"Its cost in {each.cost_currency} has no exchange rate" if each.cost_currency else "",
            figure=rounded(each.sales, each.currency),
            cells=(f"{each.units:,}",),
        )
        for each in skus[:_UNCOSTED]
    )
    more = f"And {len(skus) - _UNCOSTED:,} more. " if skus[_UNCOSTED:] else ""
    return Card(
        title="Sold without a cost",
        about="Profit counts what these SKUs brought in, but not what they cost you. Largest sales first.",
        columns=("SKU", "Sales", "Units"),
        rows=tuple(rows),
        notes=(f"{more}Add their costs with `sellerflow costs import FILE`.",),
    )


def _row(label: str, line: Line, span: Span, cells: tuple[str, ...]) -> Row:
    figure = mark(rounded(earned(line), line.currency), line)
    return Row(label=label, figure=figure, span=span, style=result_style(line), cells=cells)


def _footnote(lines: Sequence[Line]) -> tuple[str, ...]:
    return (LACKS_COST,) if any(each.lacks_cost for each in lines) else ()

"""How long stock lasts, from the rows of `analytics.stock_cover`."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sellerflow.core.text import counted
from sellerflow.pictures.drawing import short_date
from sellerflow.report.business.bars import Card, Row, Span, place_from_zero
from sellerflow.report.business.figures import rounded
from sellerflow.settings import Settings

_SHOWN = 8
_SCALE_DAYS = Decimal(60)
"""Longer cover fills the bar, so that one slow seller does not shrink the urgent ones."""


def stock_card(rows: Sequence[Any], settings: Settings) -> Card:
    """`rows` are those that sell or are advertised, the shortest cover first."""
    without = [name for name, each in settings.accounts.items() if not each.pulls("fba_stock")]
    notes = [
        f'To see the FBA stock of {name}, add "fba_stock" to `accounts.{name}.pull`.' for name in without
    ]
    known = [row for row in rows if row.days_of_cover is not None]
    if not known:
        about = notes[0] if notes else "No stock of a SKU that sells is loaded yet. Run `sellerflow nightly`."
        return Card(title="Stock cover", about=about)
    limit, shown = settings.stock_cover.warn_days, known[:_SHOWN]
    empty = sum(row.stock <= 0 for row in known)
    low = sum(row.stock > 0 and row.days_of_cover <= limit for row in known)
    if more := len(known) - len(shown):
        notes.insert(0, f"The other {more:,} last at least as long.")
    if unknown := len(rows) - len(known):
        notes.append(f"Left out: {counted(unknown, 'SKU')} with unknown stock, or with no recent sale.")
    if len({row.sku for row in rows}) < len(rows):
        notes.append("A SKU counts once for each pool of stock, such as EU and GB.")
    *spans, _ = place_from_zero([*(min(row.days_of_cover, _SCALE_DAYS) for row in shown), _SCALE_DAYS])
    return Card(
        title="Stock cover",
        about=f"Of the SKUs with recent sales or ads, sold out: {empty:,}. "
        f"Running out within {counted(limit, 'day')}: {low:,}.",
        columns=("SKU", "Lasts", "In stock", "Inbound", "Sold a day", "Ads last week"),
        rows=tuple(_row(row, span, settings) for row, span in zip(shown, spans, strict=True)),
        notes=tuple(notes),
    )


def _row(row: Any, span: Span, settings: Settings) -> Row:
    place = [row.account] if len(settings.accounts) > 1 else []
    place.append("your own stock" if row.pool == "merchant" else f"{row.pool} stock")
    if row.old_since:
        place.append(f"last read {short_date(row.old_since)}")
    days = counted(int(row.days_of_cover), "day") if row.days_of_cover >= 1 else "Under a day"
    low = row.days_of_cover <= settings.stock_cover.warn_days
    return Row(
        label=row.sku,
        note=" · ".join(place),
        figure=days if row.stock > 0 else "Sold out",
        span=span,
        style="loss" if row.stock <= 0 else "low" if low else "income",
        cells=(
            f"{row.stock:,}",
            "" if row.fba_inbound is None else f"{row.fba_inbound:,}",
            "" if row.units_per_day is None else f"{row.units_per_day:,.1f}",
            _ad_cost(row),
        ),
    )


def _ad_cost(row: Any) -> str:
    if row.currency:
        return rounded(row.ad_cost, row.currency)
    # A blank would read as no spend.
    return f"in {len(row.ad_cost_by_currency)} currencies" if row.ad_cost_by_currency else ""

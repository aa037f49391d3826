"""Payouts, from the rows of `analytics.payouts`. Each keeps its own currency, and only totals are converted."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from sellerflow.core.days import Window
from sellerflow.core.text import counted
from sellerflow.pictures.drawing import short_date
from sellerflow.report.business.bars import Card, Row
from sellerflow.report.business.figures import exact, rounded, store_name
from sellerflow.settings import Settings

_SHOWN = 8
_CHECKS = {
    "ties": "✓ Matches its transactions",
    "waiting": "Waits for late transactions",
    "unchecked": "Its days are not loaded",
}


def payouts_card(rows: Sequence[Any], window: Window, settings: Settings) -> Card:
    """`rows` come newest first. One that needs attention is moved to the top."""
    without = [name for name, each in settings.accounts.items() if not each.pulls("payouts")]
    notes = [f'To see the payouts of {name}, add "payouts" to `accounts.{name}.pull`.' for name in without]
    if not rows:
        return Card(
            title="Payouts", about=notes[0] if notes else "None is loaded yet. Run `sellerflow nightly`."
        )
    closed = sorted((row for row in rows if row.state != "open"), key=lambda row: not _needs_attention(row))
    sent = [row for row in closed if row.date in window and row.amount > 0]
    paid = _totals(row for row in sent if not row.failed) or "nothing"
    if failed := _totals(row for row in sent if row.failed):
        paid += f", without {failed} whose transfer failed"
    if more := len(closed[_SHOWN:]):
        notes.insert(0, f"Not shown: {counted(more, 'more payout')}.")
    if balance := _totals(row for row in rows if row.state == "open"):
        notes.insert(0, f"Building up for the next payouts: {balance}.")
    if differing := sum(row.state == "differs" for row in closed):
        notes.insert(
            0, f"Compare {counted(differing, 'payout')} with Seller Central: the transactions do not add up."
        )
    return Card(
        title="Payouts",
        about=f"Paid out in these {len(window)} days: {paid}.",
        columns=("Closed", "Amount", "Check"),
        rows=tuple(map(_row, closed[:_SHOWN])),
        notes=tuple(notes),
    )


def _needs_attention(row: Any) -> bool:
    return bool(row.failed or row.state == "differs")


def _totals(rows: Iterable[Any]) -> str:
    totals: dict[str, Decimal] = defaultdict(Decimal)
    for row in rows:
        totals[row.reporting_currency if row.exchange_rate else row.currency] += row.amount * (
            row.exchange_rate or 1
        )
    return ", ".join(rounded(amount, currency) for currency, amount in sorted(totals.items()))


def _row(row: Any) -> Row:
    check = (
        _CHECKS.get(row.state)
        or f"✕ {exact(abs(row.difference), row.currency)} {'above' if row.difference > 0 else 'below'} its transactions"
    )
    return Row(
        label=f"{short_date(row.date)} · {store_name(row.marketplace) if row.marketplace else row.account}",
        note="The transfer failed" if row.failed else "Owed to Amazon" if row.amount < 0 else "",
        figure=exact(row.amount, row.currency),
        style="alarm" if _needs_attention(row) else "",
        cells=(check,),
    )

"""Warn of each closed payout that does not tie, and list the latest payouts on the page."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from sellerflow.core.days import DAY
from sellerflow.core.money import format_money
from sellerflow.core.summary import ErrorText, Grid, Summary
from sellerflow.core.text import quote
from sellerflow.health.verdict import State, Verdict
from sellerflow.pictures.drawing import Section
from sellerflow.runtime import Runtime
from sellerflow.warehouse.coverage import Coverage
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
# A notice must not come back once it has ended, or it would be sent again. So it ends by age alone.
_NOTICE_LASTS = DAY * 90
_ROWS_SHOWN = 12


async def judge_differences(runtime: Runtime, blank: Verdict, _: Coverage) -> list[Verdict]:
    since = runtime.clock.now() - _NOTICE_LASTS
    rows = await runtime.warehouse.fetch(_SQL["differing"], account=blank.account, since=since)
    return [
        replace(
            blank,
            subject="difference",
            state=State.NOTICE,
            reason=_describe(row),
            fix="Compare it with its statement on Seller Central's Payments page. Its transactions are the rows of "
            f"analytics.settlements_cash with the financial_event_group_id {quote(row.group_id)}.",
            dedup_key=row.group_id,
        )
        for row in rows
    ]


def _describe(row: Any) -> str:
    currency = quote(row.currency or "")
    amount, gap = (f"{format_money(each, currency)} {currency}" for each in (row.amount, abs(row.difference)))
    return (
        f"the payout of {amount} that closed on {row.date or 'an unknown day'} is {gap} "
        f"{'more' if row.difference > 0 else 'less'} than its opening balance and transactions"
    )


async def payout_sections(runtime: Runtime, _: datetime) -> list[Section]:
    accounts = [name for name, account in runtime.settings.accounts.items() if account.pulls("payouts")]
    if not accounts or not (
        rows := await runtime.warehouse.fetch(_SQL["latest"], accounts=accounts, limit=_ROWS_SHOWN)
    ):
        return []
    columns = ("Account", "Store", "Closed", "Payout", "Difference", "State")
    grid = Grid("The latest closed payouts", columns, tuple(map(_cells, rows)))
    about = (
        "A payout ties when it equals its opening balance plus its transactions. It is waiting while late "
        "transactions may explain a difference, and unchecked when the settlements of its period are not loaded."
    )
    return [
        Section(
            "payout-differences", "Payouts against their transactions", about, summary=Summary("", (grid,))
        )
    ]


def _cells(row: Any) -> tuple[str, ...]:
    currency = row.currency or ""
    return (
        row.account,
        row.marketplace or "-",
        str(row.date),
        f"{format_money(row.amount, currency)} {currency}",
        format_money(row.difference, currency),
        ErrorText(row.state) if row.state == "differs" else row.state,
    )

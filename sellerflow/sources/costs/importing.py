"""`costs import`: read a file, store it in one transaction, and say what that did."""

import asyncio
from collections.abc import Mapping
from datetime import date
from decimal import Decimal

from psycopg import Rollback

from sellerflow.core.summary import Grid, Summary
from sellerflow.runtime import Runtime
from sellerflow.sources.costs.load import ALL_THE_PAST, Stored, store_costs, stores_of
from sellerflow.sources.costs.reading import Input, read_costs

_HOW_TO_CORRECT = (
    "Earlier days keep the earlier cost. If that was a mistake, give the right cost the earlier one's date as "
    f"valid_from ({ALL_THE_PAST} for all the past)."
)


async def import_costs(
    runtime: Runtime,
    data: Input,
    account: str = "",
    *,
    marketplace: str | None = None,
    columns: Mapping[str, str] | None = None,
    dry_run: bool = False,
) -> Summary:
    """With no `account`, the costs hold for every account, those that are added later included."""
    codes = list(dict.fromkeys(code for _, code in stores_of(runtime, account)))
    costs = await asyncio.to_thread(read_costs, data, codes, marketplace=marketplace, columns=columns)
    async with runtime.warehouse.transaction() as session:
        stored = await store_costs(runtime, session, account, costs)
        if dry_run:
            raise Rollback
    headline = (
        f"Costs for {f'account {account}' if account else 'every account'}: {stored.added:,} added, "
        f"{stored.changed:,} changed, {stored.removed:,} removed, {stored.unchanged:,} left as they were"
    )
    notes = list(stored.notes)
    if any(row.outcome == "changed" and row.old_from < row.starts for row in stored.examples):
        notes.append(_HOW_TO_CORRECT)
    if dry_run:
        notes.append("This was a dry run, so nothing was stored.")
    return Summary(headline, (_changes_grid(stored),) if stored.examples else (), tuple(notes))


def _changes_grid(stored: Stored) -> Grid:
    rows = tuple(
        (
            row.sku,
            row.marketplace or "all",
            row.outcome,
            _describe(row.unit_cost, row.currency, row.starts),
            _describe(row.old_cost, row.old_currency, row.old_from),
        )
        for row in stored.examples
    )
    total = stored.added + stored.changed + stored.removed
    title = f"The first {len(rows)} of {total:,}" if total > len(rows) else ""
    return Grid(title, ("SKU", "Marketplace", "Outcome", "Cost", "Before"), rows)


def _describe(amount: Decimal | None, currency: str, start: date) -> str:
    if amount is None:
        return ""
    return f"{amount:f} {currency} " + ("for all the past" if start == ALL_THE_PAST else f"from {start}")

"""`feeds release`, `discard` and `forget`, which pass or drop changes that have not been sent."""

from collections.abc import Sequence

from sellerflow.core.summary import Summary
from sellerflow.core.text import counted
from sellerflow.errors import BadInput
from sellerflow.feeds.controls.proposal import MAX_ROWS_SHOWN, Proposal, changes_grid
from sellerflow.feeds.controls.selection import select, select_in_account
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.outcome import name_skus
from sellerflow.feeds.store import guards
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


async def release(
    runtime: Runtime,
    account: str | None = None,
    *,
    kind: Kind | None = None,
    marketplace: str | None = None,
    skus: Sequence[str] = (),
    rejected: bool = False,
) -> int:
    """Let the matching held, failed and restored changes go, and with `rejected` those too. Returns how many."""
    selections = await select(runtime, account, kind, marketplace, skus)
    if skus:
        matched = []
        for each in selections:
            async with account_transaction(runtime, each.account) as session:
                rows = await each.fetch(session, _SQL["releasable"], _SQL["skus"], rejected=rejected)
            matched += [row.sku for row in rows]
        selections[0].require_all(matched, "held or rejected" if rejected else "held")
    passed = 0
    for each in selections:
        async with account_transaction(runtime, each.account) as session:
            values = {"now": runtime.clock.now(), "rejected": rejected}
            (row,) = await each.fetch(session, _SQL["releasable"], _SQL["release"], **values)
            passed += row.changes
            if row.any_stock:
                await guards.accept_short_snapshot(session, each.account)
            await guards.cancel_deleted_prices(session, each.account)
    return passed


def summarise_release(passed: int) -> Summary:
    return Summary(f"Released {passed:,} for the next sender" if passed else "Nothing that matches is held")


async def discard(
    runtime: Runtime, kind: Kind, account: str, *, marketplace: str = "", skus: Sequence[str] = ()
) -> Proposal:
    """Propose to drop every matching unsent, held or rejected change, and want what was last sent instead."""
    selection = await select_in_account(runtime, account, kind, marketplace, skus)
    name, limit = selection.account, max(MAX_ROWS_SHOWN, 25 * len(skus))
    rows = await selection.fetch(runtime.warehouse, _SQL["unsent"], _SQL["show_unsent"], limit=limit)
    selection.require_all([row.sku for row in rows], "unsent")
    if not rows:
        return Proposal(Summary(f"{name} {kind}: nothing that matches is unsent"))
    notes = []
    if sellouts := rows[0].sellouts:
        notes.append(f"These include {counted(sellouts, 'sell-out')}, which Amazon will go on selling.")
    if runtime.settings.accounts[name].sources.of(kind):
        notes.append(f"The scheduled {kind} source brings them back for as long as it holds them.")

    async def apply() -> Summary:
        async with account_transaction(runtime, name) as session:
            await selection.require_unchanged(session, rows[0].last_load)
            (row,) = await selection.fetch(session, _SQL["unsent"], _SQL["discard"])
        return Summary(f"{name} {kind}: dropped {counted(row.changes, 'unsent change')}")

    headline = f"{name} {kind}: {counted(rows[0].total, 'unsent change')} would be dropped"
    return Proposal(
        Summary(headline, changes_grid("To be dropped", rows), tuple(notes)), apply, rows[0].last_load
    )


async def forget(runtime: Runtime, account: str, skus: Sequence[str]) -> Summary:
    """Drop all that is wanted for some SKUs. Their history stays, and Amazon keeps what it has."""
    if not skus:
        raise BadInput("name at least one SKU to forget")
    selection = await select_in_account(runtime, account, None, None, skus)
    async with account_transaction(runtime, name := selection.account) as session:
        rows = await selection.fetch(session, _SQL["forget"])
    notes = ["Nothing was changed on Amazon. A file or source that names a SKU again makes it managed again."]
    if sellouts := [row.sku for row in rows if row.sellout]:
        notes.append(f"The zero of {name_skus(sellouts)} had not gone, so Amazon will go on selling.")
    if in_flight := [row.sku for row in rows if row.in_flight]:
        notes.append(f"Amazon already has a message for {name_skus(in_flight)}, and may still apply it.")
    return Summary(f"{name}: no longer managing {name_skus(selection.skus or [])}", notes=tuple(notes))

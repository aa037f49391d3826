"""Pass or drop changes that have not gone, and stop managing a SKU."""

from collections.abc import Sequence

from psycopg.sql import SQL

from sellerflow.core.summary import Summary
from sellerflow.core.text import counted
from sellerflow.errors import BadInput
from sellerflow.feeds.controls.proposal import MAX_ROWS_SHOWN, Proposal, changes_grid, require_unchanged
from sellerflow.feeds.controls.selection import SELECTED, Selection
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.outcome import name_skus
from sellerflow.feeds.store import guards
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_RELEASABLE = SELECTED + _SQL["releasable"] + SQL("\n")
_UNSENT = SELECTED + _SQL["unsent"] + SQL("\n")


async def release(
    runtime: Runtime,
    account: str | None = None,
    *,
    kind: Kind | None = None,
    marketplace: str | None = None,
    skus: Sequence[str] = (),
    rejected: bool = False,
) -> int:
    """Pass the held, failed and restored changes that match, and with `rejected` what Amazon refused. Count them."""
    selection = await Selection.of(runtime, account, kind, marketplace, skus)
    if selection.skus:
        matched = []
        for name in selection.accounts:
            async with account_transaction(runtime, name) as session:
                rows = await session.fetch(
                    _RELEASABLE + _SQL["releasable_skus"], **selection.values(name), rejected=rejected
                )
            matched += [row.sku for row in rows]
        selection.require_all(matched, "held or rejected" if rejected else "held")
    passed = 0
    for name in selection.accounts:
        async with account_transaction(runtime, name) as session:
            values = selection.values(name) | {"now": runtime.clock.now(), "rejected": rejected}
            row = await session.fetch_one(_RELEASABLE + _SQL["release"], **values)
            passed += row.changes
            if row.any_stock:
                await guards.accept_short_snapshot(session, name)
            await guards.cancel_deleted_prices(session, name)
    return passed


def of_release(passed: int) -> Summary:
    return Summary(f"Released {passed:,} for the next sender" if passed else "Nothing that matches is held")


async def discard(
    runtime: Runtime, kind: Kind, account: str, *, marketplace: str = "", skus: Sequence[str] = ()
) -> Proposal:
    """Propose to want again what Amazon was last told, in place of every unsent, held or rejected change."""
    selection = await Selection.of_one_account(runtime, account, kind, marketplace, skus)
    (name,) = selection.accounts
    values = selection.values(name)
    rows = await runtime.warehouse.fetch(
        _UNSENT + _SQL["show_unsent"], **values, limit=max(MAX_ROWS_SHOWN, 25 * len(skus))
    )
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
            await require_unchanged(session, selection, rows[0].last_load)
            dropped = (await session.fetch_one(_UNSENT + _SQL["discard"], **values)).changes
        return Summary(f"{name} {kind}: dropped {counted(dropped, 'unsent change')}")

    headline = f"{name} {kind}: {counted(rows[0].total, 'unsent change')} would be dropped"
    return Proposal(
        Summary(headline, changes_grid("To be dropped", rows), tuple(notes)), apply, rows[0].last_load
    )


async def forget(runtime: Runtime, account: str, skus: Sequence[str]) -> Summary:
    """Drop all that is wanted for some SKUs. Their history stays, and Amazon keeps what it has."""
    if not skus:
        raise BadInput("name at least one SKU to forget")
    selection = await Selection.of_one_account(runtime, account, None, None, skus)
    (name,) = selection.accounts
    async with account_transaction(runtime, name) as session:
        rows = await session.fetch(SELECTED + SQL("\n") + _SQL["forget"], **selection.values(name))
    notes = ["Nothing was changed on Amazon. A file or source that names a SKU again makes it managed again."]
    if sellouts := [row.sku for row in rows if row.sellout]:
        notes.append(f"The zero of {name_skus(sellouts)} had not gone, so Amazon will go on selling.")
    if in_flight := [row.sku for row in rows if row.in_flight]:
        notes.append(f"Amazon already has a message for {name_skus(in_flight)}, and may still apply it.")
    return Summary(f"{name}: no longer managing {name_skus(selection.skus or [])}", notes=tuple(notes))

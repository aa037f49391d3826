"""`feeds undo`: make earlier prices the wanted ones again, or earlier stock where that is lower."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from sellerflow.core.summary import Summary
from sellerflow.core.text import counted
from sellerflow.errors import BadInput
from sellerflow.feeds.controls.proposal import MAX_ROWS_SHOWN, Proposal, changes_grid
from sellerflow.feeds.controls.selection import select_in_account
from sellerflow.feeds.model.change import LONG_AGO, Kind
from sellerflow.feeds.model.messages import Json, changed_fields
from sellerflow.feeds.model.outcome import name_skus
from sellerflow.feeds.status.summary import describe_change, local_time
from sellerflow.feeds.store.pause import is_paused
from sellerflow.feeds.store.submissions import HISTORY_RETENTION
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.files.dates import Calendar
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_WHY_IMPOSSIBLE = {
    "inventory": "Stock is never undone upward, since orders may have come",
    "price": "No earlier price is known",
}


async def undo(
    runtime: Runtime,
    kind: Kind,
    account: str,
    *,
    to: str = "",
    marketplace: str = "",
    skus: Sequence[str] = (),
) -> Proposal:
    """Propose the values that Amazon had at the time `to`, or else before the last snapshot that changed any."""
    if kind == "listing":
        raise BadInput(
            "listings cannot be undone, since Amazon's own earlier values are not known. Record them again"
        )
    selection = await select_in_account(runtime, account, kind, marketplace, skus)
    name, moment = selection.account, _parse_time(runtime, to) if to.strip() else None
    last = next(iter(await selection.fetch(runtime.warehouse, _SQL["last_snapshot"])), None)
    if last is None:
        selection.require_all([], "to be undone")
        return Proposal(Summary(f"{name} {kind}: no change is on record, so there is nothing to undo"))
    values = {"load_id": last.id, "to": moment, "limit": max(MAX_ROWS_SHOWN, 25 * len(skus))}
    found = await selection.fetch(runtime.warehouse, _SQL["targets"], _SQL["show"], **values)
    rows, impossible = [row for row in found if row.possible], [row for row in found if not row.possible]
    notes = []
    if impossible:
        left = name_skus([row.sku for row in impossible], impossible[0].total)
        notes.append(f"{_WHY_IMPOSSIBLE[kind]}. Left as it is: {left}.")
        if not rows:
            raise BadInput(f"nothing can be undone. {notes[0]}")
    if moment:
        when = f"at {local_time(moment, runtime.settings)}"
    else:
        when = f"before {last.origin or 'the snapshot'} of {local_time(last.loaded_at, runtime.settings)}"
    selection.require_all([row.sku for row in rows], f"different from what it was {when}")
    if not rows:
        headline = f"{name} {kind}: nothing to undo, since all is wanted as {when}. --to goes further back"
        return Proposal(Summary(headline))
    notes += _source_warnings(runtime, name, kind, last)

    async def apply() -> Summary:
        async with account_transaction(runtime, name) as session:
            await selection.require_unchanged(session, last.last_load)
            (row,) = await selection.fetch(
                session, _SQL["targets"], _SQL["undo"], **values, now=runtime.clock.now(), long_ago=LONG_AGO
            )
        paused = await is_paused(runtime, name)
        then = "once `sellerflow feeds resume` ends the pause" if paused else "with the next sender"
        undone = counted(row.changes, "value")
        return Summary(f"{name} {kind}: {undone} undone. What differs on Amazon goes {then}")

    headline = f"{name} {kind}: {counted(rows[0].total, 'value')} would be wanted as {when}"
    summary = Summary(headline, changes_grid("To be undone", rows, _describe_undo), tuple(notes))
    return Proposal(summary, apply, last.last_load)


def _describe_undo(after: Json, before: Json) -> str:
    changed = [describe_change(after, before)] if changed_fields(after, before) else []
    unsent = {name: value for name, value in before.items() if name not in after}
    return "; ".join(changed + ([f"{describe_change(unsent, {})} never sent, so dropped"] if unsent else []))


def _parse_time(runtime: Runtime, text: str) -> datetime:
    zone, now = runtime.settings.timezone, runtime.clock.now()
    try:
        moment = Calendar(ZoneInfo(zone)).instant(text.strip())
    except ValueError as error:
        raise BadInput(f"the time to go back to: {error}") from None
    if moment > now:
        raise BadInput(f"{text.strip()} is in the future. A time with no offset is read in {zone}")
    if moment < now - HISTORY_RETENTION:
        raise BadInput(f"{text.strip()} is too long ago. Values are kept for {HISTORY_RETENTION.days} days")
    return moment


def _source_warnings(runtime: Runtime, account: str, kind: Kind, last: Any) -> list[str]:
    if not (source := runtime.settings.accounts[account].sources.of(kind)):
        return []
    which = f"The scheduled {kind} source ({source.file or 'a query'})"
    when = "when it is next saved" if source.file else "at its next run"
    if last.from_source:
        return [
            f"{which} gave these values, and will bring them back {when}. Correct it first, or pause the feeds."
        ]
    return [f"{which} will replace these values with its own {when}."]

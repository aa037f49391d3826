"""`feeds explain`: what is wanted, accepted and live for a SKU, what blocks it, and what was sent."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from sellerflow.amazon.listings import Listing, read_listings
from sellerflow.amazon.sp_api import CALL_ERRORS
from sellerflow.core.summary import Summary
from sellerflow.errors import AuthRejected
from sellerflow.feeds.controls.selection import select
from sellerflow.feeds.model.accounts import require_feed_accounts
from sellerflow.feeds.model.messages import CORE_FIELD, Json
from sellerflow.feeds.model.reasons import REASONS
from sellerflow.feeds.readback.readings import live_values
from sellerflow.feeds.status.summary import describe_change, feed_name, grid_if_any, holds_grid, local_time
from sellerflow.feeds.store.queue import Queue
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_MAX_HISTORY_ROWS = 500
_HOLDS_PER_SUMMARY = 2000
_OUTCOMES = {"accepted": "accepted", "unknown": "may have been applied", None: "unanswered"}


async def explain(runtime: Runtime, sku: str, account: str = "") -> list[Summary]:
    selections = await select(runtime, account, skus=[sku])
    found = [await _explain(runtime, each.account, sku.strip()) for each in selections]
    return [summary for summary in found if summary] or [
        Summary(f"{sku.strip()} is recorded only for marketplaces that have left the settings")
    ]


async def list_holds(runtime: Runtime, account: str = "") -> list[Summary]:
    """Every held change, split into summaries that are small enough for a Prefect artifact."""
    summaries = []
    for name in require_feed_accounts(runtime.settings, account.strip()):
        held = await Queue(runtime, name).holds(2**31)
        for start in range(0, len(held), _HOLDS_PER_SUMMARY):
            part = held[start : start + _HOLDS_PER_SUMMARY]
            headline = f"{name}: holds {start + 1:,} to {start + len(part):,} of {len(held):,}"
            summaries.append(Summary(headline, holds_grid(part, len(part))))
    return summaries or [Summary("Nothing is held")]


async def _explain(runtime: Runtime, account: str, sku: str) -> Summary | None:
    if not (rows := await Queue(runtime, account).fetch(_SQL["rows"], sku=sku)):
        return None
    notes = []
    live: dict[str, Listing | None] = {}
    try:
        api = runtime.sp_api(account)
        for via in dict.fromkeys(row.via for row in rows):
            live[via] = (await read_listings(api, via, [sku])).get(sku)
    except (*CALL_ERRORS, AuthRejected) as error:
        notes.append(f"Amazon could not be read just now, so Live is the last reading: {error}")
    values = [
        (
            feed_name(row),
            _describe_values(row.wanted),
            _describe_values(row.accepted),
            _describe_live(runtime, row, live),
        )
        for row in rows
    ]
    notes += [f"{feed_name(row)}: {' '.join(_describe_row(runtime, row, live))}" for row in rows]
    sent = await runtime.warehouse.fetch(_SQL["history"], account=account, sku=sku, limit=_MAX_HISTORY_ROWS)
    history = [
        (
            local_time(row.sent_at, runtime.settings),
            feed_name(row),
            describe_change(row.sent, row.before),
            _describe_origin(runtime, row.origin, row.loaded_at)
            + (", passed by a person" if row.released else ""),
            _OUTCOMES[row.outcome],
        )
        for row in sent
    ]
    columns, total = ("Sent", "Feed", "Change", "From", "Answer"), sent[0].total if sent else 0
    return Summary(
        f"{sku} in {account}",
        grid_if_any("", ("Feed", "Wanted", "Accepted", "Live"), values)
        + grid_if_any("What was sent, newest first", columns, history, total, brief=20),
        tuple(notes),
    )


def _describe_row(runtime: Runtime, row: Any, live: dict[str, Listing | None]) -> Iterator[str]:
    origin = _describe_origin(runtime, row.wanted_from, row.wanted_at)
    if row.blocked_by or row.pending:
        reason = REASONS[row.blocked_by or "sender"]
        since = f" since {local_time(row.waiting_since, runtime.settings)}" if row.waiting_since else ""
        cause = f", because {row.held_because}" if row.held_because else ""
        yield f"The wanted values, from {origin}, are {reason.label}{since}{cause} ({reason.advice})."
    elif row.wanted:
        yield f"Amazon has accepted the wanted values, from {origin}."
    else:
        yield "Nothing is wanted."
    if row.feed_id:
        yield f"Feed {row.feed_id} holds {_describe_values(row.in_flight)}."
    if row.refused:
        yield f"Left out, because Amazon refused it: {_describe_values(row.refused)}."
    if row.amazon_says:
        yield f"Amazon says: {row.amazon_says}"
    if (listing := live.get(row.via)) and row.kind == "price" and listing.price is not None:
        sent = (row.accepted or {}, row.in_flight or {})
        ours = [Decimal(values["price"]) for values in sent if values.get("price")]
        if not ours:
            yield "The live price was not set by sellerflow."
        elif listing.price not in ours:
            yield "The live price is not the last that sellerflow sent."
            yield "Amazon has yet to apply that one, or something else has changed it since."


def _describe_live(runtime: Runtime, row: Any, live: dict[str, Listing | None]) -> str:
    if row.via not in live:
        read_at = local_time(row.live_at, runtime.settings)
        return f"{_describe_values(row.live)} ({read_at})" if row.live and read_at else "not read"
    if (listing := live[row.via]) is None:
        return f"not listed in {row.via}"
    if row.kind == "inventory" and listing.fba:
        return "fulfilled by Amazon"
    return _describe_values(live_values(listing, row.kind)) if row.kind in CORE_FIELD else "listed"


def _describe_origin(runtime: Runtime, origin: str | None, recorded_at: Any) -> str:
    when = f" of {local_time(recorded_at, runtime.settings)}" if recorded_at else ""
    return f"{origin or 'a snapshot'}{when}"


def _describe_values(values: Json | None) -> str:
    return describe_change(values, {}) if values else ""

"""Why Amazon shows what it does for a SKU, and why what is wanted has not gone."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from sellerflow.amazon.listings import Listing, read_listings
from sellerflow.core.summary import Summary
from sellerflow.errors import AnswerLost, AuthRejected, Refused, Throttled, Unreachable
from sellerflow.feeds.controls.selection import Selection
from sellerflow.feeds.model.messages import CORE_FIELD, Json
from sellerflow.feeds.model.reasons import REASONS
from sellerflow.feeds.readback.readings import shown
from sellerflow.feeds.status.overview import holds
from sellerflow.feeds.status.summary import change, feed_name, first, grid, local_time, of_holds
from sellerflow.feeds.store.queue import Queue
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_HISTORY = 500
_HOLDS_PER_SUMMARY = 2000
_OUTCOMES = {"accepted": "accepted", "unknown": "may have been applied", None: "unanswered"}


async def explain(runtime: Runtime, sku: str, account: str = "") -> list[Summary]:
    selection = await Selection.of(runtime, account, skus=[sku])
    found = [await _explain(runtime, name, sku.strip()) for name in selection.accounts]
    return [summary for summary in found if summary] or [
        Summary(f"{sku.strip()} is recorded only for marketplaces that have left the settings")
    ]


async def every_hold(runtime: Runtime, account: str = "") -> list[Summary]:
    """All that the guards hold, in parts that a page can show."""
    summaries = []
    for name in (await Selection.of(runtime, account)).accounts:
        held = await holds(Queue(runtime, name), 2**31)
        for start in range(0, len(held), _HOLDS_PER_SUMMARY):
            part = held[start : start + _HOLDS_PER_SUMMARY]
            headline = f"{name}: holds {start + 1:,} to {start + len(part):,} of {len(held):,}"
            summaries.append(Summary(headline, of_holds(part, len(part))))
    return summaries or [Summary("Nothing is held")]


async def _explain(runtime: Runtime, account: str, sku: str) -> Summary | None:
    if not (rows := await Queue(runtime, account).fetch(_SQL["rows"], sku=sku)):
        return None
    notes = []
    live: dict[str, Listing | None] = {}
    try:
        api = runtime.sp_api(account)
        for route in dict.fromkeys(row.route for row in rows):
            live[route] = (await read_listings(api, route, [sku])).get(sku)
    except (Throttled, Unreachable, AnswerLost, Refused, AuthRejected) as error:
        notes.append(f"Amazon could not be read just now, so Live is the last reading: {error}")
    values = [
        (
            feed_name(row.marketplace, row.kind),
            _spelled(row.wanted),
            _spelled(row.accepted),
            _live(runtime, row, live),
        )
        for row in rows
    ]
    notes += [
        f"{feed_name(row.marketplace, row.kind)}: {' '.join(_story(runtime, row, live))}" for row in rows
    ]
    sent = await runtime.warehouse.fetch(_SQL["history"], account=account, sku=sku, most=_HISTORY)
    history = [
        (
            local_time(row.sent_at, runtime.settings),
            feed_name(row.marketplace, row.kind),
            change(row.sent, row.before),
            _origin(runtime, row.origin, row.loaded_at) + (", passed by a person" if row.released else ""),
            _OUTCOMES[row.outcome],
        )
        for row in sent
    ]
    title = first("What was sent, newest first", len(sent), sent[0].total if sent else 0)
    return Summary(
        f"{sku} in {account}",
        grid("", ("Feed", "Wanted", "Accepted", "Live"), values)
        + grid(title, ("Sent", "Feed", "Change", "From", "Answer"), history, brief=20),
        tuple(notes),
    )


def _story(runtime: Runtime, row: Any, live: dict[str, Listing | None]) -> Iterator[str]:
    if row.kept_by or row.pending:
        reason = REASONS[row.kept_by or "sender"]
        since = f" since {local_time(row.waiting_since, runtime.settings)}" if row.waiting_since else ""
        cause = f", because {row.held_because}" if row.held_because else ""
        origin = _origin(runtime, row.wanted_from, row.wanted_at)
        yield f"The wanted values, from {origin}, are {reason.label}{since}{cause} ({reason.advice})."
    elif row.wanted:
        yield f"Amazon has accepted the wanted values, from {_origin(runtime, row.wanted_from, row.wanted_at)}."
    else:
        yield "Nothing is wanted."
    if row.feed_id:
        yield f"Feed {row.feed_id} holds {_spelled(row.in_flight)}."
    if row.refused:
        yield f"Left out, because Amazon refused it: {_spelled(row.refused)}."
    if row.amazon_says:
        yield f"Amazon says: {row.amazon_says}"
    if (listing := live.get(row.route)) and row.kind == "price" and listing.price is not None:
        ours = [
            Decimal(values["price"])
            for values in (row.accepted, row.in_flight)
            if values and values.get("price")
        ]
        if not ours:
            yield "The live price was not set by sellerflow."
        elif listing.price not in ours:
            yield "The live price is not the last that sellerflow sent."
            yield "Amazon has yet to apply that one, or something else has changed it since."


def _live(runtime: Runtime, row: Any, live: dict[str, Listing | None]) -> str:
    if row.route not in live:
        return (
            f"{_spelled(row.live)} ({local_time(row.live_at, runtime.settings)})"
            if row.live and row.live_at
            else "not read"
        )
    if (listing := live[row.route]) is None:
        return f"not listed in {row.route}"
    if row.kind == "inventory" and listing.fba:
        return "fulfilled by Amazon"
    return _spelled(shown(listing, row.kind)) if row.kind in CORE_FIELD else "listed"


def _origin(runtime: Runtime, origin: str | None, recorded_at: Any) -> str:
    when = f" of {local_time(recorded_at, runtime.settings)}" if recorded_at else ""
    return f"{origin or 'a snapshot'}{when}"


def _spelled(values: Json | None) -> str:
    return change(values, {}) if values else ""

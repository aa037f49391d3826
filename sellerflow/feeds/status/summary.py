"""The text and tables of the feed commands and runs, which a terminal or an artifact then lays out."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from sellerflow.core.durations import format_duration
from sellerflow.core.summary import ErrorText, Grid, Summary
from sellerflow.core.text import counted
from sellerflow.feeds.model.listings import BASE, PRODUCT_TYPE
from sellerflow.feeds.model.messages import Json, changed_fields
from sellerflow.feeds.model.outcome import Audit, Finding, Hold, Preview, Recorded, SendOutcome, name_skus
from sellerflow.feeds.model.reasons import REASONS
from sellerflow.feeds.status.overview import AccountStatus, MarketplaceStatus, SkuIssue
from sellerflow.settings import Settings

_MAX_EXAMPLE_LENGTH = 600
_TERMINAL_ROWS = 5
_ACCOUNT_WIDE = ("paused", "shadow", "off")
"""These apply to the whole account, so the headline gives them and the notes do not."""
_FINDINGS = {"unknown": "not listed", "fba": "fulfilled by Amazon", "drift": "drift"}


def summarise_recording(recorded: Recorded, *, dry_run: bool = False) -> Summary:
    rows = [
        (each.sku, each.marketplace or "all", describe_change(each.wanted, each.submitted), each.held)
        for each in recorded.examples
    ]
    title, total = (
        ("What would change", recorded.changed + recorded.resent) if dry_run else ("Held", recorded.held)
    )
    notes = [*recorded.notes, *(["This was a dry run: nothing was recorded."] if dry_run else [])]
    if recorded.held and not dry_run:
        notes.append(_describe_blocked("held", recorded.held))
    columns = ("SKU", "Marketplace", "Change", "Held because")
    grids = grid_if_any(title, columns, rows, total, brief=None if dry_run else _TERMINAL_ROWS)
    return Summary(str(recorded), grids, tuple(notes))


def summarise_sending(outcome: SendOutcome) -> Summary:
    sent = [
        (code, kind, t.changes, t.feeds, t.patches, t.accepted, t.rejected, ", ".join(t.deferred))
        for (code, kind), t in outcome.counts.items()
    ]
    built = [
        (
            feed_name(each),
            each.changes,
            counted(each.feeds, "feed") if each.feeds else "patches",
            f"{each.first_item.sku}: {describe_change(each.first_item.wanted, each.first_item.known)}",
        )
        for each in outcome.previews
    ]
    messages = {each.kind: (_truncate(each.example),) for each in reversed(outcome.previews)}
    notes = [
        _describe_blocked(reason, count, outcome.examples[reason])
        for reason, count in outcome.blocked_by.items()
        if reason not in ("pilot", "shadow")
    ]
    if outcome.holds:
        skus = [each.sku for each in outcome.holds]
        more = outcome.held > len(skus)
        advice = " The deployment feeds-explain, run with no SKU, lists them all." if more else ""
        notes.append(f"Held: {name_skus(skus, outcome.held if more else None)}.{advice}")
    if outcome.rejected:
        notes.append(
            f"Amazon rejected a message for {name_skus(outcome.rejected)}. `sellerflow feeds status` shows why."
        )
    issues = [(sku, feed_name(each), words) for each in outcome.previews for sku, words in each.issues]
    if checked := sum(each.checked for each in outcome.previews):
        notes.append(
            f"Amazon checked {counted(checked, 'message')}, stored none, and found {counted(len(issues), 'issue')}."
        )
    columns = ("Marketplace", "Kind", "Sent", "Feeds", "Patches", "Accepted", "Rejected", "Deferred by")
    return Summary(
        str(outcome),
        grid_if_any("", columns, sent)
        + grid_if_any("Would be sent", ("Feed", "Changes", "As", "Such as"), built)
        + grid_if_any("", ("The first message of each kind",), [*reversed(messages.values())])
        + grid_if_any("Amazon's issues with the sample", ("SKU", "Feed", "Message"), issues)
        + holds_grid(outcome.holds, outcome.held, brief=_TERMINAL_ROWS),
        (*outcome.warnings, *notes),
    )


def summarise_audit(audit: Audit) -> Summary:
    rows = [
        (
            each.sku,
            feed_name(each),
            "drift, unsent" if each.category == "drift" and each.unsent else _FINDINGS[each.category],
            each.wanted,
            each.live,
        )
        for each in audit.findings
    ]
    columns = ("SKU", "Feed", "Finding", "Wanted", "Live")
    return Summary(str(audit), grid_if_any("Findings", columns, rows, sum(audit.totals.values())))


def summarise_status(status: AccountStatus, settings: Settings) -> Summary:
    feeds, when = settings.feeds, partial(local_time, settings=settings)
    rows = [
        (
            feed_name(each),
            each.pending,
            each.in_flight,
            when(each.waiting_since),
            when(each.last_accepted),
            each.deferrals,
            each.rejected,
        )
        for each in status.marketplaces
    ]
    issues = []
    for each in status.issues:
        text = f"{each.severity} {each.code}".strip() + f": {each.message}"
        issues.append((each.sku, feed_name(each), ErrorText(text) if each.severity == "ERROR" else text))
    mode, notes = status.mode, []
    if status.paused_at:
        mode += f", PAUSED since {when(status.paused_at)}"
        notes.append(f"Nothing is sent until `sellerflow feeds resume --account {status.account}`.")
    notes += [note for each in status.marketplaces for note in _status_notes(each)]
    notes += [
        f"The {load.kind} source failed: {load.error}"
        for load in status.loads
        if load.configured and load.error
    ]
    notes += [f"The last run failed: {status.last_error}"] if status.last_error else []
    notes += [f"After a 429, no feed goes before {when(status.not_before)}."] if status.not_before else []
    quota = f"{status.quota_used} of {feeds.quota_limit}" if feeds.quota_limit else str(status.quota_used)
    superseded = sum(each.superseded for each in status.marketplaces)
    used = (
        f"{quota} feeds in the last {format_duration(feeds.quota_period)}. "
        f"In the last day: {counted(status.feeds_last_day, 'feed')}, {superseded:,} superseded"
    )
    columns = ("Pending", "In flight", "Waiting since", "Last accepted", "Deferrals", "Errors")
    held = sum(each.blocked_by.get("held", 0) for each in status.marketplaces)
    return Summary(
        f"{status.account} ({mode}): {used if rows else 'nothing has been recorded'}",
        grid_if_any("", ("Feed", *columns), rows)
        + holds_grid(status.holds, held)
        + grid_if_any("Amazon's latest issues", ("SKU", "Feed", "Message"), issues),
        tuple(notes),
    )


def holds_grid(holds: Sequence[Hold], total: int, *, brief: int | None = None) -> tuple[Grid, ...]:
    rows = [(each.sku, feed_name(each), each.reason) for each in holds]
    return grid_if_any("Held", ("SKU", "Feed", "Reason"), rows, total, brief=brief)


def _describe_blocked(reason: str, count: int, example: str = "") -> str:
    such_as = f", such as {example}" if example and reason != "held" else ""
    return f"{count:,} {REASONS[reason].label}{such_as} ({REASONS[reason].advice})"


def _status_notes(entry: MarketplaceStatus) -> list[str]:
    remarks = [
        _describe_blocked(reason, count, entry.examples[reason])
        for reason, count in entry.blocked_by.items()
        if reason not in _ACCOUNT_WIDE
    ]
    remarks += [f"Amazon has feed {', feed '.join(entry.feed_ids)}"] if entry.feed_ids else []
    remarks += [entry.last_error] if entry.last_error else []
    return [f"{feed_name(entry)}: {'; '.join(remarks)}"] if remarks else []


def grid_if_any(
    title: str, columns: tuple[str, ...], rows: Sequence[Any], total: int = 0, brief: int | None = None
) -> tuple[Grid, ...]:
    """A grid, or none if there are no rows. If they are only the first of `total`, the title says so."""
    if total > len(rows):
        title += f" (the first {len(rows)} of {total:,})"
    cells = tuple(tuple(map(_cell_text, row)) for row in rows)
    return (Grid(title, columns, cells, brief),) if rows else ()


def local_time(moment: datetime | None, settings: Settings) -> str:
    return f"{moment.astimezone(ZoneInfo(settings.timezone)):%b %d %H:%M}" if moment else ""


def feed_name(of: Finding | Hold | MarketplaceStatus | Preview | SkuIssue) -> str:
    return f"{of.marketplace} {of.kind}".strip()


def _cell_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def _truncate(text: str) -> str:
    return text if len(text) <= _MAX_EXAMPLE_LENGTH else text[:_MAX_EXAMPLE_LENGTH] + "..."


def describe_change(wanted: Json, before: Json) -> str:
    changed = changed_fields(wanted, before)
    if BASE in wanted:
        operation = wanted[BASE].split()[0] if BASE in changed else "PARTIAL"
        attributes = [name for name in changed if name not in (BASE, PRODUCT_TYPE)]
        return _truncate(" ".join([operation, *attributes]))
    parts = []
    for name in changed:
        old = "" if before.get(name) is None or before[name] is False else f"{before[name]} -> "
        parts.append(f"{name} {old}{'cleared' if wanted[name] is None else wanted[name]}")
    return ", ".join(parts) or "resent as it is"

"""What the feed commands and runs have to say, as plain text that a terminal or an artifact can lay out."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from sellerflow.core.durations import spell_duration
from sellerflow.core.summary import Grid, Summary
from sellerflow.core.text import counted
from sellerflow.feeds.model.listings import BASE, PRODUCT_TYPE
from sellerflow.feeds.model.messages import Json, differences
from sellerflow.feeds.model.outcome import Audit, Hold, SendOutcome, some
from sellerflow.feeds.model.reasons import REASONS
from sellerflow.feeds.record.snapshot import Recorded
from sellerflow.feeds.status.overview import AccountStatus, Standing
from sellerflow.settings import Settings

_LONGEST_EXAMPLE = 600
_BRIEF = 5
_ACCOUNT_WIDE = ("paused", "shadow", "off")
"""Reasons that the headline gives."""
_FINDINGS = {"unknown": "not listed", "fba": "fulfilled by Amazon", "drift": "drift"}


def of_recording(recorded: Recorded, *, dry_run: bool = False) -> Summary:
    rows = [
        (each.sku, _place(each.marketplace), change(each.wanted, each.submitted), each.held)
        for each in recorded.examples
    ]
    title, total = (
        ("What would change", recorded.changed + recorded.resent) if dry_run else ("Held", recorded.held)
    )
    notes = [*recorded.notes, *(["This was a dry run: nothing was recorded."] if dry_run else [])]
    if recorded.held and not dry_run:
        notes.append(_kept_by("held", recorded.held))
    return Summary(
        str(recorded),
        grid(
            first(title, len(rows), total),
            ("SKU", "Marketplace", "Change", "Held because"),
            rows,
            brief=None if dry_run else _BRIEF,
        ),
        tuple(notes),
    )


def of_sending(outcome: SendOutcome) -> Summary:
    sent = [
        (code, kind, t.changes, t.feeds, t.patches, t.accepted, t.rejected, ", ".join(t.deferred))
        for (code, kind), t in outcome.tallies.items()
    ]
    built = [
        (
            feed_name(each.marketplace, each.kind),
            each.changes,
            counted(each.feeds, "feed") if each.feeds else "patches",
            f"{each.first.sku}: {change(each.first.wanted, each.first.known)}",
        )
        for each in outcome.previews
    ]
    messages = {each.kind: (_cut(each.example),) for each in reversed(outcome.previews)}
    notes = [
        _kept_by(reason, count, outcome.examples[reason])
        for reason, count in outcome.kept_by.items()
        if reason not in ("pilot", "shadow")
    ]
    if outcome.holds:
        skus = [each.sku for each in outcome.holds]
        more = (
            " The deployment feeds-explain, run with no SKU, lists them all."
            if outcome.held > len(skus)
            else ""
        )
        notes.append(f"Held: {some(skus, outcome.held if more else None)}.{more}")
    if outcome.rejected:
        notes.append(
            f"Amazon rejected a message for {some(outcome.rejected)}. `sellerflow feeds status` shows why."
        )
    objections = [
        (sku, feed_name(each.marketplace, each.kind), words)
        for each in outcome.previews
        for sku, words in each.objections
    ]
    if checked := sum(each.checked for each in outcome.previews):
        notes.append(
            f"Amazon checked {counted(checked, 'message')}, stored none, and found {counted(len(objections), 'issue')}."
        )
    columns = ("Marketplace", "Kind", "Sent", "Feeds", "Patches", "Accepted", "Rejected", "Deferred by")
    return Summary(
        str(outcome),
        grid("", columns, sent)
        + grid("Would be sent", ("Feed", "Changes", "As", "Such as"), built)
        + grid("", ("The first message of each kind",), [*reversed(messages.values())])
        + grid("Amazon's issues with the sample", ("SKU", "Feed", "Message"), objections)
        + of_holds(outcome.holds, outcome.held, brief=_BRIEF),
        (*outcome.warnings, *notes),
    )


def of_audit(audit: Audit) -> Summary:
    rows = [
        (
            each.sku,
            feed_name(each.marketplace, each.kind),
            "drift, unsent" if each.what == "drift" and each.unsent else _FINDINGS[each.what],
            _text(each.wanted),
            _text(each.live),
        )
        for each in audit.findings
    ]
    title = first("Findings", len(rows), sum(audit.totals.values()))
    return Summary(str(audit), grid(title, ("SKU", "Feed", "Finding", "Wanted", "Live"), rows))


def of_status(status: AccountStatus, settings: Settings) -> Summary:
    feeds, when = settings.feeds, partial(local_time, settings=settings)

    standings = [
        (
            feed_name(each.marketplace, each.kind),
            each.pending,
            each.in_flight,
            when(each.waiting_since),
            when(each.last_accepted),
            each.deferrals,
            each.rejected,
        )
        for each in status.standings
    ]
    issues = [
        (
            each.sku,
            feed_name(each.marketplace, each.kind),
            f"{each.severity} {each.code}".strip() + f": {each.message}",
        )
        for each in status.issues
    ]
    mode, notes = status.mode, []
    if status.paused_at:
        mode += f", PAUSED since {when(status.paused_at)}"
        notes.append(f"Nothing is sent until `sellerflow feeds resume --account {status.account}`.")
    notes += [note for each in status.standings for note in _remarks(each)]
    notes += [
        f"The {load.kind} source failed: {load.error}"
        for load in status.loads
        if load.configured and load.error
    ]
    notes += [f"The last run failed: {status.last_error}"] if status.last_error else []
    notes += [f"After a 429, no feed goes before {when(status.not_before)}."] if status.not_before else []
    quota = f"{status.quota_used} of {feeds.quota_limit}" if feeds.quota_limit else str(status.quota_used)
    superseded = sum(each.superseded for each in status.standings)
    used = (
        f"{quota} feeds in the last {spell_duration(feeds.quota_period)}. "
        f"In the last day: {counted(status.feeds_last_day, 'feed')}, {superseded:,} superseded"
    )
    columns = ("Pending", "In flight", "Waiting since", "Last accepted", "Deferrals", "Errors")
    held = sum(each.kept_by.get("held", 0) for each in status.standings)
    return Summary(
        f"{status.account} ({mode}): {used if standings else 'nothing has been recorded'}",
        grid("", ("Feed", *columns), standings)
        + of_holds(status.holds, held)
        + grid("Amazon's latest issues", ("SKU", "Feed", "Message"), issues),
        tuple(notes),
    )


def of_holds(holds: Sequence[Hold], total: int, *, brief: int | None = None) -> tuple[Grid, ...]:
    rows = [(each.sku, feed_name(each.marketplace, each.kind), each.reason) for each in holds]
    return grid(first("Held", len(rows), total), ("SKU", "Feed", "Reason"), rows, brief=brief)


def _kept_by(reason: str, count: int, example: str = "") -> str:
    such_as = f", such as {example}" if example and reason != "held" else ""
    return f"{count:,} {REASONS[reason].label}{such_as} ({REASONS[reason].advice})"


def _remarks(standing: Standing) -> list[str]:
    remarks = [
        _kept_by(reason, count, standing.examples[reason])
        for reason, count in standing.kept_by.items()
        if reason not in _ACCOUNT_WIDE
    ]
    remarks += [f"Amazon has feed {', feed '.join(standing.feed_ids)}"] if standing.feed_ids else []
    remarks += [standing.last_error] if standing.last_error else []
    return [f"{standing.marketplace} {standing.kind}: {'; '.join(remarks)}".strip()] if remarks else []


def grid(
    title: str, columns: tuple[str, ...], rows: Sequence[Iterable[object]], *, brief: int | None = None
) -> tuple[Grid, ...]:
    """A grid, or none if there are no rows."""
    cells = tuple(
        tuple(f"{cell:,}" if isinstance(cell, int) else _text(cell) for cell in row) for row in rows
    )
    return (Grid(title, columns, cells, brief),) if rows else ()


def local_time(moment: datetime | None, settings: Settings) -> str:
    return f"{moment.astimezone(ZoneInfo(settings.timezone)):%b %d %H:%M}" if moment else ""


def first(title: str, shown: int, total: int) -> str:
    return f"{title} (the first {shown} of {total:,})" if total > shown else title


def feed_name(marketplace: str, kind: str) -> str:
    return f"{marketplace} {kind}".strip()


def _place(marketplace: str) -> str:
    return marketplace or "all"


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_EXAMPLE else text[:_LONGEST_EXAMPLE] + "..."


def change(wanted: Json, before: Json) -> str:
    changed = differences(wanted, before)
    if BASE in wanted:
        operation = wanted[BASE].split()[0] if BASE in changed else "PARTIAL"
        return _cut(" ".join([operation, *(name for name in changed if name not in (BASE, PRODUCT_TYPE))]))
    parts = []
    for name in changed:
        old = "" if before.get(name) is None or before[name] is False else f"{before[name]} -> "
        parts.append(f"{name} {old}{'cleared' if wanted[name] is None else wanted[name]}")
    return ", ".join(parts) or "resent as it is"

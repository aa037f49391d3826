"""What the feed commands and runs have to say, as plain text that a terminal or an artifact can lay out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from sellerflow.durations import spell_duration
from sellerflow.feeds.listings import BASE, PRODUCT_TYPE
from sellerflow.feeds.messages import Json, differences
from sellerflow.feeds.outcome import Audit, Outcome, counted
from sellerflow.feeds.record import Recorded
from sellerflow.feeds.status import AccountStatus, Standing
from sellerflow.settings import Settings

_LONGEST_EXAMPLE = 600
_KEPT_BY = {
    "held": "held",
    "failed": "out of attempts",
    "pilot": "outside the pilot",
    "old": "too old to send",
    "snapshot": "awaiting newer stock",
    "price": "awaiting their prices",
}
_WHAT_NEXT = {
    "held": "`sellerflow feeds status` says why, and `feeds release` passes them",
    "failed": "`sellerflow feeds release` tries them again",
    "old": "their as_of, or else the file's time, is older than feeds.max_stock_age",
    "snapshot": "orders may have come since their as_of, so record a fresh snapshot",
    "price": "a restock goes once Amazon has answered the SKU's prices",
}
_FINDINGS = {"unknown": "not listed", "fba": "fulfilled by Amazon", "drift": "drift"}


@dataclass(frozen=True)
class Grid:
    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Summary:
    headline: str
    grids: tuple[Grid, ...] = ()
    notes: tuple[str, ...] = ()


def of_recording(recorded: Recorded, *, dry_run: bool = False) -> Summary:
    rows = [
        (each.sku, _place(each.marketplace), _change(each.wanted, each.submitted), each.held)
        for each in recorded.examples
    ]
    title = _first("What would change", len(rows), recorded.changed + recorded.resent)
    notes = [*recorded.notes, *(["This was a dry run: nothing was recorded."] if dry_run else [])]
    if recorded.held and not dry_run:
        notes.append("`sellerflow feeds status` says why changes are held, and `feeds release` passes them.")
    return Summary(
        str(recorded), _grid(title, ("SKU", "Marketplace", "Change", "Held because"), rows), tuple(notes)
    )


def of_sending(outcome: Outcome) -> Summary:
    sent = [
        (code, kind, t.changes, t.feeds, t.patches, t.accepted, t.rejected, ", ".join(t.deferred))
        for (code, kind), t in outcome.tallies.items()
    ]
    built = [
        (
            _feed(each.marketplace, each.kind),
            each.changes,
            counted(each.feeds, "feed") if each.feeds else "patches",
            f"{each.first.sku}: {_change(each.first.wanted, each.first.known)}",
        )
        for each in outcome.previews
    ]
    messages = {each.kind: (_cut(each.example),) for each in reversed(outcome.previews)}
    notes = [
        f"{count:,} {_kept_by(reason)}" for reason, count in outcome.kept_by.items() if reason != "pilot"
    ]
    if outcome.total("rejected"):
        notes.append("`sellerflow feeds status` shows why Amazon rejected changes.")
    columns = ("Marketplace", "Kind", "Sent", "Feeds", "Patches", "Accepted", "Rejected", "Deferred by")
    return Summary(
        str(outcome),
        _grid("", columns, sent)
        + _grid("Would be sent", ("Feed", "Changes", "As", "Such as"), built)
        + _grid("", ("The first message of each kind",), [*reversed(messages.values())]),
        (*outcome.warnings, *notes),
    )


def of_release(passed: int) -> Summary:
    return Summary(f"Released {passed:,} for the next sender" if passed else "Nothing that matches is held")


def of_audit(audit: Audit) -> Summary:
    rows = [
        (
            each.sku,
            _feed(each.marketplace, each.kind),
            "drift, unsent" if each.what == "drift" and each.unsent else _FINDINGS[each.what],
            _text(each.wanted),
            _text(each.live),
        )
        for each in audit.findings
    ]
    title = _first("Findings", len(rows), sum(audit.totals.values()))
    return Summary(str(audit), _grid(title, ("SKU", "Feed", "Finding", "Wanted", "Live"), rows))


def of_status(status: AccountStatus, settings: Settings) -> Summary:
    zone, feeds = ZoneInfo(settings.timezone), settings.feeds

    def when(moment: datetime | None) -> str:
        return f"{moment.astimezone(zone):%b %d %H:%M}" if moment else ""

    standings = [
        (
            _feed(each.marketplace, each.kind),
            each.pending,
            each.in_flight,
            when(each.waiting_since),
            when(each.last_accepted),
            each.deferrals,
            each.rejected,
        )
        for each in status.standings
    ]
    holds = [(each.sku, _feed(each.marketplace, each.kind), each.reason) for each in status.holds]
    issues = [
        (each.sku, _feed(each.marketplace, each.kind), f"{each.severity} {each.code}: {each.message}")
        for each in status.issues
    ]
    notes = [note for each in status.standings for note in _remarks(each)]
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
        f"{status.account} ({status.mode}): {used if standings else 'nothing has been recorded'}",
        _grid("", ("Feed", *columns), standings)
        + _grid(_first("Held", len(holds), held), ("SKU", "Feed", "Reason"), holds)
        + _grid("Amazon's latest issues", ("SKU", "Feed", "Message"), issues),
        tuple(notes),
    )


def _kept_by(reason: str) -> str:
    return f"{_KEPT_BY[reason]} ({_WHAT_NEXT[reason]})"


def _remarks(standing: Standing) -> list[str]:
    remarks = [
        f"{count:,} {_KEPT_BY[reason] if reason in ('held', 'pilot') else _kept_by(reason)}"
        for reason, count in standing.kept_by.items()
    ]
    remarks += [standing.last_error] if standing.last_error else []
    return [f"{standing.marketplace} {standing.kind}: {'; '.join(remarks)}".strip()] if remarks else []


def _grid(title: str, columns: tuple[str, ...], rows: Sequence[Iterable[object]]) -> tuple[Grid, ...]:
    """A grid, or none if there are no rows."""
    cells = tuple(
        tuple(f"{cell:,}" if isinstance(cell, int) else _text(cell) for cell in row) for row in rows
    )
    return (Grid(title, columns, cells),) if rows else ()


def _first(title: str, shown: int, total: int) -> str:
    return f"{title} (the first {shown} of {total:,})" if total > shown else title


def _feed(marketplace: str, kind: str) -> str:
    return f"{marketplace} {kind}".strip()


def _place(marketplace: str) -> str:
    return marketplace or "all"


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_EXAMPLE else text[:_LONGEST_EXAMPLE] + "..."


def _change(wanted: Json, before: Json) -> str:
    changed = differences(wanted, before)
    if BASE in wanted:
        operation = wanted[BASE].split()[0] if BASE in changed else "PARTIAL"
        return _cut(" ".join([operation, *(name for name in changed if name not in (BASE, PRODUCT_TYPE))]))
    parts = []
    for name in changed:
        old = "" if before.get(name) is None or before[name] is False else f"{before[name]} -> "
        parts.append(f"{name} {old}{'cleared' if wanted[name] is None else wanted[name]}")
    return ", ".join(parts) or "resent as it is"

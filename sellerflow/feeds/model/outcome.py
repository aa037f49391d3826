"""What recording, sending and auditing return. `status/summary.py` lays these out for people."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from sellerflow.core.text import name_some
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.messages import Item, Json
from sellerflow.feeds.model.reasons import REASONS

log = logging.getLogger(__name__)

_MAX_NAMED_SKUS = 20


def name_skus(skus: Sequence[str], total: int | None = None) -> str:
    return name_some(list(dict.fromkeys(skus)), _MAX_NAMED_SKUS, total)


@dataclass(frozen=True)
class Difference:
    marketplace: str
    sku: str
    submitted: Json
    wanted: Json
    held: str | None


@dataclass(frozen=True, kw_only=True)
class Recorded:
    """What a snapshot did. Stock counts once a SKU, and the rest once a SKU and marketplace."""

    account: str
    kind: Kind
    changed: int
    superseded: int
    """The changes that replaced an earlier, unsent change. They are part of `changed`."""
    resent: int
    unchanged: int
    outdated: int
    """Older than what was already recorded, and so ignored."""
    held: int
    too_old: bool
    """Whether this is stock older than `max_stock_age`."""
    skipped: int = 0
    """Rows that were left out on purpose. `notes` says why."""
    notes: tuple[str, ...] = ()
    examples: tuple[Difference, ...] = ()
    """The first few held changes and, in a dry run, the first few that would be sent."""

    def __str__(self) -> str:
        counts = {
            "changed": self.changed,
            "superseding unsent work": self.superseded,
            "to be resent": self.resent,
            "unchanged": self.unchanged,
            "older than what is recorded": self.outdated,
            "held": self.held,
            "skipped": self.skipped,
        }
        shown = [f"{count:,} {label}" for label, count in counts.items() if count or label == "changed"]
        age = ". This stock is older than feeds.max_stock_age, so it raises no quantity"
        return f"{self.account} {self.kind}: {', '.join(shown)}{age if self.too_old else ''}"


@dataclass(frozen=True)
class Hold:
    kind: Kind
    marketplace: str
    sku: str
    reason: str
    since: datetime


@dataclass(frozen=True)
class StoredResult:
    accepted: int = 0
    rejected: Sequence[str] = ()
    out_of_attempts: Sequence[str] = ()


@dataclass
class SendCounts:
    """One marketplace and kind, in one run."""

    feeds: int = 0
    patches: int = 0
    changes: int = 0
    accepted: int = 0
    rejected: int = 0
    deferred: list[str] = field(default_factory=list)
    """Why sending had to wait: `quota`, `in flight`, `ceiling` or `throttled`."""


@dataclass(frozen=True)
class Preview:
    """What shadow mode would have sent for one marketplace and kind."""

    kind: Kind
    marketplace: str
    changes: int
    feeds: int
    """0 if the changes would go as patches."""
    first_item: Item
    example: str
    """The first message, as JSON."""
    checked: int = 0
    """How many of the messages Amazon was asked to check."""
    issues: tuple[tuple[str, str], ...] = ()
    """The SKU and Amazon's text, for each issue that it found in those."""


@dataclass
class SendOutcome:
    account: str
    mode: str
    busy: bool = False
    """Another sender holds the account's sender lock, so this one did nothing."""
    counts: dict[tuple[str, Kind], SendCounts] = field(default_factory=dict)
    previews: list[Preview] = field(default_factory=list)
    pending: int = 0
    """Changes left for a later run."""
    held: int = 0
    holds: Sequence[Hold] = ()
    """The first few of the held changes."""
    paused: bool = False
    rejected: list[str] = field(default_factory=list)
    fba: list[str] = field(default_factory=list)
    """The SKUs that a first reading showed to be fulfilled by Amazon alone."""
    blocked_by: Counter[str] = field(default_factory=Counter)
    """How many changes cannot be sent yet, by their code in `REASONS`."""
    examples: dict[str, str] = field(default_factory=dict)
    """A SKU for each of those reasons."""
    in_flight: int = 0
    """Submissions whose result a later run will collect."""
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def counts_for(self, marketplace: str, kind: Kind) -> SendCounts:
        return self.counts.setdefault((marketplace, kind), SendCounts())

    def add_result(self, marketplace: str, kind: Kind, stored: StoredResult, detail: str = "") -> None:
        counts = self.counts_for(marketplace, kind)
        counts.accepted += stored.accepted
        counts.rejected += len(stored.rejected)
        self.rejected += stored.rejected
        if skus := stored.out_of_attempts:
            self.failures.append(
                f"{marketplace} {kind}: {len(skus):,} changes are out of attempts ({detail}) "
                f"[{name_skus(skus)}]. `sellerflow feeds release` tries them again"
            )

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
            log.warning("%s: %s", self.account, warning)

    def total(self, name: str) -> int:
        return sum(getattr(counts, name) for counts in self.counts.values())

    def __str__(self) -> str:
        if self.busy:
            return f"{self.account}: another sender is at work, and takes up what was recorded"
        if self.mode == "off":
            return f"{self.account}: feed_mode is off, so nothing was sent"
        counts = {
            "sent": self.total("changes"),
            "accepted": self.total("accepted"),
            "rejected": self.total("rejected"),
            "built in shadow and not sent": sum(preview.changes for preview in self.previews),
            "still waiting": self.pending,
            "held": self.held,
            **{REASONS[reason].label: self.blocked_by[reason] for reason in ("unlisted", "restored")},
        }
        parts = [f"{count:,} {label}" for label, count in counts.items() if count]
        if self.in_flight:
            parts.append(f"{self.in_flight} unfinished at Amazon")
        return f"{self.account}{' is paused' if self.paused else ''}: {', '.join(parts) or 'nothing to send'}"


@dataclass(frozen=True)
class Finding:
    category: str
    """`unknown`, `fba` or `drift`."""
    kind: Kind
    marketplace: str
    sku: str
    wanted: Decimal | None
    live: Decimal | None
    unsent: bool


@dataclass(frozen=True)
class Audit:
    account: str
    read: int
    """Listings asked for, counting a SKU once in each marketplace."""
    totals: Mapping[str, int]
    findings: tuple[Finding, ...]
    """The first hundred of each category."""
    failures: tuple[str, ...]

    def __str__(self) -> str:
        labels = {"unknown": "unknown to Amazon", "fba": "fulfilled by Amazon", "drift": "drifted"}
        found = ", ".join(f"{self.totals.get(key, 0):,} {label}" for key, label in labels.items())
        return f"{self.account}: {self.read:,} listings read, {found}"

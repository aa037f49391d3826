"""What a sender did for one account, and what an audit found."""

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
    """The first few SKUs by name, and how many more there are."""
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
    """Those of the changes that replaced work not yet sent."""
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
    """The first of what is held and, in a dry run, of what would be sent."""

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
        age = (
            ". This stock is older than feeds.max_stock_age, so it raises no quantity" if self.too_old else ""
        )
        return f"{self.account} {self.kind}: {', '.join(shown)}{age}"


@dataclass(frozen=True)
class Hold:
    kind: Kind
    marketplace: str
    sku: str
    reason: str
    since: datetime


@dataclass
class SendCounts:
    """One marketplace and kind, in one run."""

    feeds: int = 0
    patches: int = 0
    changes: int = 0

    accepted: int = 0
    rejected: int = 0
    deferred: list[str] = field(default_factory=list)
    """The causes for which it had to wait."""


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
    """The SKU and Amazon's words, for each issue that it found in them."""


@dataclass
class SendOutcome:
    account: str
    mode: str
    busy: bool = False
    """Another sender has the account."""
    counts: dict[tuple[str, Kind], SendCounts] = field(default_factory=dict)
    previews: list[Preview] = field(default_factory=list)
    pending: int = 0
    """Changes left for a later run."""
    held: int = 0
    holds: Sequence[Hold] = ()
    """The first of those."""
    paused: bool = False
    rejected: list[str] = field(default_factory=list)
    fba: list[str] = field(default_factory=list)
    """The SKUs that a first reading showed to be fulfilled by Amazon alone."""
    kept_by: Counter[str] = field(default_factory=Counter)
    """The changes that cannot go yet, by reason."""
    examples: dict[str, str] = field(default_factory=dict)
    """A SKU for each of those reasons."""
    in_flight: int = 0
    """Submissions whose result a later run will collect."""
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def counts_for(self, marketplace: str, kind: Kind) -> SendCounts:
        return self.counts.setdefault((marketplace, kind), SendCounts())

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
            **{REASONS[reason].label: self.kept_by[reason] for reason in ("unlisted", "restored")},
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
    """Whether the wanted value has yet to go."""


@dataclass(frozen=True)
class Audit:
    account: str
    read: int
    """Listings asked for, counting a SKU once in each marketplace."""
    totals: Mapping[str, int]
    findings: tuple[Finding, ...]
    """The first hundred of each sort."""
    failures: tuple[str, ...]

    def __str__(self) -> str:
        labels = {"unknown": "unknown to Amazon", "fba": "fulfilled by Amazon", "drift": "drifted"}
        found = ", ".join(f"{self.totals.get(category, 0):,} {label}" for category, label in labels.items())
        return f"{self.account}: {self.read:,} listings read, {found}"

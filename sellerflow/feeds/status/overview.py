"""The data of `feeds status`. Its `--json` encodes these classes, so each field's encoded name is public."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import product
from typing import Any, get_args

from msgspec import Struct, field

from sellerflow.feeds.model.accounts import feed_accounts
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.outcome import Hold
from sellerflow.feeds.model.reasons import counts_as_pending
from sellerflow.feeds.store.queue import Queue
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_RECENT = timedelta(days=1)


class MarketplaceStatus(Struct):
    """One kind of change in one marketplace. Stock has no marketplace."""

    kind: Kind
    marketplace: str
    pending: int = 0
    """Unsent changes that are expected to go soon. That leaves out those that are held or not listed, among others."""
    blocked_by: dict[str, int] = field(default_factory=dict, name="kept_by")
    """Unsent changes that cannot go yet, by their code in `REASONS`."""
    examples: dict[str, str] = field(default_factory=dict)
    """A SKU for each of those reasons."""
    sellouts: int = 0
    """The zeros among the unsent changes, apart from those of SKUs that are not listed."""
    in_flight: int = 0
    """Messages that Amazon has not answered."""
    feed_ids: Sequence[str] = ()
    """Amazon's ids of the feeds that hold them, the oldest first."""
    waiting_since: datetime | None = None
    """When the oldest change that is pending or in flight began to wait."""
    held_since: datetime | None = None
    held_example: str = ""
    last_accepted: datetime | None = None
    rejected: int = 0
    rejected_sellouts: int = 0
    """Rejected zeros of SKUs that Amazon may still be selling."""
    rejected_at: datetime | None = None
    """The time of the latest new rejection. For a SKU that is rejected every day, it moves once a week."""
    rejected_example: str = ""
    refused: int = 0
    """Rows with a field that Amazon refused, and that is left out."""
    refused_at: datetime | None = None
    refused_example: str = ""
    deferrals: int = 0
    """This and `superseded` count the last day."""
    last_deferral: str = ""
    superseded: int = 0
    last_error: str = ""
    """What went wrong with the latest finished submission as a whole."""


class SkuIssue(Struct, frozen=True):
    kind: Kind
    marketplace: str
    sku: str
    severity: str
    code: str
    message: str
    seen_at: datetime


class LastLoad(Struct, frozen=True):
    kind: Kind
    configured: bool
    watched_since: datetime | None
    error: str
    loaded_at: datetime | None
    newest_as_of: datetime | None
    future_time: datetime | None
    """The file's modification time, if that lay in the future."""


class AccountStatus(Struct, frozen=True):
    account: str
    mode: str
    quota_used: int
    """Feeds in the last `feeds.quota_period`."""
    feeds_last_day: int
    not_before: datetime | None
    """The end of the backoff after a 429."""
    last_error: str
    paused_at: datetime | None
    restored_at: datetime | None
    """When a restore of the database was last noticed."""
    dropped: str
    """The unsent changes that were dropped in the last day because their marketplace had left the settings."""
    marketplaces: tuple[MarketplaceStatus, ...] = field(name="standings")
    holds: tuple[Hold, ...]
    issues: tuple[SkuIssue, ...]
    loads: tuple[LastLoad, ...]


async def feed_status(
    runtime: Runtime, account: str | None = None, *, limit: int = 50
) -> list[AccountStatus]:
    """Each account's status, with only the first few of its holds and issues."""
    return [await _status(runtime, name, limit) for name in feed_accounts(runtime.settings, account)]


async def _status(runtime: Runtime, account: str, limit: int) -> AccountStatus:
    settings, now = runtime.settings.accounts[account], runtime.clock.now()
    values = {
        "account": account,
        "now": now,
        "since": now - _RECENT,
        "window_start": now - runtime.settings.feeds.quota_period,
        "sources": settings.sources.feed_kinds,
        "marketplaces": settings.marketplaces,
        "limit": limit,
    }
    queue = Queue(runtime, account)
    rows = {name: await runtime.warehouse.fetch(_SQL[name], **values) for name in _SQL}
    found: defaultdict[tuple[Kind, str], dict[str, Any]] = defaultdict(dict)
    # These statements name their columns after the fields of MarketplaceStatus.
    for name in ("submissions", "rejected", "refused", "deferrals", "superseded"):
        for row in rows[name]:
            found[row.kind, row.marketplace] |= row._asdict()
    entries = {key: MarketplaceStatus(**fields) for key, fields in found.items()}
    for row in await queue.pending_counts():
        key = row.kind, row.marketplace
        _add_pending(entries.setdefault(key, MarketplaceStatus(*key)), row)
    order = product(get_args(Kind), ["", *sorted(settings.marketplaces)])
    return AccountStatus(
        account,
        settings.feed_mode,
        **rows["quota"][0]._asdict(),
        marketplaces=tuple(entries[key] for key in order if key in entries),
        holds=await queue.holds(limit),
        issues=tuple(SkuIssue(*row) for row in rows["issues"]),
        loads=tuple(LastLoad(*row) for row in rows["loads"]),
    )


def _add_pending(entry: MarketplaceStatus, row: Any) -> None:
    if row.blocked_by:
        entry.blocked_by[row.blocked_by], entry.examples[row.blocked_by] = row.changes, row.example
    if row.blocked_by != "unlisted":
        entry.sellouts += row.sellouts
    if row.blocked_by == "held":
        entry.held_since, entry.held_example = row.held_at, row.example
    elif counts_as_pending(row.blocked_by):
        entry.pending += row.changes
        entry.waiting_since = min(entry.waiting_since or row.since, row.since)

"""Where each account's feeds stand. This only reads the warehouse."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, get_args

from sellerflow.feeds.model.accounts import feed_accounts
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.outcome import Hold
from sellerflow.feeds.model.reasons import REASONS
from sellerflow.feeds.store.queue import Queue
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_RECENT = timedelta(days=1)


@dataclass
class MarketplaceStatus:
    """One kind of change in one marketplace. Stock has no marketplace."""

    kind: Kind
    marketplace: str
    pending: int = 0
    """Unsent changes that should go before long. Those that are held or not listed, for one, should not."""
    kept_by: dict[str, int] = field(default_factory=dict)
    """Unsent changes that cannot go yet, by their code in `REASONS`."""
    examples: dict[str, str] = field(default_factory=dict)
    """A SKU for each of those reasons."""
    sellouts: int = 0
    """The zeros among the unsent changes, apart from those of SKUs that are not listed."""
    in_flight: int = 0
    """Messages that Amazon has not answered."""
    feed_ids: tuple[str, ...] = ()
    """Amazon's ids of the feeds that hold them, the oldest first."""
    waiting_since: datetime | None = None
    """Of the oldest change that is pending or in flight."""
    held_since: datetime | None = None
    held_example: str = ""
    last_accepted: datetime | None = None
    rejected: int = 0
    rejected_sellouts: int = 0
    """Rejected zeros of SKUs that Amazon may still be selling."""
    rejected_at: datetime | None = None
    """When the latest rejection that was news came. A SKU that is rejected every day is news once a week."""
    rejected_example: str = ""
    refused: int = 0
    """Rows with a field that Amazon refused, and that is left out."""
    refused_at: datetime | None = None
    refused_example: str = ""
    deferrals: int = 0
    """In the last day, as `superseded` is."""
    last_deferral: str = ""
    superseded: int = 0
    last_error: str = ""
    """What went wrong with the latest finished submission as a whole."""


@dataclass(frozen=True)
class SkuIssue:
    kind: Kind
    marketplace: str
    sku: str
    severity: str
    code: str
    message: str
    seen_at: datetime


@dataclass(frozen=True)
class LastLoad:
    kind: Kind
    configured: bool
    watched_since: datetime | None
    error: str
    loaded_at: datetime | None
    newest_as_of: datetime | None
    future_time: datetime | None
    """The file's modification time, if that lay in the future."""


@dataclass(frozen=True)
class AccountStatus:
    account: str
    mode: str
    quota_used: int
    """Feeds in the last `feeds.quota_period`."""
    feeds_last_day: int
    not_before: datetime | None
    """The end of the pause after a 429."""
    last_error: str
    paused_at: datetime | None
    restored_at: datetime | None
    """When a restore of the database was last noticed."""
    dropped: str
    """The unsent changes that were dropped in the last day because their marketplace had left the settings."""
    standings: tuple[MarketplaceStatus, ...]
    holds: tuple[Hold, ...]
    issues: tuple[SkuIssue, ...]
    loads: tuple[LastLoad, ...]


async def feed_status(runtime: Runtime, account: str | None = None, *, most: int = 50) -> list[AccountStatus]:
    """The data of `feeds status`, with up to `most` holds and as many issues for each account."""
    return [await _status(runtime, name, most) for name in feed_accounts(runtime.settings, account)]


async def _status(runtime: Runtime, account: str, most: int) -> AccountStatus:
    settings, now = runtime.settings.accounts[account], runtime.clock.now()
    values = {
        "account": account,
        "now": now,
        "since": now - _RECENT,
        "window_start": now - runtime.settings.feeds.quota_period,
        "sources": [kind for kind, source in settings.sources if source],
        "marketplaces": settings.marketplaces,
        "limit": most,
    }
    queue = Queue(runtime, account)
    rows = {name: await runtime.warehouse.fetch(_SQL[name], **values) for name in _SQL}
    found = _fields_by_marketplace(rows, await queue.pending_counts())
    places: list[tuple[Kind, str]] = [
        (kind, code) for kind in get_args(Kind) for code in ["", *sorted(settings.marketplaces)]
    ]
    return AccountStatus(
        account,
        settings.feed_mode,
        **rows["quota"][0]._asdict(),
        standings=tuple(MarketplaceStatus(*place, **found[place]) for place in places if place in found),
        holds=await queue.holds(most),
        issues=tuple(SkuIssue(*row) for row in rows["issues"]),
        loads=tuple(LastLoad(*row) for row in rows["loads"]),
    )


def _fields_by_marketplace(
    rows: dict[str, list[Any]], waiting: list[Any]
) -> dict[tuple[str, str], dict[str, Any]]:
    found: defaultdict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for row in rows["submissions"]:
        found[row.kind, row.marketplace].update(
            in_flight=row.in_flight,
            feed_ids=tuple(row.feed_ids or ()),
            waiting_since=row.since,
            last_accepted=row.last_accepted,
            last_error=row.last_error or "",
        )
    for row in rows["rejected"]:
        found[row.kind, row.marketplace].update(
            rejected=row.changes,
            rejected_sellouts=row.sellouts,
            rejected_at=row.rejected_at,
            rejected_example=row.example,
        )
    for row in rows["refused"]:
        found[row.kind, row.marketplace].update(
            refused=row.changes, refused_at=row.refused_at, refused_example=row.example
        )
    for row in rows["deferrals"]:
        found[row.kind, row.marketplace].update(deferrals=row.times, last_deferral=row.cause)
    for row in rows["superseded"]:
        found[row.kind, row.marketplace].update(superseded=row.changes)
    for row in waiting:
        entry = found[row.kind, row.marketplace]
        if row.blocked_by:
            entry.setdefault("kept_by", {})[row.blocked_by] = row.changes
            entry.setdefault("examples", {})[row.blocked_by] = row.example
        if row.blocked_by != "unlisted":
            entry["sellouts"] = entry.get("sellouts", 0) + row.sellouts
        if row.blocked_by == "held":
            entry.update(held_since=row.held_at, held_example=row.example)
        elif REASONS[row.blocked_by or "sender"].counts_as_pending:
            entry["pending"] = entry.get("pending", 0) + row.changes
            entry["waiting_since"] = min(entry.get("waiting_since") or row.since, row.since)
    return found

"""Where each account's feeds stand. This only reads the warehouse."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, get_args

from sellerflow.feeds.accounts import feed_accounts
from sellerflow.feeds.change import Kind
from sellerflow.feeds.queue import Queue
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_RECENT = timedelta(days=1)


@dataclass
class Standing:
    """One kind of change in one marketplace. Stock has no marketplace."""

    kind: Kind
    marketplace: str
    pending: int = 0
    """Unsent changes, apart from the held ones and those outside the pilot."""
    kept_by: dict[str, int] = field(default_factory=dict)
    """Unsent changes that cannot go yet, by reason: `held`, `failed`, `pilot`, `old`, `snapshot` or `price`."""
    in_flight: int = 0
    """Messages that Amazon has not answered."""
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
    deferrals: int = 0
    """In the last day, as `superseded` is."""
    last_deferral: str = ""
    superseded: int = 0
    last_error: str = ""
    """What went wrong with the latest finished submission as a whole."""


@dataclass(frozen=True)
class Hold:
    kind: Kind
    marketplace: str
    sku: str
    reason: str
    since: datetime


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
    standings: tuple[Standing, ...]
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
        "most": most,
    }
    rows = {name: await runtime.warehouse.fetch(statement, **values) for name, statement in _SQL.items()}
    found = _standings(rows, await Queue(runtime, account).waiting())
    places: list[tuple[Kind, str]] = [
        (kind, code) for kind in get_args(Kind) for code in ["", *sorted(settings.marketplaces)]
    ]
    return AccountStatus(
        account,
        settings.feed_mode,
        **rows["quota"][0]._asdict(),
        standings=tuple(Standing(*place, **found[place]) for place in places if place in found),
        holds=tuple(Hold(*row) for row in rows["holds"]),
        issues=tuple(SkuIssue(*row) for row in rows["issues"]),
        loads=tuple(LastLoad(*row) for row in rows["loads"]),
    )


def _standings(rows: dict[str, list[Any]], waiting: list[Any]) -> dict[tuple[str, str], dict[str, Any]]:
    found: defaultdict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for row in rows["submissions"]:
        found[row.kind, row.marketplace].update(
            in_flight=row.in_flight,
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
    for row in rows["deferrals"]:
        found[row.kind, row.marketplace].update(deferrals=row.times, last_deferral=row.cause)
    for row in rows["superseded"]:
        found[row.kind, row.marketplace].update(superseded=row.changes)
    for row in waiting:
        standing = found[row.kind, row.marketplace]
        if row.kept_by:
            standing.setdefault("kept_by", {})[row.kept_by] = row.changes
        if row.kept_by == "held":
            standing.update(held_since=row.held_at, held_example=row.example)
        elif row.kept_by != "pilot":
            standing["pending"] = standing.get("pending", 0) + row.changes
            standing["waiting_since"] = min(standing.get("waiting_since") or row.since, row.since)
    return found

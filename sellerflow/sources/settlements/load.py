"""Replace a stored day with a reading: in one transaction with its coverage, and never with an older one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

from psycopg.sql import SQL, Identifier

from sellerflow.core.days import Window
from sellerflow.runtime import Runtime
from sellerflow.sources.settlements.lag import record_lags
from sellerflow.sources.settlements.pairing import pair_releases
from sellerflow.sources.settlements.reader import Reading
from sellerflow.sources.settlements.records import Event, ItemRow, Line, Record
from sellerflow.sources.settlements.sources import SettlementsSource
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.coverage import claim_days, lock_source
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


@dataclass(frozen=True)
class Loaded:
    rows: int = 0
    changed: int = 0
    """Transactions that were added, rewritten or removed."""
    doubt: Literal["contradicts", "follows"] | None = None
    """Why an empty reading was not believed: it contradicts stored rows, or follows one that did."""
    overruled: int = 0
    """Stored rows that an empty reading removed, because a person asked for its day."""


async def load_day(
    runtime: Runtime, source: SettlementsSource, reading: Reading, *, overrule: bool
) -> Loaded:
    day, stamp, records = reading.day, reading.requested_at, reading.records
    async with runtime.warehouse.transaction() as session:
        await lock_source(session, source.id)
        state = await session.fetch_one(_SQL["state"], source_id=source.id, account=source.account, day=day)
        if state.read_at and state.read_at > stamp:
            return Loaded()
        if records or overrule:
            if state.in_doubt:
                await session.execute(_SQL["set_doubt"], source_id=source.id, day=None)
        elif state.read_again and not state.in_doubt:
            # The day may be older than Amazon keeps. Its rows stay, and a doubt would then never end.
            await keep_as_stored(session, source, day)
            return Loaded()
        elif state.has_rows:
            await session.execute(_SQL["set_doubt"], source_id=source.id, day=day)
            return Loaded(doubt="contradicts")
        elif state.in_doubt:
            return Loaded(doubt="follows")
        if reading.whole:
            await claim_days(session, source.id, Window(day, day), stamp, "finances")
        new, changed, removed = await _replace(session, source.account, reading)
        unwatched = runtime.settings.freshness.settlements.pull_stale_after
        lags = _lags(new, stamp, state.read_at, source.coverage.first_seen_at, unwatched)
        await record_lags(session, source.account, stamp, lags)
        newest = max((record.event.posted_at for record in records.values()), default=None)
        await session.execute(
            _SQL["record_read"], account=source.account, day=day, stamp=stamp, newest=newest
        )
    return Loaded(len(records), changed=changed + removed, overruled=0 if records else removed)


async def days_to_read_again(warehouse: Warehouse, source: SettlementsSource) -> set[date]:
    """The days whose stored rows lack something that a new reading gives."""
    return {row.day for row in await warehouse.fetch(_SQL["to_read_again"], account=source.account)}


async def keep_as_stored(db: Session | Warehouse, source: SettlementsSource, day: date) -> bool:
    """Stop asking for one of those days. False if it is not one."""
    return bool(await db.execute(_SQL["keep_as_stored"], account=source.account, day=day))


def _lags(
    new: Iterable[Record], seen: datetime, last_read: datetime | None, began: datetime, unwatched: timedelta
) -> list[timedelta]:
    """How late new transactions came. Those that waited for our first pull or out an outage say nothing of Amazon."""
    return [
        seen - posted
        for record in new
        for posted in [record.event.posted_at]
        if record.dated
        and (last_read or posted >= began)
        and timedelta() <= seen - max(posted, last_read or posted) <= unwatched
    ]


async def _replace(session: Session, account: str, reading: Reading) -> tuple[list[Record], int, int]:
    """Write only what differs. Return the records never seen before, and how many were written and removed."""
    records, stamp = reading.records, reading.requested_at
    rows = await session.fetch(_SQL["stored"], account=account, day=reading.day)
    stored = {row.transaction_id: row for row in rows}
    gone = list(stored.keys() - records.keys())
    rows = await session.fetch(_SQL["stored_elsewhere"], account=account, ids=list(records.keys() - stored))
    stored |= {row.transaction_id: row for row in rows}
    changed = {
        key: record
        for key, record in records.items()
        if key not in stored
        or (stored[key].fingerprint != record.fingerprint and stored[key].changed_at <= stamp)
    }
    touched = [record.event for record in changed.values()]
    if outdated := [*gone, *changed.keys() & stored]:
        touched += await session.fetch(_SQL["delete"], account=account, ids=outdated)
    first_seen = {key: stored[key].first_seen_at if key in stored else stamp for key in changed}
    if changed:
        await _insert(session, account, changed, first_seen, stamp)
    if orders := {key for each in touched if (key := each.order_id or each.refund_id or each.shipment_id)}:
        await pair_releases(session, account, orders)
    return [record for key, record in changed.items() if key not in stored], len(changed), len(gone)


async def _insert(
    session: Session,
    account: str,
    records: Mapping[str, Record],
    first_seen: Mapping[str, datetime],
    stamp: datetime,
) -> None:
    async def copy(table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        names = SQL(", ").join(map(Identifier, columns))
        statement = _SQL["copy"].format(table=Identifier("raw", table), columns=names)
        async with session.connection.cursor().copy(statement) as stream:
            for row in rows:
                await stream.write_row([account, *map(_storable, row)])

    each = records.items()
    await copy(
        "settlement_events",
        (*Event._fields, "first_seen_at", "changed_at", "fingerprint"),
        ((key, *record.event, first_seen[key], stamp, record.fingerprint) for key, record in each),
    )
    await copy(
        "settlement_breakdowns",
        ("line_number", *Line._fields),
        ((key, number, *line) for key, record in each for number, line in enumerate(record.lines, 1)),
    )
    await copy(
        "settlement_items",
        ItemRow._fields,
        ((key, *item) for key, record in each for item, _ in record.items),
    )
    await copy(
        "settlement_item_breakdowns",
        ("item_number", "line_number", *Line._fields),
        (
            (key, item.item_number, number, *line)
            for key, record in each
            for item, lines in record.items
            for number, line in enumerate(lines, 1)
        ),
    )


def _storable(value: object) -> object:
    """Postgres cannot hold a NUL, and one in a product's title must not cost the day."""
    if isinstance(value, list):
        return [_storable(part) for part in value]
    return value.replace("\0", "") if isinstance(value, str) else value

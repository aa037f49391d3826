"""Store a day's transactions, a batch at a time, writing only those that differ from what is stored."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any

from psycopg.sql import SQL, Identifier

from sellerflow.ingest.daily.source import Answer, StoredDay, Stream
from sellerflow.runtime import Runtime
from sellerflow.sources.settlements.lag import record_lags
from sellerflow.sources.settlements.pairing import pair_releases
from sellerflow.sources.settlements.reader import Reader
from sellerflow.sources.settlements.records import Event, ItemRow, Line, Record
from sellerflow.sources.settlements.spool import Entry, Spool
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_BATCH = 1000


class SettlementsLoader:
    def __init__(self, runtime: Runtime, stream: Stream) -> None:
        self.fetch = Reader(runtime, stream.account).read
        self._account = stream.account
        self._first_pull = stream.coverage.first_seen_at
        self._max_pull_interval = runtime.settings.freshness.settlements.pull_stale_after

    async def read_stored(self, session: Session, day: date) -> StoredDay:
        return StoredDay(*await session.fetch_one(_SQL["stored_day"], account=self._account, day=day))

    async def replace(self, session: Session, answer: Answer[Spool]) -> int:
        account, day, stamp = self._account, answer.day, answer.requested_at
        before = await session.fetch_one(_SQL["before"], account=account, day=day)
        changed = still_listed = 0
        for batch in answer.rows.batches(_BATCH):
            rows = await session.fetch(_SQL["stored"], account=account, ids=[entry.id for entry in batch])
            stored = {row.transaction_id: row for row in rows}
            still_listed += sum(row.day == day for row in rows)
            written = await _write_differences(session, account, batch, stored, stamp)
            new = (record for key, record in written.items() if key not in stored)
            await record_lags(session, account, stamp, self._lags(new, stamp, before.read_at))
            changed += len(written)
        if still_listed < before.transactions:
            changed += await _remove_unlisted(session, account, answer)
        newest = answer.rows.newest_posted_at()
        await session.execute(_SQL["record_read"], account=account, day=day, stamp=stamp, newest=newest)
        return changed

    def _lags(self, new: Iterable[Record], seen: datetime, last_read: datetime | None) -> list[timedelta]:
        """How late new transactions came. Leaves out those that our first pull or an outage of ours delayed."""
        return [
            seen - posted
            for posted in (record.event.posted_at for record in new if record.has_posted_date)
            if (last_read or posted >= self._first_pull)
            and timedelta() <= seen - max(posted, last_read or posted) <= self._max_pull_interval
        ]


async def _write_differences(
    session: Session, account: str, batch: Sequence[Entry], stored: Mapping[str, Any], stamp: datetime
) -> dict[str, Record]:
    """Return the records that were added or rewritten, by id. `stored` may hold rows of other days."""
    changed = [
        entry
        for entry in batch
        if not (old := stored.get(entry.id))
        or (old.fingerprint != entry.fingerprint and old.changed_at <= stamp)
    ]
    if not (records := {entry.id: entry.record() for entry in changed}):
        return records
    deleted = await _delete(session, account, [key for key in records if key in stored])
    history = {
        key: (stored[key].first_seen_at if key in stored else stamp, stamp, fingerprint)
        for key, fingerprint, _ in changed
    }
    await _insert(session, account, records, history)
    await _pair_again(session, account, [*deleted, *(record.event for record in records.values())])
    return records


async def _remove_unlisted(session: Session, account: str, answer: Answer[Spool]) -> int:
    removed = 0
    await session.execute(_SQL["open_stored_ids"], account=account, day=answer.day)
    while rows := await session.fetch(_SQL["next_stored_ids"].format(count=_BATCH)):
        deleted = await _delete(session, account, [key for (key,) in rows if key not in answer.rows])
        await _pair_again(session, account, deleted)
        removed += len(deleted)
    return removed


async def _delete(session: Session, account: str, ids: list[str]) -> list[Any]:
    return await session.fetch(_SQL["delete"], account=account, ids=ids) if ids else []


async def _pair_again(session: Session, account: str, events: Iterable[Any]) -> None:
    """An order's pairs follow from its stored rows alone, so the last batch that touches it leaves them right."""
    if orders := {key for each in events if (key := each.order_id or each.refund_id or each.shipment_id)}:
        await pair_releases(session, account, orders)


async def _insert(
    session: Session, account: str, records: Mapping[str, Record], history: Mapping[str, Sequence[object]]
) -> None:
    """`history` holds each record's `first_seen_at`, `changed_at` and `fingerprint`."""

    async def copy(table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        names = SQL(", ").join(map(Identifier, columns))
        statement = _SQL["copy"].format(table=Identifier("raw", table), columns=names)
        async with session.connection.cursor().copy(statement) as stream:
            for row in rows:
                await stream.write_row((account, *row))

    each = records.items()
    await copy(
        "settlement_events",
        (*Event._fields, "first_seen_at", "changed_at", "fingerprint"),
        ((key, *record.event, *history[key]) for key, record in each),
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

"""Store a day's transactions, writing only those that differ from what is stored."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta

from psycopg.sql import SQL, Identifier

from sellerflow.ingest.daily.source import Answer, StoredDay, Stream
from sellerflow.runtime import Runtime
from sellerflow.sources.settlements.lag import record_lags
from sellerflow.sources.settlements.pairing import pair_releases
from sellerflow.sources.settlements.reader import Reader, Records
from sellerflow.sources.settlements.records import Event, ItemRow, Line, Record
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


class SettlementsLoader:
    def __init__(self, runtime: Runtime, stream: Stream) -> None:
        self.fetch = Reader(runtime, stream.account).read
        self._account = stream.account
        self._first_pull = stream.coverage.first_seen_at
        self._max_pull_interval = runtime.settings.freshness.settlements.pull_stale_after

    async def read_stored(self, session: Session, day: date) -> StoredDay:
        return StoredDay(*await session.fetch_one(_SQL["stored_day"], account=self._account, day=day))

    async def replace(self, session: Session, answer: Answer[Records]) -> int:
        account, day, stamp = self._account, answer.day, answer.requested_at
        last_read = (await self.read_stored(session, day)).read_at
        new, changed = await _write_differences(session, account, answer)
        await record_lags(session, account, stamp, self._lags(new, stamp, last_read))
        newest = max((record.event.posted_at for record in answer.rows.values()), default=None)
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
    session: Session, account: str, answer: Answer[Records]
) -> tuple[list[Record], int]:
    """Return the records never seen before, and how many transactions were added, rewritten or removed."""
    records, stamp = answer.rows, answer.requested_at
    rows = await session.fetch(_SQL["stored"], account=account, day=answer.day)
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
    return [record for key, record in changed.items() if key not in stored], len(changed) + len(gone)


async def _insert(
    session: Session, account: str, records: Records, first_seen: Mapping[str, datetime], stamp: datetime
) -> None:
    async def copy(table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        names = SQL(", ").join(map(Identifier, columns))
        statement = _SQL["copy"].format(table=Identifier("raw", table), columns=names)
        async with session.connection.cursor().copy(statement) as stream:
            for row in rows:
                await stream.write_row([account, *map(_without_nul, row)])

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


def _without_nul(value: object) -> object:
    """Postgres cannot store a NUL character, and one in a product's title must not make the whole day fail."""
    if isinstance(value, list):
        return [_without_nul(part) for part in value]
    return value.replace("\0", "") if isinstance(value, str) else value

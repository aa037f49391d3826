"""Keep a day's transactions on disk between the first page and the store, so that memory does not grow with the day.

They wait in a temporary SQLite database, which has no name and vanishes with the process. A table in Postgres would
tie up a connection for as long as Amazon takes.
"""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from sellerflow.errors import Transient
from sellerflow.sources.settlements.records import Record, made_up_id
from sellerflow.warehouse.statements import statements

_SQL = {name: statement.as_string() for name, statement in statements(__file__).items()}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DECODER = msgspec.json.Decoder(Record)


class Entry(NamedTuple):
    """A transaction, whose record is decoded only if it has to be written."""

    id: str
    fingerprint: str
    content: bytes

    def record(self) -> Record:
        # Postgres cannot store NUL, and one in a product's title must not make the whole day fail.
        # An escaped backslash is respelt first, so that it cannot be taken for the start of a NUL's escape.
        return _DECODER.decode(self.content.replace(rb"\\", rb"\u005c").replace(rb"\u0000", b""))


class Spool:
    """A day's transactions, by id. If two pages hold the same id, the later one wins."""

    def __init__(self) -> None:
        self._database: sqlite3.Connection | None = None

    def add(self, records: Iterable[Record]) -> None:
        with _disk_errors():
            for record in records:
                key = record.amazon_id or self._number(made_up_id(record))
                posted_at = (record.event.posted_at - _EPOCH) // timedelta.resolution
                row = (key, posted_at, record.fingerprint, msgspec.json.encode(record))
                self._open().execute(_SQL["add"], row)

    def __len__(self) -> int:
        return sum(count for (count,) in self._select("count"))

    def __contains__(self, key: str) -> bool:
        return bool(self._select("find", key))

    def newest_posted_at(self) -> datetime | None:
        return next((_EPOCH + timedelta(microseconds=at) for (at,) in self._select("newest")), None)

    def batches(self, size: int) -> Iterator[list[Entry]]:
        """In the order of their ids, which is also that of the tables' keys."""
        after = ""
        while batch := [*map(Entry._make, self._select("batch", after, size))]:
            yield batch
            after = batch[-1].id

    def _number(self, name: str) -> str:
        """Identical records without an id are numbered, so that none is lost."""
        self._open().execute(_SQL["count_repeat"], (name,))
        ((repeats,),) = self._select("repeats", name)
        return f"{name}-{repeats}"

    def _select(self, name: str, *values: object) -> Sequence[Any]:
        with _disk_errors():
            return self._database.execute(_SQL[name], values).fetchall() if self._database else ()

    def _open(self) -> sqlite3.Connection:
        """Not before the first record, because a pull may keep hundreds of empty answers."""
        if not self._database:
            self._database = sqlite3.connect("", check_same_thread=False)
            weakref.finalize(self, self._database.close)
            self._database.executescript(_SQL["create"])
        return self._database


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise Transient(
            f"a day's transactions could not be kept in a temporary file ({error}). "
            "Free some space in the temporary folder, or set TMPDIR to another"
        ) from None

"""Statements and transactions on the warehouse."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any

import psycopg
from psycopg import AsyncCursor
from psycopg.rows import dict_row
from psycopg.sql import SQL, Composed

from sellerflow.core.durations import format_duration
from sellerflow.errors import BadInput, WarehouseUnavailable
from sellerflow.warehouse.driver_errors import DatabaseDown, driver_errors
from sellerflow.warehouse.server import CONNECT_TIMEOUT, MAX_STATEMENT_TIME, Connection, Server
from sellerflow.warehouse.taken_names import redirect

MAX_CONNECTIONS = 8


def read_query(url: str, query: str) -> Iterator[dict[str, Any]]:
    """Stream the rows of a user's query, in a read-only transaction. It blocks, and has no deadline of its own."""
    with (
        driver_errors(),
        psycopg.connect(
            url, row_factory=dict_row, connect_timeout=CONNECT_TIMEOUT.seconds, client_encoding="utf8"
        ) as connection,
    ):
        connection.read_only = True
        try:
            with connection.cursor("rows") as cursor:
                cursor.itersize = 5000
                yield from cursor.execute(query.encode(errors="replace"))
        except psycopg.Error as error:
            if isinstance(error, psycopg.OperationalError):
                raise
            raise BadInput(f"the query failed: {error.diag.message_primary or error}") from None


class Session:
    """One connection. Rows come back as named tuples, and values are bound by name."""

    def __init__(self, connection: Connection, taken_names: frozenset[str]) -> None:
        self.connection = connection
        self.taken_names = taken_names

    async def fetch(self, statement: SQL | Composed, /, **values: object) -> list[Any]:
        return await (await self._run(statement, values)).fetchall()

    async def fetch_one(self, statement: SQL | Composed, /, **values: object) -> Any:
        """The first row, or None."""
        return await (await self._run(statement, values)).fetchone()

    async def execute(self, statement: SQL | Composed, /, **values: object) -> int:
        """Run a statement and return how many rows it touched."""
        return (await self._run(statement, values)).rowcount

    async def lock(self, name: str) -> None:
        """Wait for a named lock, which is held until the transaction ends."""
        await self.execute(SQL("SELECT pg_advisory_xact_lock(hashtextextended(%(name)s, 0))"), name=name)

    async def _run(self, statement: SQL | Composed, values: dict[str, object]) -> AsyncCursor[Any]:
        return await self.connection.execute(redirect(statement, self.taken_names), values or None)


class Warehouse:
    """A pool of connections, opened when first needed.

    psycopg's own pool does not fit, because it has one timeout for two cases. A caller should be able to wait long
    for a free connection, but a database that is down should fail at once and with its cause.
    """

    def __init__(self, url: str) -> None:
        self.taken_names: frozenset[str] = frozenset()
        """The names in `raw` and `analytics` that a user's own objects have taken. `migrate` sets them."""
        self._server = Server(url)
        self._down: tuple[float, DatabaseDown] | None = None
        """When a call last found the database down, and how."""
        self._idle: list[Connection] = []
        self._slots = asyncio.Semaphore(MAX_CONNECTIONS)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        """Commit unless the block raises. Inside it, use only this session: asking for a second could deadlock."""
        async with self._session() as session, session.connection.transaction():
            yield session

    @asynccontextmanager
    async def dedicated(self) -> AsyncIterator[Session]:
        """A connection outside the pool and its limit, for a lock that is held across other transactions."""
        with driver_errors():
            async with await self._server.connect() as connection:
                yield Session(connection, self.taken_names)

    async def fetch(self, statement: SQL | Composed, /, **values: object) -> list[Any]:
        async with self._session() as session:
            return await session.fetch(statement, **values)

    async def fetch_one(self, statement: SQL | Composed, /, **values: object) -> Any:
        async with self._session() as session:
            return await session.fetch_one(statement, **values)

    async def execute(self, statement: SQL | Composed, /, **values: object) -> int:
        async with self._session() as session:
            return await session.execute(statement, **values)

    async def aclose(self) -> None:
        await self._close_idle()
        await self._server.aclose()

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[Session]:
        async with self._slot() as queued_at:
            with driver_errors():
                connection = await self._get_connection(queued_at)
            try:
                with driver_errors(connection):
                    yield Session(connection, self.taken_names)
            finally:
                if connection.info.transaction_status is psycopg.pq.TransactionStatus.IDLE:
                    self._idle.append(connection)
                else:
                    await connection.close()

    @asynccontextmanager
    async def _slot(self) -> AsyncIterator[float]:
        """Wait for a free slot in the pool. Yields the time at which the wait began."""
        queued_at = time.monotonic()
        try:
            async with asyncio.timeout(MAX_STATEMENT_TIME.total_seconds()):
                await self._slots.acquire()
        except TimeoutError:
            raise WarehouseUnavailable(
                f"this run's connections to the database were all busy for {format_duration(MAX_STATEMENT_TIME)}",
                "Look at the server's load, and run it again",
            ) from None
        try:
            yield queued_at
        except DatabaseDown as error:
            if not self._down or error is not self._down[1]:
                self._down = time.monotonic(), error
            raise
        finally:
            self._slots.release()

    async def _get_connection(self, queued_at: float) -> Connection:
        if self._idle:
            connection = self._idle.pop()
            try:
                await connection.check_alive()
            except psycopg.OperationalError:
                await connection.close()
                await self._close_idle()
            else:
                return connection
        if self._down and self._down[0] > queued_at:
            # It went down while this caller waited. If each waiter tried again, each would sit out the same timeout.
            raise self._down[1]
        return await self._server.connect()

    async def _close_idle(self) -> None:
        while self._idle:
            await self._idle.pop().close()


async def copy_chunks(session: Session, statement: SQL | Composed, chunks: Iterator[bytes | str]) -> int:
    """Returns the number of rows. Each chunk is made in a thread, so Postgres and other tasks go on meanwhile."""
    cursor = session.connection.cursor()
    async with cursor.copy(statement) as copy:
        while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
            await copy.write(chunk)
    return cursor.rowcount

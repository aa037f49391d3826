"""Connections to the warehouse. The driver's errors are translated here and nowhere else."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta
from typing import Any

import psycopg
from psycopg import AsyncConnection, AsyncCursor
from psycopg.rows import dict_row, namedtuple_row
from psycopg.sql import SQL, Composed

from sellerflow.errors import BadInput, WarehouseError, WarehouseUnavailable

MOST_CONNECTIONS = 8
STALL = timedelta(seconds=30)
"""How long the holder of a lock that sending needs may be silent."""

# The server gives up on a client that vanished without closing, so that its locks do not outlive it.
_SESSION = SQL(
    "SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET jit = off; SET tcp_keepalives_idle = 60; "
    "SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 6; "
    "SET default_transaction_isolation = 'read committed'"
)


class BadValue(WarehouseError):
    """A value does not fit its column."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the database refused a value: {cause}")
        self.cause = cause


@contextmanager
def _driver_errors(connection: AsyncConnection[Any] | None = None) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        cause = (error.diag.message_primary or str(error) or type(error).__name__).splitlines()[0]
        if connection is not None and connection.broken:
            raise WarehouseUnavailable(
                f"the database is not available on this connection any more ({' '.join(cause.split())}). Postgres ends "
                f"one when it stops, or when a process stands still for {STALL.seconds} s with a lock that "
                "sending needs. Run it again"
            ) from None
        if isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
            raise WarehouseUnavailable(
                f"the database is not available ({' '.join(cause.split())}). "
                "Check that Postgres is running and that database_url is right"
            ) from None
        if isinstance(error, psycopg.DataError | psycopg.errors.NotNullViolation):
            raise BadValue(cause) from None
        raise WarehouseError(f"the database refused a statement: {cause}") from error


def read_query(url: str, query: str) -> Iterator[dict[str, Any]]:
    """Stream the rows of a user's query, in a read-only transaction. This blocks."""
    with (
        _driver_errors(),
        psycopg.connect(url, row_factory=dict_row, connect_timeout=10, client_encoding="utf8") as connection,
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

    def __init__(self, connection: AsyncConnection[Any]) -> None:
        self.connection = connection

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
        return await self.connection.execute(statement, values or None)


class Warehouse:
    """A bounded set of connections, opened when first needed.

    Callers queue for a connection without a time limit, while a database that is down fails at once and
    with its cause. psycopg's pool has one timeout for both.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._idle: list[AsyncConnection[Any]] = []
        self._room = asyncio.Semaphore(MOST_CONNECTIONS)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        """Commit if the block ends well. Inside it, use only its session: a second one could wait for ever."""
        async with self._session() as session, session.connection.transaction():
            yield session

    @asynccontextmanager
    async def dedicated(self) -> AsyncIterator[Session]:
        """A connection of its own, outside the bound, for a lock that outlasts transactions."""
        with _driver_errors():
            async with await self._connect() as connection:
                yield Session(connection)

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
        while self._idle:
            await self._idle.pop().close()

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[Session]:
        async with self._room:
            with _driver_errors():
                connection = await self._take()
            try:
                with _driver_errors(connection):
                    yield Session(connection)
            finally:
                if connection.info.transaction_status is psycopg.pq.TransactionStatus.IDLE:
                    self._idle.append(connection)
                else:
                    await connection.close()

    async def _take(self) -> AsyncConnection[Any]:
        while self._idle:
            connection = self._idle.pop()
            try:
                # Postgres may have restarted during a half-hour wait for Amazon.
                await connection.execute("")
            except psycopg.OperationalError:
                await connection.close()
            else:
                return connection
        return await self._connect()

    async def _connect(self) -> AsyncConnection[Any]:
        connection = await AsyncConnection.connect(
            self._url,
            autocommit=True,
            row_factory=namedtuple_row,
            prepare_threshold=None,
            connect_timeout=10,
            client_encoding="utf8",
            fallback_application_name="sellerflow",
        )
        await connection.execute(_SESSION)
        return connection

"""Postgres connections on which every call has a deadline.

A plain timeout cannot tell a large load from a frozen server. So while a call waits, a second connection (the
observer) asks the server whether it is working on that call. The call fails after `MAX_SILENCE` with no sign of
work, and in any case after `Connection.limit`.
"""

import asyncio
import math
import os
import select
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any
from weakref import WeakSet

import psycopg
from psycopg import AsyncConnection
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row

from sellerflow.core.durations import format_duration
from sellerflow.errors import WarehouseError
from sellerflow.warehouse.driver_errors import DatabaseDown, NoAnswer, TooLong, translate
from sellerflow.warehouse.statements import statements

CONNECT_TIMEOUT = timedelta(seconds=10)
"""For each address in the URL."""
MAX_SILENCE = timedelta(seconds=20)
LOCK_WAIT = timedelta(minutes=5)
MAX_STATEMENT_TIME = timedelta(hours=1)

_SQL = statements(__file__)
_CHECK_EVERY = timedelta(seconds=5)
_TOTAL_CONNECT_TIMEOUT = timedelta(seconds=25)
_POOLER_ROUNDS = 6
_TRUST_ANSWER_FOR = timedelta(seconds=5)


class Connection(AsyncConnection[Any]):
    server: "Server"
    pid: int | None = None
    """The backend's process id. Behind a pooler, the driver's `backend_pid` is not the real one."""
    limit = MAX_STATEMENT_TIME
    waited = silent_for = timedelta()
    copied: int | None = None
    """How many bytes of a COPY the server had processed at the last probe."""
    failure: psycopg.OperationalError | None = None
    """Why we closed the connection. It is raised in place of the driver's error about the closed socket."""
    _timer: asyncio.TimerHandle
    _answered_at = -math.inf

    async def wait(self, *arguments: Any, **options: Any) -> Any:
        """Every statement, COPY, commit and rollback of the driver waits here."""
        self._check_later()
        try:
            result = await super().wait(*arguments, **options)
        except psycopg.Error as error:
            if self.failure:
                raise self.failure from error
            raise
        else:
            if isinstance(self.failure, TooLong):
                self.failure = None  # The statement finished before we could terminate it.
            self._answered_at = asyncio.get_running_loop().time()
            return result
        finally:
            self._timer.cancel()
            self.waited = self.silent_for = timedelta()

    async def check_alive(self) -> None:
        """Raise if this idle connection is dead. Postgres may have restarted during a half-hour wait for Amazon.

        A server that ends a connection writes to its socket. So one that answered a moment ago, and has nothing to
        read, needs no round trip.
        """
        incoming = select.poll()
        incoming.register(self.fileno(), select.POLLIN)
        idle_for = asyncio.get_running_loop().time() - self._answered_at
        if idle_for > _TRUST_ANSWER_FOR.total_seconds() or incoming.poll(0):
            await self.execute("")

    def abort(self, failure: psycopg.OperationalError) -> None:
        """Fail the present call and all later ones. Unlike a cancellation, this does not wait for the server."""
        self.failure = self.failure or failure
        with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(self.fileno())) as duplicate:
            duplicate.shutdown(socket.SHUT_RDWR)

    def _check_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_CHECK_EVERY.total_seconds(), self._check)

    def _check(self) -> None:
        # Time is measured by counting checks, so that a pause of this process is not blamed on the server.
        self.waited += _CHECK_EVERY
        self.silent_for += _CHECK_EVERY
        if self.waited >= self.limit:
            self.failure = TooLong(f"a statement did not end within {format_duration(self.limit)}")
        if self.silent_for >= MAX_SILENCE:
            self.server.abort_silent(self)
        else:
            self.server.start_probe()
            self._check_later()


class Server:
    """Opens connections to one database, and watches them."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._connections: WeakSet[Connection] = WeakSet()
        self._observer: Connection | None = None
        self._observer_in_use = asyncio.Lock()
        self._probe_task: asyncio.Task[None] | None = None
        self._answered_at = -math.inf
        self._pooler_checked = False

    async def connect(self) -> Connection:
        connection = await self._open()
        try:
            connection.pid = await _backend_pid(connection)
            if connection.pid != connection.info.backend_pid and not self._pooler_checked:
                await self._refuse_shared_backends(connection)
            await connection.execute(_SQL["configure"].format(lock_timeout=f"{LOCK_WAIT.seconds}s"))
        except BaseException:
            await connection.close()
            raise
        return connection

    async def aclose(self) -> None:
        if self._probe_task and not self._probe_task.done():
            if self._observer:
                self._observer.abort(NoAnswer("the connection was closed"))
            self._probe_task.cancel()
            await asyncio.wait([self._probe_task])
        await self._close_observer()

    def start_probe(self) -> None:
        if not self._probe_task or self._probe_task.done():
            self._probe_task = asyncio.create_task(self._probe())

    def abort_silent(self, connection: Connection) -> None:
        """Close the connection. If the whole server is silent close them all, or each rollback would wait again."""
        frozen = time.monotonic() - self._answered_at > MAX_SILENCE.total_seconds()
        for each in list(self._connections) if frozen else [connection]:
            each.abort(NoAnswer(f"no sign of work for {format_duration(MAX_SILENCE)}"))

    async def _probe(self) -> None:
        waiting = {each.pid: each for each in self._connections if each.waited and each.pid}
        try:
            async with self._use_observer() as observer:
                rows = await (await observer.execute(_SQL["busy"], {"pids": list(waiting)})).fetchall()
                for row in rows:
                    if waiting[row.pid].failure:
                        await observer.execute(_SQL["terminate"], {"pid": row.pid})
        except psycopg.Error as error:
            if isinstance(translate(error), DatabaseDown):
                return
            # The server refused the observer, say for lack of a free connection. So it is alive.
            busy = list(waiting.values())
        else:
            busy = []
            for row in rows:
                connection = waiting[row.pid]
                if not row.awaits_client or row.copied != connection.copied:
                    busy.append(connection)
                connection.copied = row.copied
        self._answered_at = time.monotonic()
        for connection in busy:
            if not connection.failure:
                connection.silent_for = timedelta()

    async def _refuse_shared_backends(self, connection: Connection) -> None:
        """Raise unless the pooler is in session mode, where each of two clients keeps a backend of its own.

        In other modes, either one client gets two backends (round robin) or both get the same (an idle pooler).
        A busy pooler could pass one round by chance, so there are several.
        """
        async with self._use_observer() as observer:
            seen: list[tuple[Connection, int]] = []
            for _ in range(0 if self._pooler_checked else _POOLER_ROUNDS):
                seen += [
                    (each, await _backend_pid(each)) for each in (connection, connection, observer, observer)
                ]
                if not len(set(seen)) == len({pid for _, pid in seen}) == 2:
                    raise WarehouseError(
                        "database_url leads to a pooler in transaction or statement mode, such as PgBouncer, "
                        "which would lose the locks and session settings that sellerflow needs",
                        "Use your host's direct or session-mode URL, or set pool_mode = session for this database",
                    )
            self._pooler_checked = True

    @asynccontextmanager
    async def _use_observer(self) -> AsyncIterator[Connection]:
        """The observer stays open once it is made, because a full pooler might refuse a new one later."""
        async with self._observer_in_use:
            self._observer = self._observer or await self._open()
            try:
                yield self._observer
            except BaseException:
                await self._close_observer()
                raise

    async def _close_observer(self) -> None:
        observer, self._observer = self._observer, None
        if observer:
            await observer.close()

    async def _open(self) -> Connection:
        try:
            async with asyncio.timeout(_TOTAL_CONNECT_TIMEOUT.total_seconds()):
                connection = await Connection.connect(
                    self._url,
                    autocommit=True,
                    row_factory=namedtuple_row,
                    prepare_threshold=None,
                    connect_timeout=CONNECT_TIMEOUT.seconds,
                    # Firewalls silently drop idle connections, and the server then looks frozen.
                    keepalives_idle=conninfo_to_dict(self._url).get("keepalives_idle", 60),
                    client_encoding="utf8",
                    fallback_application_name="sellerflow",
                )
        except TimeoutError:
            raise NoAnswer(f"no connection within {format_duration(_TOTAL_CONNECT_TIMEOUT)}") from None
        connection.server = self
        self._connections.add(connection)
        return connection


async def _backend_pid(connection: Connection) -> int:
    (row,) = await (await connection.execute(_SQL["identify"])).fetchall()
    return int(row.pid)

"""Makes each of psycopg's exchanges with Postgres a step.

A statement that waits for another task's lock would block the loop for ever. So Postgres is asked about any that is
slow to answer. One that is blocked is set aside, and is looked at again after each later exchange.
"""

import asyncio
import re
import select
from contextlib import suppress
from functools import lru_cache, partial
from graphlib import CycleError, TopologicalSorter

import psycopg
from psycopg import AsyncConnection, waiting
from psycopg.pq import TransactionStatus

from tests.campaign.scheduler.warm_backends import WarmBackends

_ASK_AFTER, _LONGEST_PAUSE = 0.01, 0.2
_BLOCKERS = "SELECT pid, pg_blocking_pids(pid) FROM unnest(%s::int[]) AS pid"


class _Exchange:
    """One of psycopg's generators, which yields the readiness of the socket that it needs next."""

    def __init__(self, connection, generator):
        self.connection, self._generator = connection, generator
        self.socket, self.pid = connection.pgconn.socket, connection.pgconn.backend_pid
        self.result = self.error = self._needs = None
        self.ended = asyncio.Event()
        self._resume(None)

    def advance(self, seconds):
        """Go on until it ends, or until its socket has been quiet for this long."""
        while not self.ended.is_set():
            poll = select.poll()
            reads, writes = self._needs & waiting.Wait.R, self._needs & waiting.Wait.W
            poll.register(self.socket, (reads and select.POLLIN) | (writes and select.POLLOUT))
            if not (events := poll.poll(seconds and seconds * 1000)):
                return
            self._resume(waiting.Ready.W if writes and events[0][1] != select.POLLIN else waiting.Ready.R)

    def _resume(self, ready):
        try:
            self._needs = self._generator.send(ready)
            return
        except StopIteration as end:
            self.result = end.value
        except Exception as error:
            self.error = error
        self.ended.set()


class PostgresSteps:
    def __init__(self, loop, patch):
        self._loop, self._unfinished, self._observer = loop, [], None
        self._open = {}
        """The pid of each open connection."""
        patch.setattr(AsyncConnection, "wait", lambda *arguments, **_: self._wait(*arguments[:2]))
        patch.setattr(AsyncConnection, "close", lambda connection: self._close(connection))
        patch.setattr(AsyncConnection, "_connect_attempt", classmethod(partial(self._connect)))
        self._backends = WarmBackends(patch)

    def close(self):
        for connection in self._open:
            connection.pgconn.finish()
        if self._observer:
            self._observer.close()
        self._backends.close()

    async def _connect(self, kind, address, timeout):
        try:
            return self._backends.connect(kind, address, timeout)
        finally:
            await self._loop.step("connect to Postgres")

    async def _wait(self, connection, generator):
        text = _describe(generator)
        exchange = _Exchange(connection, generator)
        self._open[connection] = exchange.pid
        self._unfinished.append(exchange)
        self._settle()
        if not exchange.ended.is_set():
            self._loop.note(f"blocked: {text}")
            try:
                await exchange.ended.wait()
            finally:
                self._cancel(connection)
        await self._loop.step(f"{text} -> {type(exchange.error).__name__}" if exchange.error else text)
        if exchange.error:
            raise exchange.error
        return exchange.result

    async def _close(self, connection):
        self._cancel(connection)
        self._open.pop(connection, None)
        self._backends.disconnect(connection)
        self._settle()

    def _cancel(self, connection):
        """End the connection's blocked statement, if it has one, as psycopg does for a task that is cancelled."""
        for exchange in [each for each in self._unfinished if each.connection is connection]:
            if connection.pgconn.transaction_status == TransactionStatus.ACTIVE:
                with suppress(psycopg.OperationalError):
                    connection.pgconn.get_cancel().cancel()
            exchange.advance(None)
            self._settle()

    def _settle(self):
        """Return once every exchange has ended or is blocked, so that Postgres is doing nothing."""
        pause = _ASK_AFTER
        for exchange in self._unfinished:
            exchange.advance(pause if len(self._unfinished) == 1 else 0)
        while True:
            self._unfinished = [each for each in self._unfinished if not each.ended.is_set()]
            if not (working := self._working()):
                return
            for exchange in working:
                exchange.advance(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _working(self):
        """The unfinished exchanges that need no help from a task to go on. Postgres itself ends a deadlock."""
        if not self._unfinished:
            return []
        try:
            if not self._observer or self._observer.closed:
                url = self._unfinished[0].connection.info.dsn
                self._observer = psycopg.connect(url, dbname="postgres", autocommit=True)
            blockers = dict(self._observer.execute(_BLOCKERS, [[each.pid for each in self._unfinished]]))
            TopologicalSorter(blockers).prepare()
        except (psycopg.OperationalError, CycleError):
            return self._unfinished
        ours = set(self._open.values())
        return [each for each in self._unfinished if not blockers[each.pid] or set(blockers[each.pid]) - ours]


def _describe(generator):
    """The start of the statement, or else the name of the generator, such as `_commit_gen`."""
    frame = getattr(generator, "gi_frame", None)
    values = frame.f_locals if frame else {}
    if (statement := values.get("query", values.get("statement"))) is None:
        return generator.__name__
    text = statement.as_string() if hasattr(statement, "as_string") else str(statement)
    return _shorten(text)


@lru_cache(maxsize=1000)
def _shorten(statement):
    return " ".join(re.sub("--.*", "", statement).split())[:160]

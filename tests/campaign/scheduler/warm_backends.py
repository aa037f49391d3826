"""Hands the Postgres backend of a closed connection to the next one, with its caches and its plans.

A seed opens some 200 connections, on tables of a few rows. So Postgres would spend most of its time on starting
backends, reading its catalogue and planning. As with a pooler in session mode, a connection inherits no lock, setting
or temporary table, and one that closes in a transaction really ends. No backend outlives its seed.
"""

import os
import socket
from collections import defaultdict
from contextlib import suppress
from functools import partial
from weakref import WeakKeyDictionary

from psycopg import Connection, OperationalError
from psycopg._preparing import PrepareManager
from psycopg.pq import ExecStatus, PGconn, TransactionStatus

_PLAN_ONCE = b"SET plan_cache_mode = force_generic_plan"
_RESET = b"CLOSE ALL; RESET ALL; UNLISTEN *; DISCARD TEMP; DISCARD SEQUENCES; SELECT pg_advisory_unlock_all()"
"""`DISCARD ALL`, without the part that forgets plans."""


class _Plans(PrepareManager):
    """Prepares a statement at its second use, whatever the connection asks for."""

    prepare_threshold = property(lambda _: 1, lambda *_: None)
    prepared_max = 1000

    def clear(self):
        """psycopg would forget everything at each rollback. Postgres plans again by itself when a table changes."""
        return False


class WarmBackends:
    """It takes over psycopg's blocking connections. For an async one, call `connect` and `disconnect`."""

    def __init__(self, patch):
        self._spare, self._addresses = defaultdict(list), WeakKeyDictionary()
        self._open_socket, self._close_socket = Connection._connect_attempt.__func__, Connection.close
        patch.setattr(Connection, "_connect_attempt", classmethod(partial(self.connect)))
        patch.setattr(Connection, "close", lambda connection: self.disconnect(connection))

    def close(self):
        for spare in self._spare.values():
            for backend, _ in spare:
                backend.finish()

    def connect(self, kind, address, timeout):
        """A connection of the class `kind`, on a new backend if no spare one is still alive."""
        while self._spare[address]:
            backend, plans = self._spare[address].pop()
            if _runs(backend, _PLAN_ONCE):
                connection = kind(backend)
                break
            backend.finish()
        else:
            connection, plans = self._open_socket(kind, address, timeout=timeout), _Plans()
            _runs(connection.pgconn, _PLAN_ONCE)
        connection._prepared, self._addresses[connection] = plans, address
        return connection

    def disconnect(self, connection):
        """Close a connection, and return once its locks are free."""
        backend, address = connection.pgconn, self._addresses.pop(connection, None)
        if address and backend.transaction_status == TransactionStatus.IDLE and _runs(backend, _RESET):
            self._spare[address].append((backend, connection._prepared))
            connection.pgconn, connection._closed = PGconn.connect_start(b"not an address"), True
        elif not connection.closed:
            # Postgres keeps the socket open until the backend has exited.
            with socket.socket(fileno=os.dup(backend.socket)) as duplicate, suppress(ConnectionError):
                self._close_socket(connection)
                duplicate.settimeout(60)
                while duplicate.recv(65536):
                    pass


def _runs(backend, statement):
    try:
        return backend.exec_(statement).status != ExecStatus.FATAL_ERROR
    except OperationalError:
        return False

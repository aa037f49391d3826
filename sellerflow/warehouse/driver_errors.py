"""Translate psycopg's errors into ours. Each gets its own fix, and is transient if a retry can succeed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import psycopg

from sellerflow.errors import WarehouseError, WarehouseFailure, WarehouseUnavailable

STALL_TIMEOUT = timedelta(seconds=30)
"""How long a process may stay idle while it holds a lock that the feed sender needs."""

LOCK_FIX = "Find the session that holds it in pg_locks and pg_stat_activity, and let it finish or end it"


class BadValue(WarehouseError):
    """A value does not fit its column."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the database refused a value: {cause}")
        self.cause = cause


class DatabaseDown(WarehouseUnavailable):
    """Postgres cannot be reached, or does not answer."""


class DatabaseBusy(WarehouseUnavailable):
    """Postgres is up, and refuses for a reason that can pass."""


class NoAnswer(psycopg.OperationalError):
    """We closed the connection, because nothing showed that the server was working on its statement."""


class TooLong(psycopg.OperationalError):
    """We closed the connection, because its statement ran past the limit."""


@dataclass(frozen=True)
class _Refusal:
    kind: type[WarehouseFailure]
    problem: str
    fix: str
    sqlstates: tuple[str, ...] = ()
    pattern: str = ""
    """Matches the message where there is no useful SQLSTATE: libpq gives none for a login, and PgBouncer only one."""


_REFUSALS = (
    _Refusal(
        WarehouseError,
        "refused the login",
        "Correct the user and password in database_url, and check that the role may log in",
        pattern=r"authentication failed|no password supplied|role .* does not exist|not permitted to log in"
        r"|no such user",
    ),
    _Refusal(
        WarehouseError,
        "named in database_url does not exist",
        "Correct its name, or create it with CREATE DATABASE",
        pattern=r"database .* does not exist|no such database",
    ),
    _Refusal(
        DatabaseBusy,
        "has no free connection",
        "Close other clients, or raise max_connections, the role's CONNECTION LIMIT or the pooler's pool size",
        ("53300",),
        r"too many (clients|connections)|connection slots|no more connections|query_wait_timeout",
    ),
    _Refusal(
        DatabaseBusy,
        "is starting or stopping",
        "Wait a minute. If it lasts, read the server's log",
        pattern=r"the database system is",
    ),
    _Refusal(
        WarehouseError,
        "is closed to connections",
        "Have its owner run ALTER DATABASE with ALLOW_CONNECTIONS true",
        pattern=r"not currently accepting connections",
    ),
    _Refusal(
        WarehouseError,
        "has a full disk",
        "Free some space on the database's machine, or enlarge its disk",
        ("53100",),
        r"No space left on device",
    ),
    _Refusal(
        WarehouseError,
        "denies the role a right",
        "Run `sellerflow doctor`, which lists the missing rights, and have an administrator grant them",
        ("42501",),
    ),
    _Refusal(
        WarehouseError,
        "does not let the role connect",
        "Have an administrator run GRANT CONNECT ON DATABASE for that role",
        pattern=r"permission denied for database",
    ),
    _Refusal(
        WarehouseError,
        "does not admit this machine",
        "Allow this address, role and database in pg_hba.conf or your host's access list, and check sslmode",
        pattern=r"pg_hba\.conf",
    ),
    _Refusal(
        WarehouseError,
        "does not fit the connection's options",
        "Correct sslmode, the certificates or the other options in database_url",
        pattern=r"not support SSL|SSL required|certificate|invalid .* value|unsupported startup parameter",
    ),
    _Refusal(
        WarehouseError,
        "is read-only",
        "Point database_url at the primary, or turn off default_transaction_read_only. "
        "Some hosts turn that on when the disk is nearly full",
        ("25006",),
    ),
    _Refusal(
        DatabaseBusy,
        "has no server that takes writes",
        "Wait for any failover to end, or add the primary to the hosts in database_url",
        pattern=r"session is read-only|server is in hot standby",
    ),
    _Refusal(DatabaseBusy, "kept a statement waiting for a lock", LOCK_FIX, ("55P03",)),
    _Refusal(
        DatabaseBusy,
        "undid a transaction that clashed with another",
        "Run it again",
        ("40001", "40P01"),
    ),
    _Refusal(
        DatabaseBusy,
        "ran out of memory",
        "Run it again when the server is less busy, or give the server more memory",
        ("53200",),
    ),
    _Refusal(
        DatabaseBusy,
        "could not use a file or another resource",
        "Run it again. If it recurs, read the server's log",
        ("53000", "55006", "58000", "58030"),
    ),
    _Refusal(
        WarehouseError,
        "limits temporary files",
        "Have an administrator raise temp_file_limit for the role",
        ("53400",),
    ),
)


@contextmanager
def driver_errors(connection: psycopg.BaseConnection[Any] | None = None) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise translate(error, broken=bool(connection and connection.broken)) from (
            None if isinstance(error, psycopg.OperationalError) else error
        )


def translate(error: psycopg.Error, *, broken: bool = False) -> WarehouseFailure:
    text = error.diag.message_primary or str(error) or type(error).__name__
    lines = [" ".join(line.split()).removeprefix("connection failed: ") for line in text.splitlines()]
    cause = lines[0]
    if isinstance(error, NoAnswer | psycopg.errors.ConnectionTimeout):
        return DatabaseDown(
            f"the database is not available: it does not answer ({cause})",
            "Check that its machine is not frozen or overloaded, that the network and database_url lead to it, "
            "and that any pooler has a free connection",
        )
    if isinstance(error, TooLong):
        return WarehouseError(
            f"the database was too slow ({cause})",
            "Look at the server's load, and run ANALYZE in the database",
        )
    if refused := _match_refusal(error.sqlstate, lines):
        return refused
    if isinstance(error, psycopg.errors.QueryCanceled):
        return _cancellation_error(cause)
    if broken:
        return WarehouseUnavailable(
            f"the database is not available on this connection any more ({cause})",
            f"Postgres ends one when it stops, or when a process stands still for {STALL_TIMEOUT.seconds} s "
            "with a lock that sending needs. Run it again",
        )
    of_connection = not error.sqlstate or error.sqlstate.startswith(("08", "57P"))
    if isinstance(error, psycopg.OperationalError | psycopg.InterfaceError) and of_connection:
        if re.search(r"\b(FATAL|ERROR):", cause):
            return DatabaseBusy(f"the database refused the connection ({cause})", "Read the server's log")
        return DatabaseDown(
            f"the database is not available ({cause})",
            "Check that Postgres is running and that database_url is right",
        )
    if isinstance(error, psycopg.DataError | psycopg.errors.NotNullViolation):
        return BadValue(cause)
    return WarehouseError(f"the database refused a statement: {cause}")


def _match_refusal(sqlstate: str | None, lines: list[str]) -> WarehouseFailure | None:
    for refusal in _REFUSALS:
        if sqlstate in (None, "08P01"):
            # Each address that was tried has its own line.
            causes = [line for line in lines if refusal.pattern and re.search(refusal.pattern, line)]
        else:
            causes = lines if sqlstate in refusal.sqlstates else []
        if causes:
            return refusal.kind(f"the database {refusal.problem} ({causes[0]})", refusal.fix)
    return None


def _cancellation_error(cause: str) -> WarehouseFailure:
    """A statement timeout is transient too, because it counts time spent waiting for a lock or a busy disk."""
    fix = (
        "raise the limit: ALTER ROLE CURRENT_USER SET statement_timeout = '1h'"
        if "statement timeout" in cause
        else "find the person or tool that cancels long statements"
    )
    return DatabaseBusy(f"the database cancelled a statement ({cause})", f"Run it again. If it recurs, {fix}")

"""Fixtures that every test can use: real servers on this machine, and the simulated clock."""

import itertools
import os
import shutil
from contextlib import aclosing, contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import hypothesis
import psycopg
import pytest
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row

from sellerflow.core.threads import run_blocking
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.migrate import migrate
from sellerflow.warehouse.private import PrivatePostgres
from tests.support.simclock import SimClock

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

_MEMORY = Path("/dev/shm")
_numbers = itertools.count()


def query(database, statement, *values):
    with psycopg.connect(database, row_factory=namedtuple_row) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description is not None else None


def create_database(server_url, template="template1"):
    name = f"test_{next(_numbers)}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(
            sql.SQL("CREATE DATABASE {} TEMPLATE {} STRATEGY FILE_COPY").format(
                *map(sql.Identifier, (name, template))
            )
        )
    return server_url.replace("/postgres?", f"/{name}?")


@contextmanager
def memory_folder():
    """A temporary folder, in memory where there is room, since each test's database would write 15 MB to disk."""
    roomy = _MEMORY.is_dir() and shutil.disk_usage(_MEMORY).free > 8 * 2**30
    with TemporaryDirectory(prefix="sellerflow-pg-", dir=_MEMORY if roomy else None) as folder:
        yield Path(folder)


@pytest.fixture(scope="session")
def postgres_folder():
    with memory_folder() as folder:
        yield folder


@pytest.fixture(scope="session")
def postgres(postgres_folder):
    """The URL of a throwaway Postgres."""
    server = PrivatePostgres(postgres_folder)
    url = server.start()
    with psycopg.connect(url, autocommit=True) as connection:
        for setting in ("fsync", "full_page_writes"):
            connection.execute(f"ALTER SYSTEM SET {setting} = off")
        connection.execute("ALTER SYSTEM SET max_wal_size = '256MB'")
        connection.execute("SELECT pg_reload_conf()")
    yield url
    server.stop()


@cache
def _template(postgres):
    """The name of a database that sellerflow has migrated. Copying it takes a fifth of the time of migrating."""
    url = create_database(postgres)

    async def prepare():
        async with aclosing(Warehouse(url)) as warehouse:
            await migrate(warehouse)

    run_blocking(prepare())
    return conninfo_to_dict(url)["dbname"]


@contextmanager
def open_database(postgres, *, migrated=True):
    """The URL of a new database. It is dropped afterwards, or a run would write gigabytes to disk."""
    url = create_database(postgres, _template(postgres) if migrated else "template1")
    try:
        yield url
    finally:
        name = sql.Identifier(conninfo_to_dict(url)["dbname"])
        with psycopg.connect(postgres, autocommit=True) as connection:
            connection.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(name))


@pytest.fixture
def database(postgres, request):
    """The URL of a migrated database, or of an empty one for a test that is marked `unmigrated`."""
    unmigrated = request.node.get_closest_marker("unmigrated")
    with open_database(postgres, migrated=not unmigrated) as url:
        yield url


@pytest.fixture
def clock():
    return SimClock(datetime(2026, 11, 2, 6, tzinfo=UTC))


@pytest.fixture(scope="session")
def specs():
    """The folder of Amazon's own schemas."""
    if not (folder := os.environ.get("SELLERFLOW_AMAZON_SPECS")):
        pytest.skip("SELLERFLOW_AMAZON_SPECS does not name a folder of Amazon's schemas")
    return Path(folder)

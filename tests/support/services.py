"""Fixtures that every test can use: real servers on this machine, and the simulated clock."""

import itertools
import os
from datetime import UTC, datetime
from pathlib import Path

import hypothesis
import psycopg
import pytest
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row

from sellerflow.warehouse.private import PrivatePostgres
from tests.support.simclock import SimClock

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

_numbers = itertools.count()


def query(database, statement, *values):
    with psycopg.connect(database, row_factory=namedtuple_row) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description is not None else None


def create_database(server_url):
    name = f"test_{next(_numbers)}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
    return server_url.replace("/postgres?", f"/{name}?")


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """The URL of a throwaway Postgres."""
    server = PrivatePostgres(tmp_path_factory.mktemp("pg"))
    url = server.start()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("ALTER SYSTEM SET fsync = off")
        connection.execute("SELECT pg_reload_conf()")
    yield url
    server.stop()


@pytest.fixture
def database(postgres):
    """The URL of an empty database. It is dropped, or a run would write gigabytes to disk."""
    url = create_database(postgres)
    yield url
    name = sql.Identifier(conninfo_to_dict(url)["dbname"])
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(name))


@pytest.fixture
def clock():
    return SimClock(datetime(2026, 11, 2, 6, tzinfo=UTC))


@pytest.fixture(scope="session")
def specs():
    """The folder of Amazon's own schemas."""
    if not (folder := os.environ.get("SELLERFLOW_AMAZON_SPECS")):
        pytest.skip("SELLERFLOW_AMAZON_SPECS does not name a folder of Amazon's schemas")
    return Path(folder)

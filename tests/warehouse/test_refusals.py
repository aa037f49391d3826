"""A Postgres that is up and refuses. Each cause has its own fix, and only a transient one is retried."""

import asyncio
from contextlib import aclosing
from pathlib import Path

import psycopg
import pytest
from psycopg.sql import SQL

from blocks.channels import send
from sellerflow.alerts.database_down import alert_database_down
from sellerflow.errors import Transient, WarehouseFailure
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.private import PrivatePostgres
from tests.support.commands import wait_until
from tests.support.servers.ports import free_port
from tests.support.services import query

ROLES = """
    CREATE ROLE guarded LOGIN PASSWORD 'right'; CREATE ROLE barred LOGIN; CREATE ROLE asleep NOLOGIN;
    CREATE ROLE crowded LOGIN CONNECTION LIMIT 0; CREATE ROLE plain LOGIN;
    CREATE ROLE hurried LOGIN; ALTER ROLE hurried SET statement_timeout = '500ms';
    CREATE ROLE reader LOGIN; ALTER ROLE reader SET default_transaction_read_only = on;
    REVOKE CONNECT ON DATABASE template1 FROM PUBLIC;
"""
ACCESS = "local all guarded scram-sha-256\nlocal all barred reject\nlocal all all trust\n"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """The URL of a separate server, since roles and pg_hba.conf belong to the whole server."""
    server = PrivatePostgres(tmp_path_factory.mktemp("refusing"))
    url = server.start()
    (server.data / "pg_hba.conf").write_text(ACCESS)
    query(url, ROLES + "SELECT pg_reload_conf()")
    wait_until(lambda: query(url, "SELECT WHERE pg_conf_load_time() > pg_postmaster_start_time()"))
    yield url
    server.stop()


async def failure(url, statement="SELECT 1"):
    with pytest.raises(WarehouseFailure) as raised:
        async with aclosing(Warehouse(url)) as warehouse:
            await warehouse.execute(SQL(statement))
    return raised.value


@pytest.mark.parametrize(
    ("options", "statement", "fix", "transient"),
    [
        ("user=guarded&password=hunter2", "", "user and password", False),
        ("user=guarded", "", "user and password", False),
        ("user=nobody", "", "user and password", False),
        ("user=asleep", "", "may log in", False),
        ("user=barred", "", "pg_hba.conf", False),
        ("dbname=absent", "", "CREATE DATABASE", False),
        ("dbname=template0", "", "ALLOW_CONNECTIONS", False),
        ("user=plain&dbname=template1", "", "GRANT CONNECT", False),
        ("sslmode=always", "", "Correct sslmode", False),
        ("user=crowded", "", "max_connections", True),
        ("user=plain", "CREATE SCHEMA mine", "sellerflow doctor", False),
        ("user=reader", "CREATE TEMPORARY TABLE t ()", "primary", False),
        ("user=hurried", "SELECT pg_sleep(60)", "SET statement_timeout", True),
        ("user=reader&target_session_attrs=read-write", "", "failover", True),
        ("user=plain", "DO $$ BEGIN RAISE io_error; END $$", "server's log", True),
        ("user=plain", "SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(60)", "tool that cancels", True),
        ("user=plain", "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(60)", "Run it again", True),
        pytest.param(
            "port=5432",
            "COPY (SELECT repeat('x', 100000)) TO '/dev/full'",
            "Free some space",
            False,
            marks=pytest.mark.skipif(not Path("/dev/full").exists(), reason="only Linux has /dev/full"),
        ),
    ],
)
async def test_a_refusal_has_its_own_fix(url, options, statement, fix, transient):
    error = await failure(f"{url}&{options}", statement)

    assert fix in error.fix and isinstance(error, Transient) == transient
    assert "Postgres is running" not in str(error) and "hunter2" not in str(error)


async def test_a_server_that_is_down_is_retried():
    error = await failure(f"postgresql://127.0.0.1:{free_port()}/db")

    assert "Postgres is running" in error.fix and isinstance(error, Transient)


async def test_a_refusal_is_found_among_several_addresses(url):
    host = psycopg.conninfo.conninfo_to_dict(url)["host"]

    error = await failure(f"{url}&user=guarded&password=wrong&host={host},127.0.0.1&port=5432,{free_port()}")

    assert "user and password" in error.fix


async def test_a_deadlock_is_retried(database):
    async def cross(first, second):
        async with warehouse.transaction() as session:
            await session.lock(first)
            await both.wait()
            await session.lock(second)

    both = asyncio.Barrier(2)
    async with aclosing(Warehouse(f"{database}&options=-cdeadlock_timeout%3D50")) as warehouse:
        (error,) = filter(
            None, await asyncio.gather(cross("a", "b"), cross("b", "a"), return_exceptions=True)
        )
    assert "deadlock" in str(error) and isinstance(error, Transient)


async def test_each_new_cause_alerts_once(url, shop, webhook, tmp_path):
    shop.configure(home=tmp_path, alerts={"urls": [webhook.url]})
    for user in ("guarded", "guarded", "barred", "crowded", "barred"):
        await alert_database_down(shop.settings, await failure(f"{url}&user={user}"), send, shop.clock.now())

    assert webhook.titles == ["the database cannot be used"] * 3
    assert "user and password" in webhook.bodies[0] and "max_connections" in webhook.bodies[2]


def test_a_command_alerts_on_a_refusal(url, shop, sellerflow, webhook):
    shop.configure(database_url=f"{url}&user=guarded&password=hunter2", alerts={"urls": [webhook.url]})
    sellerflow.write_settings(shop.values)

    result = sellerflow("freshness")

    assert result.returncode == 1 and "refused the login" in result.stderr
    assert webhook.titles == ["the database cannot be used"] and "hunter2" not in webhook.bodies[0]


def test_a_night_on_a_prefect_server_alerts_too(url, shop, sellerflow, webhook, prefect_api):
    shop.configure(database_url=f"{url}&user=barred", alerts={"urls": [webhook.url]})
    sellerflow.write_settings(shop.values)

    result = sellerflow("nightly", PREFECT_API_URL=prefect_api)

    assert result.returncode == 1 and "pg_hba.conf" in result.stderr
    assert webhook.titles == ["the database cannot be used"]

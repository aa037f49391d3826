"""Every wait on Postgres ends, and slow work is not cut short. The cases take real time, so they run together."""

import asyncio
import os
import signal
import socket
import time
from contextlib import AsyncExitStack, ExitStack, aclosing, asynccontextmanager, contextmanager
from datetime import timedelta

import psycopg
import pytest
from psycopg.sql import SQL

from blocks.source_database import SourceFailed, query_rows
from sellerflow.core.threads import run_in_daemon_thread
from sellerflow.errors import WarehouseError, WarehouseUnavailable
from sellerflow.settings.sources import FeedSource
from sellerflow.warehouse.backup import back_up
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.locks import lock_transaction
from sellerflow.warehouse.private import PrivatePostgres
from sellerflow.warehouse.server import LOCK_WAIT, MAX_SILENCE
from tests.support.commands import wait_until
from tests.support.servers.pgbouncer import pgbouncer
from tests.support.servers.proxy import Proxy
from tests.support.services import query

ONE = SQL("SELECT 1")
LONGER_THAN_SILENCE = MAX_SILENCE.seconds + 2


@contextmanager
def stopped(*pids):
    with ExitStack() as stack:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
            stack.callback(os.kill, pid, signal.SIGCONT)
        yield


def frozen(server):
    others = query(
        server.start(),
        "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
    )
    return stopped(int((server.data / "postmaster.pid").read_text().split()[0]), *(row.pid for row in others))


@asynccontextmanager
async def expect_no_answer():
    with pytest.raises(WarehouseUnavailable, match="it does not answer"):
        yield


async def each_call_to_a_frozen_server_ends(server, sellerflow, webhook):
    url, freeze, ready = server.start(), asyncio.Event(), asyncio.Semaphore(0)

    async def until_frozen():
        ready.release()
        await freeze.wait()

    async def statement(warehouse):
        async with warehouse.transaction() as session:
            await until_frozen()
            await session.fetch(ONE)

    async def commit(warehouse):
        async with warehouse.transaction():
            await until_frozen()

    async def copy(warehouse):
        async with warehouse.transaction() as session:
            await session.execute(SQL("CREATE TEMPORARY TABLE rows (line text)"))
            async with session.connection.cursor().copy("COPY rows FROM STDIN") as stream:
                await until_frozen()
                await stream.write(b"a row\n" * 1_000_000)

    async def under_a_lock_on_another_connection(warehouse):
        async with warehouse.dedicated() as session, session.connection.transaction():
            await statement(warehouse)

    async def a_long_queue(warehouse):
        await until_frozen()
        calls = await asyncio.gather(*(warehouse.fetch(ONE) for _ in range(200)), return_exceptions=True)
        assert all(isinstance(each, WarehouseUnavailable) for each in calls)
        raise calls[-1]

    async def a_backup(_):
        await until_frozen()
        await asyncio.to_thread(back_up, server, sellerflow.folder / "dump")

    async def ends(call):
        async with expect_no_answer(), aclosing(Warehouse(url)) as warehouse:
            await call(warehouse)

    async def a_rollback_keeps_its_cause():
        with pytest.raises(WarehouseUnavailable) as raised:
            async with aclosing(Warehouse(url)) as warehouse, warehouse.transaction():
                await until_frozen()
                raise WarehouseUnavailable("the cause")
        assert str(raised.value) == "the cause"

    async def command(name):
        await until_frozen()
        result = await asyncio.to_thread(sellerflow, name)
        assert result.returncode == 1 and "it does not answer" in result.stderr

    async def a_feed_source():
        await until_frozen()
        with pytest.raises(SourceFailed, match="timeout"):
            await run_in_daemon_thread(lambda: list(query_rows(FeedSource(query="SELECT 1", url=url), "key")))

    calls = [statement, commit, copy, under_a_lock_on_another_connection, a_long_queue, a_backup]
    waits = [
        *map(ends, calls),
        a_rollback_keeps_its_cause(),
        a_feed_source(),
        command("status"),
        command("freshness"),
    ]
    running = asyncio.gather(*waits)
    for _ in waits:
        await ready.acquire()
    with frozen(server):
        freeze.set()
        await running
    assert webhook.titles == ["the database is down"]
    assert not (sellerflow.folder / "dump").exists()


async def one_frozen_connection_ends_and_spares_the_work_beside_it(url):
    async def stuck():
        async with AsyncExitStack() as stack, expect_no_answer(), warehouse.transaction() as session:
            stack.enter_context(stopped(session.connection.pid))
            await session.fetch(ONE)

    async with aclosing(Warehouse(url)) as warehouse:
        await asyncio.gather(stuck(), warehouse.fetch(SQL(f"SELECT pg_sleep({LONGER_THAN_SILENCE})")))


async def an_answer_that_trickles_ends(database):
    with Proxy(database) as proxy:
        async with (
            expect_no_answer(),
            aclosing(Warehouse(proxy.url)) as warehouse,
            warehouse.transaction() as session,
        ):
            proxy.rates[0]["down"] = 1
            await session.fetch(SQL("SELECT repeat('x', 1000)"))


async def a_load_over_a_slow_line_is_finished(database):
    with Proxy(database) as proxy:
        async with aclosing(Warehouse(proxy.url)) as warehouse, warehouse.transaction() as session:
            await session.execute(SQL("CREATE TEMPORARY TABLE rows (line text)"))
            async with session.connection.cursor().copy("COPY rows FROM STDIN") as stream:
                proxy.rates[0]["up"] = 65536
                for _ in range(LONGER_THAN_SILENCE):
                    await stream.write(b"x" * 65535 + b"\n")
            assert len(await session.fetch(SQL("SELECT FROM rows"))) == LONGER_THAN_SILENCE


async def long_work_is_finished(url):
    async with aclosing(Warehouse(url)) as warehouse:
        await warehouse.fetch(SQL(f"SELECT pg_sleep({LONGER_THAN_SILENCE})"))


async def a_pause_of_the_process_is_not_blamed_on_the_server(url):
    asyncio.get_running_loop().call_later(1, time.sleep, LONGER_THAN_SILENCE)
    async with aclosing(Warehouse(url)) as warehouse:
        await warehouse.fetch(SQL(f"SELECT pg_sleep({LONGER_THAN_SILENCE + 2})"))


async def work_past_the_limit_ends_on_the_server_too(database):
    with pytest.raises(WarehouseError, match="did not end within 1s"):
        async with aclosing(Warehouse(database)) as warehouse, warehouse.transaction() as session:
            session.connection.limit, pid = timedelta(seconds=1), session.connection.pid
            await session.fetch(SQL("SELECT pg_sleep(600)"))
    wait_until(lambda: not query(database, "SELECT FROM pg_stat_activity WHERE pid = %s", pid), 10)


async def test_a_frozen_server_ends_every_call_and_a_working_one_ends_none(
    database, shop, sellerflow, webhook, tmp_path
):
    server = PrivatePostgres(tmp_path / "home")
    sellerflow.write_settings({**shop.amazon.settings(), "alerts": {"urls": [webhook.url]}})
    with ExitStack() as stack:
        stack.callback(server.stop)
        query(database, "CREATE ROLE one_connection LOGIN CONNECTION LIMIT 1")
        stack.callback(query, database, "DROP ROLE one_connection")
        full_pooler = stack.enter_context(pgbouncer(database, pool_mode="session", default_pool_size=2))
        async with asyncio.timeout(120), asyncio.TaskGroup() as group:
            for case in (
                each_call_to_a_frozen_server_ends(server, sellerflow, webhook),
                one_frozen_connection_ends_and_spares_the_work_beside_it(database),
                an_answer_that_trickles_ends(database),
                a_load_over_a_slow_line_is_finished(database),
                long_work_is_finished(full_pooler),
                long_work_is_finished(f"{database}&user=one_connection"),
                asyncio.to_thread(asyncio.run, a_pause_of_the_process_is_not_blamed_on_the_server(database)),
                work_past_the_limit_ends_on_the_server_too(database),
            ):
                group.create_task(case)


@pytest.mark.skipif(not hasattr(socket, "TCP_KEEPIDLE"), reason="this system has another name for it")
@pytest.mark.parametrize(("options", "seconds"), [("", 60), ("?keepalives_idle=20", 20)])
async def test_an_idle_connection_is_kept_known_to_firewalls(database, options, seconds):
    with Proxy(database) as proxy:
        async with aclosing(Warehouse(proxy.url + options)) as warehouse, warehouse.dedicated() as session:
            with socket.socket(fileno=os.dup(session.connection.fileno())) as duplicate:
                assert duplicate.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == seconds


def test_a_query_to_import_has_the_limit_of_a_source(shop, sellerflow):
    shop.configure(feeds={"source_timeout": 0.5})
    sellerflow.write_settings(shop.values)

    result = sellerflow("ads", "import", "--query", "SELECT pg_sleep(600)")

    assert result.returncode == 1 and "feeds.source_timeout" in result.stderr


async def test_a_wait_for_a_lock_has_a_limit_and_the_roles_own_is_kept(database):
    async def limit(warehouse):
        return (await warehouse.fetch_one(SQL("SELECT current_setting('lock_timeout')::interval")))[0]

    async with aclosing(Warehouse(database)) as warehouse:
        assert await limit(warehouse) == LOCK_WAIT
    with psycopg.connect(database) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(hashtextextended('held', 0))")
        async with aclosing(Warehouse(f"{database}&options=-clock_timeout%3D100")) as warehouse:
            with pytest.raises(WarehouseUnavailable, match=r"waiting for a lock.*pg_locks"):
                async with warehouse.transaction() as session:
                    await session.lock("held")
            with pytest.raises(WarehouseUnavailable, match='kept the database lock "held"'):
                async with warehouse.transaction() as session:
                    await lock_transaction(session, "held", timedelta(seconds=0.1))

"""Behind a real PgBouncer."""

import asyncio
from contextlib import ExitStack, aclosing

import psycopg
import pytest
from psycopg.sql import SQL

from sellerflow.errors import WarehouseError
from sellerflow.runtime import open_runtime
from sellerflow.warehouse.connection import Warehouse
from tests.support.servers.pgbouncer import pgbouncer
from tests.support.services import query
from tests.support.shop import failures

pytestmark = pytest.mark.slow

SET_BY_A_SESSION = "SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'"


def hold_backends(stack, url, count):
    connections = [stack.enter_context(psycopg.connect(url)) for _ in range(count)]
    return [connection.execute(SET_BY_A_SESSION).fetchall() for connection in connections]


async def assert_refused(url):
    async with aclosing(Warehouse(url)) as warehouse:
        with pytest.raises(WarehouseError, match=r"pooler in transaction.*session-mode URL"):
            await warehouse.fetch(SQL("SELECT 1"))


@pytest.mark.parametrize(("backends", "round_robin"), [(1, 0), (2, 0), (2, 1), (3, 1), (4, 1)])
async def test_an_idle_pooler_in_transaction_mode_is_refused_and_left_clean(database, backends, round_robin):
    options = {"pool_mode": "transaction", "default_pool_size": backends, "server_round_robin": round_robin}
    with pgbouncer(database, **options) as url:
        with ExitStack() as stack:
            before = hold_backends(stack, url, backends)

        await assert_refused(url)

        with ExitStack() as stack:
            assert hold_backends(stack, url, backends) == before
        assert query(database, "SELECT FROM pg_locks WHERE locktype = 'advisory'") == []


@pytest.mark.parametrize("mode", ["transaction", "statement"])
async def test_a_busy_one_is_refused_every_time(database, mode):
    with pgbouncer(database, pool_mode=mode, default_pool_size=4) as url:
        await asyncio.gather(*(assert_refused(url) for _ in range(20)))


async def test_a_night_and_feeds_work_in_session_mode(merchant, shop):
    with pgbouncer(shop.database, pool_mode="session") as url:
        shop.configure(database_url=url)
        assert not failures(await shop.night()) and shop.stored()

        merchant.values["database_url"] = url
        merchant.set()
        async with open_runtime(merchant.runtime.settings, merchant.clock) as merchant.runtime:
            await merchant.stock({merchant.sku: 0})
            await asyncio.gather(merchant.send(), merchant.send())
        assert merchant.applied("quantity") == [0]

"""A run's senders share a few connections. Each account still has one sender, and none waits for another."""

import asyncio
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing
from unittest.mock import patch

import psycopg
import pytest

from sellerflow.errors import WarehouseUnavailable
from sellerflow.feeds.record.sources import record_source
from sellerflow.feeds.send.lock_connection import hold_lock
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.warehouse.connection import MAX_CONNECTIONS, Warehouse
from tests.support.services import query

ACCOUNTS = [f"shop{number}" for number in range(100)]
OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
OLD_RELEASES_LOCK = "SELECT pg_try_advisory_lock(hashtextextended('sellerflow feed sender ' || %s, 0))"


@pytest.fixture
async def warehouse(database):
    async with aclosing(Warehouse(database)) as warehouse:
        yield warehouse


def locked(database, accounts=ACCOUNTS):
    """The accounts that another process could not send for."""
    with psycopg.connect(database, autocommit=True) as other:
        refused = {each for each in accounts if not other.execute(OLD_RELEASES_LOCK, [each]).fetchone()[0]}
        other.execute("SELECT pg_advisory_unlock_all()")
    return refused


async def hold_all(stack, warehouse, accounts=ACCOUNTS):
    return await asyncio.gather(*(stack.enter_async_context(hold_lock(warehouse, each)) for each in accounts))


async def test_a_hundred_locks_take_one_connection_and_each_is_freed_alone(warehouse, database):
    async with AsyncExitStack() as stack:
        assert all(await hold_all(stack, warehouse, ACCOUNTS[1:]))
        async with hold_lock(warehouse, ACCOUNTS[0]):
            assert len(query(database, f"SELECT {OTHERS}")) == 1
            assert locked(database) == {*ACCOUNTS}
        assert locked(database) == {*ACCOUNTS[1:]}
    assert not locked(database)
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_second_sender_of_the_same_run_is_refused_and_frees_nothing(warehouse, database):
    async with AsyncExitStack() as stack:
        assert sum(map(bool, await hold_all(stack, warehouse, ["shop0"] * 3))) == 1
        async with hold_lock(warehouse, "shop0") as lock:
            assert lock is None
        assert locked(database) == {"shop0"}
    assert not locked(database)


async def test_two_runs_divide_the_accounts_between_them(warehouse, database):
    async with aclosing(Warehouse(database)) as other, AsyncExitStack() as stack:
        await hold_all(stack, other, ACCOUNTS[:60])
        assert [*map(bool, await hold_all(stack, warehouse))] == [False] * 60 + [True] * 40


async def test_a_silent_holder_is_waited_for_and_delays_no_other_account(warehouse, database):
    async with AsyncExitStack() as stack:
        with psycopg.connect(database, autocommit=True) as old_release:
            old_release.execute(OLD_RELEASES_LOCK, ["shop0"])
            waiting = asyncio.create_task(hold_all(stack, warehouse, ["shop0"]))
            assert all(await hold_all(stack, warehouse, ACCOUNTS[1:]))
            assert not waiting.done()
        assert all(await waiting)


async def test_a_sender_that_is_cancelled_at_any_step_frees_its_lock_and_no_other(warehouse, database):
    async def sender(has_locked):
        async with hold_lock(warehouse, "shop1") as lock:
            has_locked.append(bool(lock))

    async with hold_lock(warehouse, "shop0"):
        steps, has_locked = 0, []
        while not has_locked:
            task = asyncio.create_task(sender(has_locked))
            for _ in range(steps := steps + 1 + steps // 4):
                await asyncio.sleep(0)
            while task.cancel():
                await asyncio.sleep(0)
        assert has_locked == [True]
        async with hold_lock(warehouse, "shop1") as lock:
            assert lock
        assert locked(database) == {"shop0"}


async def test_after_a_lost_connection_a_new_sender_gets_a_lock_that_the_old_one_cannot_free(
    warehouse, database
):
    async with AsyncExitStack() as stack:
        async with hold_lock(warehouse, "shop0"):
            query(database, f"SELECT pg_terminate_backend(pid, 5000) {OTHERS}")
            assert all(await hold_all(stack, warehouse, ["shop0", "shop1"]))
        assert locked(database) == {"shop0", "shop1"}


async def test_a_database_that_refuses_fails_every_sender_after_one_try(warehouse):
    refusal = psycopg.OperationalError("too many clients")
    with patch("sellerflow.warehouse.server.Connection.connect", side_effect=refusal) as connect:
        senders = (hold_lock(warehouse, each).__aenter__() for each in ACCOUNTS)
        errors = await asyncio.gather(*senders, return_exceptions=True)
    assert {isinstance(error, WarehouseUnavailable) for error in errors} == {True}
    assert connect.call_count == 1


async def test_a_pause_reaches_only_its_own_sender(warehouse, database):
    async with hold_lock(warehouse, "shop0") as paused, hold_lock(warehouse, "shop1") as other:
        query(database, "INSERT INTO sellerflow.feed_pauses (account, paused_at) VALUES ('shop0', now())")
        await asyncio.wait_for(paused.wait(), 30)
        assert not other.is_set()


async def test_waiting_for_an_accounts_rows_keeps_no_connection_from_other_accounts(merchant, database):
    async def write(account):
        async with account_transaction(merchant.runtime, account):
            pass

    with psycopg.connect(database) as enqueue:
        enqueue.execute("SELECT pg_advisory_xact_lock(hashtextextended('sellerflow feed items shop0', 0))")
        waiting = asyncio.gather(*(write("shop0") for _ in range(MAX_CONNECTIONS)))
        await asyncio.wait_for(asyncio.create_task(write("shop1")), 20)
        assert not waiting.done()
    await waiting


@pytest.mark.usefixtures("default_settings")
async def test_no_pooled_connection_is_held_during_a_call_to_amazon(merchant):
    async def use_the_pool(request):
        await asyncio.wait_for(merchant.query("SELECT"), 20)

    with patch("sellerflow.warehouse.connection.MAX_CONNECTIONS", 1):
        pool_of_one = Warehouse(merchant.values["database_url"])
    merchant.runtime.http.event_hooks["request"].append(use_the_pool)
    async with aclosing(pool_of_one) as merchant.runtime.warehouse:
        merchant.set(patch_below=2)
        await merchant.stock({merchant.sku: 0})
        wanted = await merchant.reprice("1.05", merchant.skus[:3])
        assert not (await merchant.send()).failures
        assert not (await merchant.audit()).failures
    assert merchant.amazon.count("create_feed") == merchant.amazon.count("patch_listing") == 1
    assert merchant.quantity() == 0 and wanted.items() <= merchant.live_prices().items()


@pytest.fixture
async def stalling_query(merchant):
    """Starts to record a query that gives one row and then hangs. `begun` has the database of each one that ran."""
    released, recordings = threading.Event(), []

    def rows(database, row):
        start.begun.append(database)
        yield row
        released.wait(60)

    async def start(kind, database):
        merchant.set_account(sources={kind: {"query": "SELECT", "block": database}})
        values = {"inventory": {"quantity": 1}, "price": {"marketplace": "DE", "price": 20}}[kind]
        query = rows(database, {"sku": merchant.skus[1], **values})
        recordings.append(asyncio.create_task(record_source(merchant.runtime, "eu", kind, query)))
        await asyncio.sleep(0)

    async def wait_for(count):
        while len(start.begun) < count:
            await asyncio.sleep(0.01)

    start.begun, start.wait_for = [], lambda count: asyncio.wait_for(wait_for(count), 20)
    yield start
    released.set()
    await asyncio.gather(*recordings)


@pytest.mark.parametrize("kind", ["inventory", "price"])
async def test_slow_sources_keep_no_connection_or_thread_from_a_sell_out(
    merchant, stalling_query, tmp_path, kind
):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
    for number in range(MAX_CONNECTIONS):
        await stalling_query(kind, f"erp-{number}")
    await stalling_query.wait_for(MAX_CONNECTIONS)

    merchant.save(merchant.source("inventory", tmp_path / "stock.csv"), f"sku,quantity\n{merchant.sku},0")
    async with asyncio.timeout(20):
        await merchant.record_source("inventory")
        assert not (await merchant.send()).failures
    assert merchant.quantity() == 0


async def test_a_database_gets_only_a_few_queries_at_once(stalling_query):
    for database in ["erp"] * 6 + ["other"]:
        await stalling_query("inventory", database)
    await stalling_query.wait_for(5)
    await asyncio.sleep(0.2)
    assert Counter(stalling_query.begun) == {"erp": 4, "other": 1}

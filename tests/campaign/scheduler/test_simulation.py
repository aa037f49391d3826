import asyncio
import socket
import time
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from tests.campaign.scheduler.simulation import Simulation

START = datetime(2026, 11, 2, tzinfo=UTC)
_LOCK = "SELECT pg_advisory_lock(%s)"


def run_with_connections(database, count, work, seed=1):
    async def run():
        async with AsyncExitStack() as stack:
            connections = [
                await psycopg.AsyncConnection.connect(database, autocommit=True) for _ in range(count)
            ]
            for connection in connections:
                stack.push_async_callback(connection.close)
            return await work(*connections)

    return Simulation(seed, START).run(run())


def test_the_seed_decides_the_order_of_statements_and_their_speed_does_not(database):
    def order(seed, slow):
        ended = []

        async def work(number, connection):
            for _ in range(5):
                await connection.execute("SELECT pg_sleep(%s)", [0.015 * (number == slow)])
                ended.append(number)

        run_with_connections(
            database, 2, lambda one, other: asyncio.gather(work(0, one), work(1, other)), seed
        )
        return ended

    assert order(1, slow=0) == order(1, slow=1) != order(2, slow=0)


def test_a_blocked_statement_goes_on_when_the_holder_closes_and_can_be_cancelled(database):
    async def work(holder, cancelled, waiter):
        await holder.execute(_LOCK, [1])
        first, second = (asyncio.create_task(each.execute(_LOCK, [1])) for each in (cancelled, waiter))
        await asyncio.sleep(1)
        first.cancel()
        await asyncio.sleep(1)
        assert first.cancelled() and not second.done()
        await holder.close()
        await second
        return await (await cancelled.execute("SELECT pg_try_advisory_lock(1)")).fetchone()

    assert run_with_connections(database, 3, work) == (False,)


@pytest.mark.parametrize(
    ("last", "is_kept"),
    [("SELECT", True), ("BEGIN", False), ("SELECT pg_terminate_backend(pg_backend_pid())", False)],
)
def test_a_connection_inherits_an_idle_backend_but_nothing_of_its_session(database, last, is_kept):
    left = """
        SELECT current_setting('lock_timeout'), to_regclass('scratch'),
            (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory')
    """

    async def work(first):
        pid = first.info.backend_pid
        await first.execute("SET lock_timeout = 5; CREATE TEMP TABLE scratch (); SELECT pg_advisory_lock(1)")
        assert await (await first.execute(left)).fetchone() == ("5ms", "scratch", 1)
        with suppress(psycopg.errors.AdminShutdown):
            await first.execute(last)
        await first.close()
        with pytest.raises(psycopg.OperationalError, match="closed"):
            await first.execute("SELECT")
        async with await psycopg.AsyncConnection.connect(database) as second:
            return second.info.backend_pid == pid, await (await second.execute(left)).fetchone()

    assert run_with_connections(database, 1, work) == (is_kept, ("0", None, 0))


def test_postgres_still_ends_a_deadlock(database):
    async def cross(connection, first, second):
        await connection.execute("SET deadlock_timeout = '100ms'")
        async with connection.transaction():
            await connection.execute("SELECT pg_advisory_xact_lock(%s)", [first])
            await asyncio.sleep(1)
            await connection.execute("SELECT pg_advisory_xact_lock(%s)", [second])

    outcomes = run_with_connections(
        database,
        2,
        lambda one, other: asyncio.gather(cross(one, 1, 2), cross(other, 2, 1), return_exceptions=True),
    )

    assert {type(outcome) for outcome in outcomes} == {type(None), psycopg.errors.DeadlockDetected}


def test_the_clock_waits_for_threads_and_polls_but_not_for_a_heartbeat():
    simulation = Simulation(1, START)

    async def work():
        sleeper = asyncio.create_task(simulation.clock.sleep(timedelta(hours=1)))
        await asyncio.to_thread(time.sleep, 0.01)
        await asyncio.sleep(0.2)
        assert not sleeper.done()
        await asyncio.sleep(0.5)
        return simulation.clock.now()

    assert simulation.run(work()) == START + timedelta(hours=1)


def test_a_socket_that_the_scheduler_does_not_know_is_refused():
    async def work():
        one, other = socket.socketpair()
        with one, other:
            asyncio.get_running_loop().add_reader(one, print)

    with pytest.raises(RuntimeError, match="not steps"):
        Simulation(1, START).run(work())


def test_a_hang_fails_at_once_and_shows_where_each_task_waits(capsys):
    async def wait_for_nobody():
        await asyncio.Event().wait()

    with pytest.raises(RuntimeError, match="every task waits"):
        Simulation(1, START).run(wait_for_nobody())

    assert "wait_for_nobody" in capsys.readouterr().out

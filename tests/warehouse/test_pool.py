"""The pool checks a connection before it lends it, and spends no round trip on one that has just answered."""

import asyncio
from contextlib import aclosing
from unittest.mock import patch

import pytest
from psycopg.sql import SQL

from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.server import Connection
from tests.support.services import query

PID = SQL("SELECT pg_backend_pid() AS pid")


@pytest.mark.parametrize(("idle_seconds", "round_trips"), [(0, 1), (60, 2)])
async def test_only_a_connection_that_has_been_idle_is_pinged(database, idle_seconds, round_trips):
    loop = asyncio.get_running_loop()
    async with aclosing(Warehouse(database)) as warehouse:
        first = await warehouse.fetch_one(PID)
        with (
            patch.object(loop, "time", return_value=loop.time() + idle_seconds),
            patch.object(Connection, "execute", autospec=True, side_effect=Connection.execute) as execute,
        ):
            assert await warehouse.fetch_one(PID) == first
    assert execute.call_count == round_trips


async def test_connections_that_ended_a_moment_after_their_last_use_fail_no_statement(database):
    async with aclosing(Warehouse(database)) as warehouse:
        ended = set(await asyncio.gather(*(warehouse.fetch_one(PID) for _ in range(3))))
        for row in ended:
            query(database, "SELECT pg_terminate_backend(%s, 5000)", row.pid)
        assert not ended & set(await asyncio.gather(*(warehouse.fetch_one(PID) for _ in range(3))))

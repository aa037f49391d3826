"""A stalled process delays no sell-out. This waits in real time, so one test covers every way to stall."""

import asyncio
import os
import signal
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psycopg

from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from sellerflow.feeds.send.sender import send
from sellerflow.runtime import open_runtime
from sellerflow.sandbox import Sandbox
from sellerflow.settings import parse_settings
from tests.support.commands import BIN, wait_until
from tests.support.services import query

ACCOUNTS = {"recording": ["DE"], "copying": ["FR"], "sending": ["IT"]}
BLOCKED = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
SENDER_THAT_STOPS_AT_ITS_PATCH = """
import asyncio, os, signal
from sellerflow.feeds.send.sender import send
from sellerflow.runtime import open_runtime
from sellerflow.settings import load_settings

async def stop(request):
    if request.method == "PATCH":
        os.kill(os.getpid(), signal.SIGSTOP)

async def main():
    async with open_runtime(load_settings()) as runtime:
        runtime.http.event_hooks["request"].append(stop)
        await send(runtime, "sending")

asyncio.run(main())
"""


async def test_a_suspended_enqueue_copy_or_sender_blocks_no_sell_out(sellerflow, database):
    async def stock(account, quantity):
        rows = [{"sku": sku, "quantity": quantity}]
        await record(runtime, account, "inventory", read_input(runtime, account, "inventory", rows))

    async def sell_out(account):
        await stock(account, 0)
        await send(runtime, account)
        return amazon.sp_api.catalogue.quantity(account, sku)

    with Sandbox(accounts=ACCOUNTS) as amazon, ExitStack() as stack:
        sku = amazon.sp_api.catalogue.skus("sending")[0]
        values = {
            "database_url": database,
            "feeds": {"max_wait": 0},
            **amazon.settings(ads=False, sp_api=True),
        }
        sellerflow.write_settings(values)
        (sellerflow.folder / "stock.csv").write_text(f"sku,quantity\n{sku},9\n")
        async with open_runtime(parse_settings(values)) as runtime:
            await stock("sending", 7)
            python = replace(sellerflow, program=BIN / "python")
            sender = stack.enter_context(python.start("-c", SENDER_THAT_STOPS_AT_ITS_PATCH))
            stack.callback(sender.kill)
            assert os.WIFSTOPPED(os.waitpid(sender.pid, os.WUNTRACED)[1])

            # The command is caught under the account's lock by making it wait for a table.
            with psycopg.connect(database) as obstacle:
                obstacle.execute("LOCK sellerflow.feed_loads IN SHARE MODE")
                command = sellerflow.start(
                    "feeds", "enqueue", "inventory", Path("stock.csv"), "--account", "recording"
                )
                enqueue = stack.enter_context(command)
                stack.callback(enqueue.kill)
                wait_until(lambda: query(database, BLOCKED))
                enqueue.send_signal(signal.SIGSTOP)

            copier = psycopg.connect(database)
            stack.callback(copier.close)
            copier.execute(
                "SELECT pg_advisory_xact_lock(hashtextextended('sellerflow feed items copying', 0))"
            )
            copier.execute("CREATE TEMPORARY TABLE half (sku text)")
            copier.pgconn.exec_(b"COPY half FROM STDIN")

            async with asyncio.timeout(60):
                assert await asyncio.gather(*map(sell_out, ACCOUNTS)) == [0, 0, 0]

            enqueue.send_signal(signal.SIGCONT)
            assert "Run it again" in enqueue.communicate()[1] and enqueue.returncode == 1

"""Real temporary servers, on a home that is new."""

import os
import sqlite3
import sys
from contextlib import closing
from subprocess import PIPE, Popen

import pytest

COMMAND = """
import asyncio, os, sys
from pathlib import Path
from deployments.server.environment import NO_TELEMETRY, ignore_profile
from deployments.server.watchdog import while_prefect_answers

ignore_profile(Path("prefect").absolute())
os.environ |= NO_TELEMETRY | {"PREFECT_LOGGING_LEVEL": "ERROR"}

async def work():
    from prefect import flow, task

    @task
    async def step():
        pass

    @flow
    async def steps():
        await asyncio.gather(*(step() for _ in range(40)))

    await steps()

while_prefect_answers(work)
print("done", flush=True)
sys.stdin.read()
"""


@pytest.mark.release
def test_two_commands_start_at_once_store_every_state_and_leave_no_server_even_if_killed(tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    # No timer stores the last batch, so the server must do that as it stops.
    env["PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL"] = "3600"
    options = {"cwd": tmp_path, "env": env, "stdin": PIPE, "stdout": PIPE, "text": True}
    command = [sys.executable, "-c", COMMAND]
    with Popen(command, **options) as ended, Popen(command, **options) as killed:
        assert [ended.stdout.readline(), killed.stdout.readline()] == ["done\n", "done\n"]
        killed.kill()
        # A server shares its command's output, which therefore ends only when both have gone.
        killed.communicate(timeout=60)
        ended.communicate(timeout=60)

    assert ended.returncode == 0
    with closing(sqlite3.connect(tmp_path / "prefect/prefect.db")) as database:
        states = database.execute("SELECT state_type, count(*) FROM task_run GROUP BY 1").fetchall()
    assert states == [("COMPLETED", 80)]

"""What a signal does to a command's flow and to its temporary server."""

import os
import signal
import subprocess
import sys

import pytest
from prefect.server.api.server import SubprocessASGIServer

from deployments.server.process import start_temporary_server
from sellerflow.core.threads import run_in_daemon_thread
from tests.support import forking

PROGRAM = """
import asyncio, os, signal, sys
from prefect import flow
from flows.context import RunContext
from deployments.server.watchdog import while_prefect_answers
from deployments.local.runs import run_flow

async def stop():
    os.kill(os.getpid(), signal.SIGTERM)

@flow
async def waiting(place: str):
    if place == "callback":
        asyncio.get_running_loop().call_soon(os.kill, os.getpid(), signal.SIGTERM)
    else:
        await asyncio.gather(stop(), return_exceptions=True)
    await asyncio.sleep(60)

signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
while_prefect_answers(lambda: run_flow("__main__.waiting", RunContext(None), place=sys.argv[1]))
"""


@pytest.mark.parametrize("place", ["callback", "task"])
def test_a_sigterm_that_asyncio_would_swallow_still_ends_the_run(prefect_api, tmp_path, place):
    (tmp_path / "program.py").write_text(PROGRAM)
    env = os.environ | {"PREFECT_API_URL": prefect_api}

    with forking.start(["program.py", place], env=env, cwd=tmp_path) as run:
        _, errors = run.communicate()

    assert run.returncode == 143, errors
    assert "Finished in state Crashed" in errors


async def test_the_temporary_server_outlives_the_terminals_ctrl_c(monkeypatch):
    # A brief program stands in for the server, which takes many seconds to start.
    program, ends = [sys.executable, "-c", "import os; os.kill(os.getpid(), 2)"], []
    monkeypatch.setattr(SubprocessASGIServer, "start", lambda _: ends.append(subprocess.call(program)))

    await run_in_daemon_thread(start_temporary_server)

    assert ends == [0]
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, ())

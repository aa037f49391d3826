"""What a signal does to a command's flow and to its temporary server."""

import os
import signal

import httpx
import pytest

from deployments.server import process
from sellerflow.core.threads import run_in_daemon_thread
from tests.support import forking

INTERRUPTED_SERVER = """
import os, socket, sys
os.kill(os.getpid(), 2)
connection, _ = socket.socket(fileno=int(sys.argv[1])).accept()
connection.recv(65536)
connection.sendall(b"HTTP/1.1 204 No Content\\r\\n\\r\\n")
"""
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


@pytest.fixture
def start_stand_in(monkeypatch):
    """Starts a brief program in place of the temporary server, which takes many seconds to start."""

    def start(program):
        monkeypatch.setattr(process, "_PROGRAM", ("-c", program))
        return run_in_daemon_thread(process.start_temporary_server)

    yield start
    process.stop_temporary_server()


async def test_the_temporary_server_outlives_the_terminals_ctrl_c(start_stand_in):
    assert (await start_stand_in(INTERRUPTED_SERVER)).startswith("http://127.0.0.1:")
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, ())


async def test_a_temporary_server_that_dies_as_it_starts_is_not_waited_for(start_stand_in):
    with pytest.raises(httpx.NetworkError):
        await start_stand_in("exit(1)")


async def test_prefects_variable_sets_how_long_a_temporary_server_may_take(start_stand_in, monkeypatch):
    monkeypatch.setenv("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "1")

    with pytest.raises(httpx.ReadTimeout):
        await start_stand_in("import time; time.sleep(5)")

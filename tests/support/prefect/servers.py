"""Real Prefect servers: one that the tests of a process share, and others for tests that kill theirs."""

import fcntl
import os
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest

from tests.support.commands import BIN, answers, wait_until
from tests.support.servers.ports import free_port
from tests.support.services import create_database

_PROMPT = {
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_EVENTS_PROACTIVE_GRANULARITY": "PT1S",
    # Or every deploy would make runs that nobody executes. A test that wants them calls `scheduled_runs`.
    "PREFECT_SERVER_SERVICES_SCHEDULER_ENABLED": "false",
}


class PrefectServer:
    def __init__(self, home, *, ui=False, **env):
        self.home, self._env, self._port, self._ui = home, env, free_port(), ui
        self.url = f"http://127.0.0.1:{self._port}/api"
        self._env |= {"PREFECT_UI_API_URL": self.url, "PREFECT_UI_STATIC_DIRECTORY": str(home / "ui")}

    def start(self):
        options = ["--host", "127.0.0.1", "--port", str(self._port), "--ui" if self._ui else "--no-ui"]
        with (self.home / "server.log").open("a") as log:
            self.process = subprocess.Popen(
                [BIN / "prefect", "server", "start", *options],
                env=os.environ | {"PREFECT_HOME": str(self.home)} | self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        wait_until(lambda: answers(f"{self.url}/health") or self.process.poll() is not None)
        assert self.process.poll() is None, (self.home / "server.log").read_text()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.wait()

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


@contextmanager
def prefect_server(home, **options):
    server = PrefectServer(home, **options)
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def prefect_database(tmp_path_factory, worker_id):
    """A prefect.db that Prefect has migrated and that holds nothing. A server starts ten seconds sooner on a copy.

    The first process of the suite that needs it makes it for all of them.
    """
    own = tmp_path_factory.getbasetemp()
    home = (own if worker_id == "master" else own.parent) / "prefect-template"
    home.mkdir(exist_ok=True)
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "empty.db").exists():
            with prefect_server(home), closing(sqlite3.connect(home / "prefect.db", timeout=60)) as database:
                database.execute("VACUUM INTO ?", [str(home / "empty.db")])
    return home / "empty.db"


@pytest.fixture(scope="session")
def shared_prefect(tmp_path_factory, postgres):
    """It keeps its state in Postgres, as in compose.yaml. On SQLite, a busy server answers 503."""
    database = create_database(postgres)
    options = _PROMPT | {"PREFECT_SERVER_DATABASE_CONNECTION_URL": database.replace("://", "+asyncpg://")}
    with prefect_server(tmp_path_factory.mktemp("prefect"), ui=True, **options) as server:
        server.database = database
        yield server


@pytest.fixture(scope="session")
def prefect_api(shared_prefect):
    """The API address of the shared server."""
    return shared_prefect.url

"""Real Prefect servers: one that the tests of a process share, and others for tests that kill theirs."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import httpx
import pytest

from tests.support.commands import BIN, answers, wait_until
from tests.support.ports import free_port

_PROMPT = {
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_EVENTS_PROACTIVE_GRANULARITY": "PT1S",
    "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "2",
}
_KINDS = (
    "automations",
    "deployments",
    "flows",
    "block_documents",
    "variables",
    "v2/concurrency_limits",
    "artifacts",
)


class PrefectServer:
    def __init__(self, home, *, ui=False, **env):
        self.home, self._env, self._port, self._ui = home, env, free_port(), ui
        self.url = f"http://127.0.0.1:{self._port}/api"
        self._home = home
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
def prefect_server(home, **env):
    server = PrefectServer(home, **env)
    try:
        server.start()
        yield server.url
    finally:
        server.stop()


@pytest.fixture(scope="session")
def shared_prefect(tmp_path_factory):
    server = PrefectServer(tmp_path_factory.mktemp("prefect"), ui=True, **_PROMPT)
    try:
        server.start()
        with closing(sqlite3.connect(server.home / "prefect.db", timeout=60)) as database:
            database.execute("VACUUM INTO ?", [str(server.home / "empty.db")])
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def prefect_api(shared_prefect):
    """The API address of the shared server."""
    return shared_prefect.url


@pytest.fixture(scope="session")
def prefect_database(shared_prefect):
    """A prefect.db that Prefect has migrated and that holds nothing. A server starts sooner on a copy of it."""
    return shared_prefect.home / "empty.db"


def empty(url):
    """Delete all that a deploy or a run leaves on a server, apart from its events."""
    with httpx.Client(base_url=url, timeout=60) as api:
        while api.post("/flow_runs/bulk_delete", json={}).raise_for_status().json()["deleted"]:
            pass
        for kind in (*_KINDS, "work_pools"):
            while found := api.post(f"/{kind}/filter", json={}).raise_for_status().json():
                for each in found:
                    api.delete(f"/{kind}/{each['name' if kind == 'work_pools' else 'id']}")


@pytest.fixture(scope="module")
def empty_prefect(prefect_api):
    """The API address of the shared server, which is emptied before and after the module."""
    empty(prefect_api)
    yield prefect_api
    empty(prefect_api)

"""Running the installed command, and one real Prefect server for all the tests of a process."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
import tomlkit

from tests.support.services import free_port

BIN = Path(sys.executable).parent


def wait_until(condition, seconds=180, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(pause)
    return result


def answers(url):
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="session")
def prefect_api(tmp_path_factory):
    """The API address of a Prefect server."""
    with prefect_server(tmp_path_factory.mktemp("prefect")) as url:
        yield url


@contextmanager
def prefect_server(home, **env):
    port = free_port()
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(
            [BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port), "--no-ui"],
            env=os.environ | {"PREFECT_HOME": str(home)} | env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        url = f"http://127.0.0.1:{port}/api"
        wait_until(lambda: answers(f"{url}/health") or server.poll() is not None)
        assert server.poll() is None, (home / "server.log").read_text()
        yield url
    finally:
        server.terminate()
        server.wait()


@dataclass
class Command:
    """`sellerflow`, run in a folder of its own."""

    folder: Path
    env: dict
    program: Path = BIN / "sellerflow"

    def write_settings(self, values):
        (self.folder / "sellerflow.toml").write_text(tomlkit.dumps(values))

    def start(self, *arguments, **env):
        return subprocess.Popen(
            [self.program, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | self.env | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __call__(self, *arguments, **env):
        with self.start(*arguments, **env) as process:
            try:
                out, err = process.communicate()
            finally:
                process.terminate()
        assert "Traceback" not in out + err or "--verbose" in arguments, out + err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)


@pytest.fixture
def sellerflow(tmp_path):
    return Command(tmp_path, {"SELLERFLOW_HOME": str(tmp_path / "home"), "COLUMNS": "200"})

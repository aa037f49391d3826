"""`sellerflow up`: database, Prefect server and worker on this machine."""

import asyncio
import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from deployments import terminal
from deployments.deploy import deploy
from deployments.prefect_environment import NO_TELEMETRY
from sellerflow.errors import BadEdit, BadInput, Permanent, SettingsError
from sellerflow.settings import Settings
from sellerflow.warehouse.private import PrivatePostgres

_STARTING_SECONDS = 300
_STOPPING_SECONDS = 20
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Child:
    """A Prefect command in a process group of its own, so that the stack stops in order and leaves nothing."""

    def __init__(self, name: str, folder: Path, environment: Mapping[str, str], *arguments: str) -> None:
        self._name = name
        self._log = folder / f"{name}.log"
        if self._log.exists():
            self._log.replace(folder / f"{name}.previous.log")
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "prefect", "--no-prompt", name, "start", *arguments],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def check(self) -> None:
        if self._process.poll() is not None:
            raise Permanent(f"the Prefect {self._name} stopped by itself. See {self._log}")

    def wait_until(self, ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + _STARTING_SECONDS
        with terminal.working(f"Starting the Prefect {self._name}"):
            while not ready():
                self.check()
                if time.monotonic() > deadline:
                    raise Permanent(f"the Prefect {self._name} did not start in time. See {self._log}")
                time.sleep(0.5)

    def stop(self) -> None:
        for stop in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(self._process.pid, stop)
                self._process.wait(_STOPPING_SECONDS)


@dataclass(frozen=True)
class Stack:
    address: str
    children: tuple[_Child, ...]

    def serve(self, hint: str) -> None:
        """Wait for Ctrl-C. A part that dies ends the whole, so that a service manager restarts it."""
        terminal.show(f"sellerflow is up. The Prefect UI is at {self.address}", "bold green")
        terminal.show(f"{hint}\nStop it with Ctrl-C.")
        while True:
            for child in self.children:
                child.check()
            time.sleep(1)


@contextmanager
def local_stack(settings: Settings, port: int, *, overwrite: bool = False) -> Iterator[Stack]:
    """Start and deploy everything. Ctrl-C or SIGTERM ends the block quietly, and all of it stops."""
    if settings.pool.type != "process":
        raise SettingsError(
            "pool.type: `sellerflow up` runs a process worker. For others, use `sellerflow deploy`"
        )
    folder, address = settings.home / "server", f"http://127.0.0.1:{port}"
    for stop in _STOPS:
        if stop is not signal.SIGHUP or signal.getsignal(stop) is not signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as started:
        try:
            started.enter_context(_claimed(folder, port))
            environment = _point_prefect_at(folder, address)
            if not settings.database_url and not (postgres := PrivatePostgres(settings.home)).is_running():
                started.callback(postgres.stop)
                postgres.start()
            server = _Child("server", folder, environment, "--host", "127.0.0.1", "--port", str(port))
            started.callback(server.stop)
            server.wait_until(lambda: _answers(f"{address}/api/health"))
            pool = _deploy(settings, overwrite=overwrite)
            name = f"up-{os.getpid()}"
            worker = _Child(
                "worker", folder, environment, "--pool", pool, "--type", "process", "--name", name
            )
            started.callback(worker.stop)
            from deployments.provision.pool import live_workers

            worker.wait_until(lambda: name in (asyncio.run(live_workers(pool)) or ()))
            yield Stack(address, (server, worker))
        finally:
            # A second Ctrl-C would leave the rest running.
            for stop in _STOPS:
                signal.signal(stop, signal.SIG_IGN)
    terminal.show("Stopped.")


def _deploy(settings: Settings, *, overwrite: bool) -> str:
    """Returns the pool's name."""
    try:
        return asyncio.run(deploy(settings, overwrite=overwrite)).pool.name
    except BadEdit as error:
        # The UI must come up, since that is where the edit gets corrected.
        terminal.warn(f"nothing was deployed. {error}")
        return settings.pool.name


@contextmanager
def _claimed(folder: Path, port: int) -> Iterator[None]:
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise BadInput(
            f"cannot write to {folder}: {error.strerror}. Set SELLERFLOW_HOME to another place"
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"`sellerflow up` is already running for {folder.parent}") from None
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            raise BadInput(
                f"cannot use port {port}: {os.strerror(error.errno or 0)}. Choose one with --port"
            ) from None
        yield


def _point_prefect_at(folder: Path, address: str) -> dict[str, str]:
    """Set this process's environment, and return the children's."""
    os.environ.pop("PREFECT_API_KEY", None)
    if password := os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
        os.environ["PREFECT_API_AUTH_STRING"] = password
    os.environ |= {"PREFECT_HOME": str(folder), "PREFECT_API_URL": f"{address}/api"}
    for name in ("NO_PROXY", "no_proxy"):
        os.environ[name] = ",".join(
            filter(None, [os.environ.get(name) or os.environ.get(name.swapcase()), "127.0.0.1"])
        )
    defaults = {
        **NO_TELEMETRY,
        "PREFECT_UI_URL": address,
        "PREFECT_UI_STATIC_DIRECTORY": str(folder / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # Kept in memory, a lease would be forgotten in a power cut, and its deployment's one slot never freed.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
        # Prefect's default lets any page in the user's browser read the blocks.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"{address},{address.replace('127.0.0.1', 'localhost')}",
    }
    return defaults | dict(os.environ)


def _answers(url: str) -> bool:
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False

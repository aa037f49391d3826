"""`sellerflow up`: database, Prefect server and worker on this machine."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import httpx

from deployments.local.deploy import deploy
from deployments.output import terminal
from deployments.server.environment import (
    BATCHED_TASK_STATES,
    NO_TELEMETRY,
    ignore_profile,
    prepare_prefect,
    use_own_server,
)
from deployments.server.errors import PrefectUnavailable
from deployments.server.folder import local_login, lock_server_folder
from deployments.server.watchdog import while_prefect_answers
from sellerflow.errors import BadBlock, Permanent, SettingsError
from sellerflow.settings import Settings, settings_path
from sellerflow.warehouse.private import PrivatePostgres

_MAX_START_SECONDS = 300
_MAX_STOP_SECONDS = 20
_MAX_SILENCE_SECONDS = 60
"""Longer than other commands wait for the server, since giving up here also kills every run."""
_SERVER_LOGGING = {"PREFECT_LOGGING_SETTINGS_PATH": str(files("deployments") / "server-logging.yml")}
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _ChildProcess:
    """Runs a Python module in its own process group, which Ctrl-C does not reach and `stop` can end whole."""

    def __init__(self, name: str, folder: Path, environment: Mapping[str, str], *arguments: str) -> None:
        self._name = name
        self._log = folder / f"{name}.log"
        if self._log.exists():
            self._log.replace(folder / f"{name}.previous.log")
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", *arguments],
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

    async def wait_until(self, ready: Callable[[], Awaitable[bool]]) -> None:
        deadline = time.monotonic() + _MAX_START_SECONDS
        with terminal.spinner(f"Starting the Prefect {self._name}"):
            while not await ready():
                self.check()
                if time.monotonic() > deadline:
                    raise Permanent(f"the Prefect {self._name} did not start in time. See {self._log}")
                await asyncio.sleep(0.5)

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def stop(self) -> None:
        for stop in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(self._process.pid, stop)
                self._process.wait(_MAX_STOP_SECONDS)


@dataclass(frozen=True)
class Stack:
    address: str
    children: tuple[_ChildProcess, ...]

    def serve(self, hint: str) -> None:
        """Wait for Ctrl-C. Raises if a child dies or the server hangs, so that a service manager restarts all."""
        terminal.show(f"sellerflow is up. The Prefect UI is at {self.address}", "bold green")
        terminal.show(f"{hint}\nStop it with Ctrl-C.")
        while_prefect_answers(self._check_children, _MAX_SILENCE_SECONDS)

    async def _check_children(self) -> None:
        while True:
            for child in self.children:
                child.check()
            await asyncio.sleep(1)


def run_stack(settings: Settings, port: int, *, overwrite: bool) -> None:
    if not local_login(settings):
        terminal.warn(
            "the Prefect server has NO PASSWORD, so whoever reaches it can read your Amazon credentials. "
            "Set password under [server] in the settings"
        )
    if settings.server.allowed_hosts is None:
        terminal.warn(
            "the Prefect server answers under any host name, so a web page in your browser can reach it. "
            'Set allowed_hosts = ["127.0.0.1", "localhost"] under [server] in the settings'
        )
    with local_stack(settings, port, overwrite=overwrite) as stack:
        hint = f"For commands to show there too:\n  export PREFECT_API_URL={stack.address}/api"
        stack.serve(f"{_how_to_log_in(settings)}{hint}")


def _how_to_log_in(settings: Settings) -> str:
    """Say where the password is, but never print it: a service manager logs this output."""
    if os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
        return "Log in with the value of PREFECT_SERVER_API_AUTH_STRING.\n"
    if not settings.server.password:
        return ""
    variable = "SELLERFLOW_SERVER__PASSWORD"
    place = (
        variable if os.environ.get(variable) else f"password under [server] in {settings_path().absolute()}"
    )
    return f"Log in with admin:PASSWORD, where PASSWORD is the {place}\n"


@contextmanager
def local_stack(settings: Settings, port: int, *, overwrite: bool = False) -> Iterator[Stack]:
    """Start and deploy everything. Ctrl-C or SIGTERM ends the block quietly, and all of it stops."""
    if settings.pool.free_plan:
        raise SettingsError(
            "pool.free_plan: it is for Prefect Cloud. Unset it, or run `sellerflow deploy --serve`"
        )
    if settings.pool.type != "process":
        raise SettingsError(
            "pool.type: `sellerflow up` runs a process worker. For others, use `sellerflow deploy`"
        )
    address = f"http://127.0.0.1:{port}"
    for stop in _STOP_SIGNALS:
        if stop is not signal.SIGHUP or signal.getsignal(stop) is not signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as started:
        try:
            folder = started.enter_context(lock_server_folder(settings.home, port))
            environment = _point_prefect_at(folder, address, settings)
            if not settings.database_url and not (postgres := PrivatePostgres(settings.home)).is_running():
                started.callback(postgres.stop)
                postgres.start()
            hosts = ["*"] if (named := settings.server.allowed_hosts) is None else ["127.0.0.1", *named]
            serve = ("deployments.local.prefect_server", str(port), *hosts)
            server = _ChildProcess("server", folder, _SERVER_LOGGING | environment, *serve)
            started.callback(server.stop)
            asyncio.run(server.wait_until(lambda: _is_healthy(f"{address}/api/health")))
            pool, name = _deploy(settings, overwrite=overwrite), f"up-{os.getpid()}"
            start = ("worker", "start", "--pool", pool, "--type", "process", "--name", name)
            worker = _ChildProcess("worker", folder, environment, "prefect", "--no-prompt", *start)
            started.callback(worker.stop)
            while_prefect_answers(lambda: worker.wait_until(lambda: _is_live(name, pool)))
            yield Stack(address, (server, worker))
        except PrefectUnavailable as error:
            server.check()
            # A server that hangs would ignore SIGTERM.
            server.kill()
            raise Permanent(f"{error.cause}. See {folder / 'server.log'}") from error
        finally:
            # A second Ctrl-C would interrupt the shutdown, and leave processes running.
            for stop in _STOP_SIGNALS:
                signal.signal(stop, signal.SIG_IGN)
    terminal.show("Stopped.")


def _deploy(settings: Settings, *, overwrite: bool) -> str:
    """Deploy, and return the pool's name."""
    prepare_prefect(settings)
    try:
        return while_prefect_answers(lambda: deploy(settings, overwrite=overwrite)).pool.name
    except BadBlock as error:
        # Start anyway, since the user needs the UI to correct the bad edit.
        terminal.warn(str(error))
        return settings.pool.name


def _point_prefect_at(folder: Path, address: str, settings: Settings) -> dict[str, str]:
    """Set this process's environment, and return the children's. In arguments, `ps` would show the password."""
    ignore_profile(folder)
    use_own_server(f"{address}/api", login := local_login(settings))
    defaults = {
        **NO_TELEMETRY,
        **BATCHED_TASK_STATES,
        "PREFECT_UI_URL": address,
        # Relative, so that the UI calls the API at the host name that the browser used.
        "PREFECT_UI_API_URL": "/api",
        "PREFECT_UI_STATIC_DIRECTORY": str(folder / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # After a power cut, a lease kept in memory would be lost, and its deployment's slot never freed.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
        # Prefect's default lets any page in the user's browser read the blocks.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"{address},{address.replace('127.0.0.1', 'localhost')}",
        # Events keep Prefect's own seven days, whatever `keep_days` is, since `blocks.saves` reads that far back.
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": str(settings.server.keep_days * 86400),
    }
    environment = defaults | dict(os.environ) | {"PREFECT_SERVER_API_AUTH_STRING": login}
    if not login:
        # Prefect treats an empty value as a password, and would then refuse every client.
        del environment["PREFECT_SERVER_API_AUTH_STRING"]
    return environment


async def _is_healthy(url: str) -> bool:
    try:
        # The address is plain HTTP, and loading the certificates would cost more than the request.
        async with httpx.AsyncClient(trust_env=False, verify=False) as client:
            return (await client.get(url)).is_success
    except httpx.TransportError:
        return False


async def _is_live(worker: str, pool: str) -> bool:
    from deployments.provision.pool import live_workers

    return worker in (await live_workers(pool) or ())

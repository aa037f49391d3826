"""What the benchmarks share: scratch servers, a measured child process, and a verdict against a target."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import psycopg
import tomlkit
from psycopg import sql

from deployments.server.environment import NO_TELEMETRY
from sellerflow.warehouse.private import PrivatePostgres
from sellerflow.warehouse.programs import find_programs
from tests.support.servers.ports import free_port

BIN = Path(sys.executable).parent


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    postgres_cpu_seconds: float

    @property
    def all_cpu_seconds(self) -> float:
        return self.cpu_seconds + self.postgres_cpu_seconds

    def __str__(self) -> str:
        return (
            f"{self.seconds:6.2f} s  {self.cpu_seconds:6.2f} s CPU  "
            f"{self.postgres_cpu_seconds:6.2f} s in Postgres  {self.peak_mb:5.0f} MB"
        )


def middle(costs: Sequence[Cost]) -> Cost:
    return Cost(
        median(c.seconds for c in costs),
        median(c.cpu_seconds for c in costs),
        max(c.peak_mb for c in costs),
        median(c.postgres_cpu_seconds for c in costs),
    )


def tree_cpu_seconds(pid: int) -> float:
    """The CPU time of a process and all its descendants, ended ones included."""
    while True:
        children = child_pids(pid)
        with suppress(FileNotFoundError, ProcessLookupError):
            ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
            total = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(tree_cpu_seconds, children))
            # A child that ended meanwhile would be counted twice, or not at all.
            if children == child_pids(pid):
                return total


def child_pids(pid: int) -> list[int]:
    children: list[int] = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # The thread has just ended.
            children += map(int, (thread / "children").read_text().split())
    return children


def judge(what: str, value: float, target: str, met: bool) -> None:
    print(f"{'met   ' if met else 'MISSED'}  {what}: {value:.2f} (target {target})")


class Rig:
    """A scratch folder and a Postgres with its default durability."""

    def __init__(self, folder: Path, server_url: str) -> None:
        self.folder = folder
        self._server_url = server_url
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SELLERFLOW_", "PREFECT_"))}
        self.env = inherited | NO_TELEMETRY
        self.env |= {"SELLERFLOW_HOME": str(folder), "PREFECT_HOME": str(folder / "prefect")}

    def database(self, name: str) -> str:
        """The URL of a new, empty database."""
        with psycopg.connect(self._server_url, autocommit=True) as connection:
            for statement in ("DROP DATABASE IF EXISTS {}", "CREATE DATABASE {}"):
                connection.execute(sql.SQL(statement).format(sql.Identifier(name)))
        return self._server_url.replace("/postgres?", f"/{name}?")

    def configure(self, values: Mapping[str, Any]) -> None:
        (self.folder / "sellerflow.toml").write_text(tomlkit.dumps(values))

    def sellerflow(self, *arguments: str | Path, **options: Any) -> Cost:
        return self.measure([BIN / "sellerflow", *arguments], **options)

    def psql(self, database: str, *commands: str) -> Cost:
        options = [part for command in commands for part in ("--command", command)]
        psql = find_programs().folder / "psql"
        return self.measure(
            [psql, "--no-psqlrc", "--single-transaction", "-v", "ON_ERROR_STOP=1", *options, database]
        )

    def measure(
        self,
        command: Sequence[str | Path],
        *,
        exits: Sequence[int] = (0,),
        watch: Callable[[], None] | None = None,
    ) -> Cost:
        """Run a whole process, start-up included. `watch` is called about 20 times a second."""
        log = self.folder / "last.log"
        postgres_before = self.postgres_cpu_seconds()
        began, peak_kb = time.perf_counter(), 0
        with log.open("w") as out:
            child = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=out, stderr=out)
        # The peak that wait4 reports would include this process's own, from before the exec.
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            with suppress(OSError):
                found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
                peak_kb = int(found[1]) if found else peak_kb
            if watch:
                watch()
            time.sleep(0.05 if watch else 0.005)
        seconds = time.perf_counter() - began
        child.returncode = os.waitstatus_to_exitcode(ended[1])
        if child.returncode not in exits:
            raise SystemExit(f"{command} exited {child.returncode}:\n{log.read_text()}")
        cpu_seconds = ended[2].ru_utime + ended[2].ru_stime
        return Cost(seconds, cpu_seconds, peak_kb / 1024, self.postgres_cpu_seconds() - postgres_before)

    def postgres_cpu_seconds(self) -> float:
        pid_file = PrivatePostgres(self.folder).data / "postmaster.pid"
        return tree_cpu_seconds(int(pid_file.read_text().split()[0]))

    @contextmanager
    def prefect_server(self) -> Iterator[None]:
        """Commands run inside this block use a Prefect server that is already up."""
        port = free_port()
        command = [
            str(BIN / "prefect"),
            "server",
            "start",
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
            "--no-ui",
        ]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, env=self.env, stdout=quiet, stderr=quiet) as server:
            try:
                self.env["PREFECT_API_URL"] = url = f"http://127.0.0.1:{port}/api"
                while server.poll() is None and not _answers(f"{url}/health"):
                    time.sleep(0.5)
                yield
            finally:
                server.terminate()


def _answers(url: str) -> bool:
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False


def ask(database: str, statement: str, *values: object) -> Any:
    """Run a statement, and return its first value if it has one."""
    with psycopg.connect(database, autocommit=True) as connection:
        cursor = connection.execute(sql.SQL(statement), values or None)
        return next(iter(cursor))[0] if cursor.description else None


@contextmanager
def open_rig() -> Iterator[Rig]:
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f} at the start")
    with tempfile.TemporaryDirectory(prefix="sellerflow-bench-") as folder:
        postgres = PrivatePostgres(Path(folder))
        try:
            yield Rig(Path(folder), postgres.start())
        finally:
            postgres.stop()

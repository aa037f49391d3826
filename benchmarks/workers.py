"""What it costs to give each account a run of its own, on two real workers.

Arguments: the number of accounts, then optionally `night` or `prices` to run only that part, or `one`. That runs a
single account's night among so many, which shows how a run's cost grows at sizes too large to run whole.
"""

import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from benchmarks.nights import CONNECTIONS
from benchmarks.rig import BIN, Rig, ask, child_pids, judge, open_rig, tree_cpu_seconds
from deployments.server.environment import NO_TELEMETRY
from sellerflow.sandbox import Sandbox
from sellerflow.settings.deployment import PoolSettings
from tests.support.prefect.servers import prefect_server
from tests.support.prefect.workers import ENDED, Server, process_tree
from tests.support.servers.redis import RedisServer

DAYS = 7
SKUS = 5


@dataclass(frozen=True)
class Usage:
    seconds: float
    workers_cpu: float
    server_cpu: float
    postgres_cpu: float
    peak_mb: float
    """Of the workers and their runs, above idle, with shared pages counted once."""
    peak_runs: int
    connections: int
    children: list[int]
    """How many children each worker ran."""

    def __str__(self) -> str:
        return (
            f"{self.seconds:4.0f} s  CPU: workers {self.workers_cpu:6.1f} s, Prefect server {self.server_cpu:5.1f} s, "
            f"Postgres {self.postgres_cpu:5.1f} s  at most {self.peak_runs} runs, {self.peak_mb:,.0f} MB, "
            f"{self.connections} connections  children {self.children}"
        )

    def each(self, accounts: int) -> str:
        return (
            f"for each account, CPU: workers {self.workers_cpu / accounts:.1f} s, "
            f"Prefect server {self.server_cpu / accounts:.2f} s, Postgres {self.postgres_cpu / accounts:.2f} s; "
            f"for each run going, {self.peak_mb / self.peak_runs:.0f} MB and "
            f"{self.connections / self.peak_runs:.1f} connections"
        )


@dataclass(frozen=True)
class Pool:
    rig: Rig
    database: str
    server: Server
    server_pid: int
    workers: dict[int, Path]
    """The log of each worker, by its process id."""

    def run(self, deployment: str, **parameters: str) -> Usage:
        began, before, idle_mb = time.perf_counter(), self._cpu(), self._memory_mb()
        children_before, peaks = self._children(), [(0.0, 0, 0)]
        run = self.server.start(deployment, **parameters)
        # A run's process lives on for a moment after its last state.
        while self._running() or self.server.run(run)["state_type"] not in ENDED:
            peaks.append((self._memory_mb() - idle_mb, self._running(), ask(self.database, CONNECTIONS)))
            time.sleep(0.5)
        if (state := self.server.run(run)["state"])["name"] != "Completed":
            raise SystemExit(f"{deployment} ended {state['name']}: {state['message']}")
        workers, server, postgres = (now - then for now, then in zip(self._cpu(), before, strict=True))
        memory, runs, connections = map(max, zip(*peaks, strict=True))
        children = [now - then for now, then in zip(self._children(), children_before, strict=True)]
        return Usage(
            time.perf_counter() - began, workers, server, postgres, memory, runs, connections, children
        )

    def read_account_blocks(self) -> str:
        """What the server spends on the one request of a run that grows with the number of accounts."""
        times, before = 5, tree_cpu_seconds(self.server_pid)
        for _ in range(times):
            answer = self.server.get(
                "/block_types/slug/sellerflow-account/block_documents?include_secrets=true"
            )
        seconds = (tree_cpu_seconds(self.server_pid) - before) / times
        return f"{seconds:.2f} s of the Prefect server's CPU, {len(answer.content) / 1e3:,.0f} kB"

    def _cpu(self) -> tuple[float, float, float]:
        workers = sum(map(tree_cpu_seconds, self.workers))
        return workers, tree_cpu_seconds(self.server_pid), self.rig.postgres_cpu_seconds()

    def _running(self) -> int:
        return sum(len(child_pids(worker)) for worker in self.workers)

    def _memory_mb(self) -> float:
        total, pids = 0, list(self.workers)
        for pid in pids:
            with suppress(OSError):
                found = re.search(
                    r"^Pss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE
                )
                total += int(found[1]) if found else 0
                pids += child_pids(pid)
        return total / 1024

    def _children(self) -> list[int]:
        return [
            len(re.findall(r"Beginning \w+ run .* flow '\w+-account'", log.read_text()))
            for log in self.workers.values()
        ]


@contextmanager
def _worker(rig: Rig, log: Path, slots: int) -> Iterator[int]:
    command = [str(BIN / "prefect"), "worker", "start", "--pool", "sellerflow", "--limit", str(slots)]
    with log.open("w") as out, subprocess.Popen(command, env=rig.env, stdout=out, stderr=out) as worker:
        try:
            while "started!" not in log.read_text():
                if worker.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.5)
            yield worker.pid
        finally:
            for pid in process_tree(worker.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


@contextmanager
def _open_pool(rig: Rig, values: dict[str, Any]) -> Iterator[Pool]:
    with ExitStack() as stack:
        redis = RedisServer(rig.folder)
        redis.start()
        stack.callback(redis.kill)
        options = {
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": rig.database("prefect").replace("://", "+asyncpg://"),
            "PREFECT_SERVER_SERVICES_SCHEDULER_ENABLED": "false",
        }
        prefect = stack.enter_context(prefect_server(rig.folder, **options, **NO_TELEMETRY))
        rig.env |= {"PREFECT_API_URL": prefect.url, "PYTHONUNBUFFERED": "1"}
        database = rig.database("accounts")
        rig.configure(values | {"database_url": database, "redis_url": redis.url})
        rig.sellerflow("status", exits=[1])
        print(f"deploy               {rig.sellerflow('deploy').seconds:4.0f} s")
        # Together the workers have room for a parent and its children, and neither has alone.
        slots = min(len(values["accounts"]), PoolSettings().accounts_at_once) // 2 + 1
        logs = [rig.folder / f"worker-{number}.log" for number in (1, 2)]
        workers = {stack.enter_context(_worker(rig, log, slots)): log for log in logs}
        yield Pool(rig, database, stack.enter_context(Server(prefect.url)), prefect.process.pid, workers)


def _settings(rig: Rig, amazon: Sandbox) -> dict[str, Any]:
    values = amazon.settings(sp_api=True)
    for name, account in values["accounts"].items():
        account["sources"] = {"price": {"file": str(rig.folder / f"{name}.csv")}}
    week = {"lookback_days": DAYS, "history_days": DAYS}
    return values | {"pool": {"run_per_account": True}, "ads": week, "settlements": week}


def _raise_prices(rig: Rig, amazon: Sandbox, accounts: list[str]) -> dict[tuple[str, str], Decimal]:
    catalogue, wanted = amazon.sp_api.catalogue, {}
    for name in accounts:
        prices = {
            sku: (catalogue.price(name, sku, "DE") or 10) + Decimal("0.01")
            for sku in catalogue.skus(name, "DE")[:SKUS]
        }
        rows = [f"{sku},DE,{price}" for sku, price in prices.items()]
        (rig.folder / f"{name}.csv").write_text("\n".join(["sku,marketplace,price", *rows]))
        wanted |= {(name, sku): price for sku, price in prices.items()}
    return wanted


def _check_night(pool: Pool, amazon: Sandbox, accounts: int) -> None:
    loaded = ask(pool.database, "SELECT count(DISTINCT account) FROM raw.ad_spend_daily")
    reports = Counter(call.account for call in amazon.calls if call.operation == "create_report")
    if loaded != accounts or len(set(reports.values())) != 1:
        raise SystemExit(f"{loaded} of {accounts} accounts were loaded, from these reports: {reports}")


def _report(name: str, usage: Usage, accounts: int) -> None:
    print(f"{name + ', a run each':20} {usage}\n  {usage.each(accounts)}")
    share = min(usage.children) / accounts
    judge(f"{name}: the less busy worker's share of the accounts", share, "0.25 or more", share >= 0.25)


def _measure_night(pool: Pool, amazon: Sandbox, accounts: list[str]) -> None:
    night = pool.run("nightly")
    _check_night(pool, amazon, len(accounts))
    _report("night", night, len(accounts))
    pool.server.edit_block("sellerflow", pool__run_per_account=False)
    print(f"night, one run       {pool.run('nightly')}")
    pool.server.edit_block("sellerflow", pool__run_per_account=True)


def _measure_prices(pool: Pool, amazon: Sandbox, accounts: list[str]) -> None:
    wanted, catalogue = _raise_prices(pool.rig, amazon, accounts), amazon.sp_api.catalogue
    prices = pool.run("feeds-price")
    live = {(name, sku): catalogue.price(name, sku, "DE") for name, sku in wanted}
    if live != wanted or len(catalogue.history) != len(wanted):
        raise SystemExit(
            f"{len(wanted)} prices should each be live after one write. Writes: {len(catalogue.history)}"
        )
    _report("prices", prices, len(accounts))
    print(f"sender, no work      {pool.run('feeds-send')}")


def _measure_one(pool: Pool, amazon: Sandbox, accounts: list[str]) -> None:
    # The first run of all stores every account's name and settings, which later runs only compare.
    pool.run("nightly-account", account=accounts[1])
    print(f"one account's night  {pool.run('nightly-account', account=accounts[0])}")
    _check_night(pool, amazon, 2)


PARTS = {"night": _measure_night, "prices": _measure_prices, "one": _measure_one}


def main(size: int, parts: list[str]) -> None:
    accounts = [f"seller-{number}" for number in range(size)]
    with open_rig() as rig, Sandbox(accounts=dict.fromkeys(accounts, ("DE",)), campaigns=1) as amazon:
        amazon.ads.queue_time = timedelta()
        amazon.sp_api.finances.orders_per_day = 2
        amazon.sp_api.quotas.lift()
        with _open_pool(rig, _settings(rig, amazon)) as pool:
            print(f"the accounts' blocks {pool.read_account_blocks()}")
            for part in parts:
                PARTS[part](pool, amazon, accounts)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10, sys.argv[2:] or ["night", "prices"])

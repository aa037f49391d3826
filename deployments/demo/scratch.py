"""What the demo runs on: a sandbox, a scratch Postgres, a scratch Prefect and a clock that skips waits."""

import asyncio
import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, chdir, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import tomlkit

from deployments.local.runs import run_flow
from deployments.local.sandbox import shop_settings
from deployments.output import terminal
from deployments.output.health import show_health
from deployments.output.progress import TerminalProgress
from deployments.server.environment import ignore_profile
from deployments.server.process import stop_temporary_server
from flows.context import RunContext
from sellerflow.core.clock import Clock
from sellerflow.errors import Permanent
from sellerflow.health.verdict import Health
from sellerflow.runtime import Runtime, open_runtime
from sellerflow.sandbox import Sandbox
from sellerflow.sandbox.world import DEFAULT_ACCOUNTS
from sellerflow.settings import Settings, parse_settings
from sellerflow.warehouse.private import PrivatePostgres

ACCOUNT = "eu"
_ADVERTISED = ("DE", "GB", "FR")
_ORDERS_PER_DAY = 8
_HISTORY_DAYS = 53
"""With the ten days that follow the first night, it gives nine weeks, so that the page can show changes."""
Prices = dict[tuple[str, str], Decimal]
"""By SKU and marketplace."""


class SkippingClock(Clock):
    """Every wait takes a moment of real time, and then the clock jumps to its end."""

    async def sleep(self, duration: timedelta) -> None:
        until = self.now() + duration
        await asyncio.sleep(min(duration.total_seconds() / 20, 0.5))
        self.offset += max(until - self.now(), timedelta())


def start_time(now: datetime) -> datetime:
    """09:00 UTC ten days ago. The sandbox's figures change at each store's midnight, which no step may cross."""
    return now.astimezone(UTC).replace(hour=9, minute=0, second=0) - timedelta(days=10)


def expect(condition: object, problem: str = "") -> None:
    """End the demo with an error, unless it has really done what it says."""
    if not condition:
        if problem:
            terminal.show_error(problem)
        raise Permanent("the demo did not go as it should; --verbose shows the logs")


def _show_headline(health: Health) -> None:
    """Notices are left to the steps that are about them."""
    if health.healthy:
        terminal.show(f"{health.headline}.", "green")
    else:
        show_health(health)


async def run_command(*arguments: str, lines: int | None = None) -> None:
    """Run `sellerflow ...` as a process of its own, on the real clock. It must succeed. `lines` cuts its output."""
    terminal.show(f"$ sellerflow {shlex.join(arguments)}", "cyan")
    program = (sys.executable, "-c", "from deployments.cli import main; main()")
    process = await asyncio.create_subprocess_exec(
        *program, *arguments, stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    terminal.show("\n".join(output.decode(errors="replace").rstrip().splitlines()[:lines]))
    expect(process.returncode == 0)


@dataclass
class Demo:
    amazon: Sandbox
    clock: Clock
    values: dict[str, Any]
    """The tables of its settings file."""
    steps: int = 0

    @cached_property
    def settings(self) -> Settings:
        return parse_settings(self.values)

    def write_settings(self) -> None:
        """Write the file that `run_command` then uses."""
        Path("sellerflow.toml").write_text(tomlkit.dumps(self.values), encoding="utf-8")

    def announce(self, title: str) -> None:
        self.steps += 1
        terminal.show()
        terminal.show(f"{self.steps}. {title}", "bold")

    def live_prices(self, account: str) -> Prices:
        catalogue = self.amazon.sp_api.catalogue
        return {
            (sku, code): price
            for sku in catalogue.skus(account)
            for code in self.settings.accounts[account].marketplaces
            if (price := catalogue.price(account, sku, code))
        }

    def runtime(self) -> AbstractAsyncContextManager[Runtime]:
        return open_runtime(self.settings, self.clock)

    async def run(
        self, entrypoint: str, show_verdict: Callable[[Health], None] = _show_headline, **parameters: object
    ) -> bool:
        """Run a flow, which must complete. Returns False if it found a source stale."""
        with closing(TerminalProgress(show_verdict)) as progress:
            state = await run_flow(entrypoint, RunContext(self.settings, self.clock, progress), **parameters)
        expect(state.is_completed(), state.message or f"{entrypoint} ended {state.name}")
        return progress.healthy


@contextmanager
def scratch_demo() -> Iterator[Demo]:
    for name in [name for name in os.environ if name.startswith(("PREFECT_", "SELLERFLOW_", "PG"))]:
        del os.environ[name]
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sellerflow-demo-")))
        # Prefect also reads .env and prefect.toml from the working folder.
        stack.enter_context(chdir(home))
        ignore_profile(home / "prefect")
        stack.callback(PrivatePostgres(home).stop)
        stack.callback(stop_temporary_server)
        now = Clock().now()
        clock = SkippingClock(start_time(now) - now)
        amazon = stack.enter_context(Sandbox(now=clock.now, accounts={ACCOUNT: DEFAULT_ACCOUNTS[ACCOUNT]}))
        amazon.trade.orders_per_day = _ORDERS_PER_DAY
        # Each store with ads costs thirty reports, so this seller advertises only in its largest stores.
        amazon.ads.profiles[:] = [each for each in amazon.ads.profiles if each.marketplace in _ADVERTISED]
        values = shop_settings(amazon, home, _HISTORY_DAYS, poll_interval="5m")
        values["ads"]["lookback_days"] = 7
        # On a slow machine, the skipping clock would use up the default gap_time before the gaps are pulled.
        values["settlements"]["gap_time"] = "24h"
        yield Demo(amazon, clock, values)

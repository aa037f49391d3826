"""Run a flow in this process, for a command."""

import asyncio
import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from blocks.launch import Launch, launched
from deployments import terminal
from deployments.channels import alert_without_database
from deployments.prefect_environment import has_server, prepare_prefect
from deployments.prefect_process import heeding_sigterm, start_temporary_server
from deployments.prefect_trouble import prefect_trouble
from deployments.progress import TerminalWatcher
from sellerflow.errors import WarehouseUnavailable
from sellerflow.runtime import open_runtime
from sellerflow.settings import Settings
from sellerflow.threads import abandonable

if TYPE_CHECKING:
    from prefect.client.schemas.objects import State


async def connect_prefect(settings: Settings) -> None:
    """Import Prefect, and reach its server or start a temporary one."""
    prepare_prefect(settings.home, verbose=terminal.verbose)
    with terminal.working("Connecting to Prefect" if has_server() else "Starting a temporary Prefect server"):
        from prefect import get_client

        try:
            if not has_server():
                await abandonable(start_temporary_server)
            async with get_client() as client:
                await client.hello()
        except Exception as error:
            raise prefect_trouble(error) from error


async def run_flow(entrypoint: str, launch: Launch, **parameters: object) -> "State[Any]":
    """Run the flow at a dotted path, which is imported only now, and return its final state."""
    module, _, name = entrypoint.rpartition(".")
    flow = getattr(importlib.import_module(module), name)
    with launched(launch), heeding_sigterm():
        state: State[Any] = await flow(**parameters, return_state=True)
    return state


def run_command(
    entrypoint: str, settings: Settings, *, show: Callable[[Any], None] | None = None, **parameters: object
) -> int:
    """Run a flow with progress and a summary, and return the command's exit status. `show` gets its result."""
    return asyncio.run(_run_command(entrypoint, settings, show, parameters))


async def _run_command(
    entrypoint: str, settings: Settings, show: Callable[[Any], None] | None, parameters: dict[str, object]
) -> int:
    if not has_server():
        # Nobody watches a temporary server, so a database that is down need not wait for one to start.
        try:
            async with open_runtime(settings):
                pass
        except WarehouseUnavailable as error:
            await alert_without_database(settings, error)
            raise
    await connect_prefect(settings)
    with TerminalWatcher() as watcher:
        state = await run_flow(entrypoint, Launch(settings, watcher=watcher), **parameters)
    if not state.is_completed():
        for line in (state.message or f"the run ended {state.name}").splitlines():
            terminal.complain(line)
    elif show:
        show(await state.aresult())
    return 0 if state.is_completed() and watcher.healthy else 1

"""Run a flow in this process, for a command."""

import asyncio
import importlib
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from deployments.output import terminal
from deployments.output.progress import TerminalProgress
from deployments.server.environment import has_server, prepare_prefect
from deployments.server.errors import PrefectUnavailable
from deployments.server.watchdog import while_prefect_answers
from flows.context import RunContext, current_runtime, use_context
from sellerflow.alerts.database_down import alert_database_down
from sellerflow.core.clock import Clock
from sellerflow.errors import BadInput, SellerflowError, WarehouseFailure
from sellerflow.jobs.alerting import check_and_alert
from sellerflow.runtime import open_runtime
from sellerflow.settings import Settings

if TYPE_CHECKING:
    from prefect.client.schemas.objects import State

_FRESHNESS, _NIGHTLY = "flows.freshness.freshness", "flows.nightly.nightly"
_SEND_TIMEOUT = timedelta(seconds=10)


async def run_flow(entrypoint: str, context: RunContext, **parameters: object) -> "State[Any]":
    """Run the flow at a dotted path, which is imported only now, and return its final state."""
    module, _, name = entrypoint.rpartition(".")
    flow = getattr(importlib.import_module(module), name)
    with use_context(context):
        state: State[Any] = await flow(**parameters, return_state=True)
    return state


def run_command(
    entrypoint: str, settings: Settings, *, show: Callable[[Any], None] | None = None, **parameters: object
) -> int:
    """Run a flow with progress and a summary, and return the command's exit status. `show` gets its result."""
    prepare_prefect(settings)
    try:
        if not has_server():
            # Report a database that is down at once. A temporary server is slow to start, and nobody reads its runs.
            asyncio.run(_check_database(settings))
        try:
            with closing(TerminalProgress()) as progress:
                context = RunContext(settings, listener=progress)
                status = while_prefect_answers(lambda: _run(entrypoint, context, show, parameters))
        except PrefectUnavailable as error:
            if entrypoint not in (_FRESHNESS, _NIGHTLY):
                raise
            terminal.show_error(str(error))
            asyncio.run(_alert_without_prefect(settings, night_cut_short=entrypoint == _NIGHTLY))
            return 1
    except WarehouseFailure as error:
        asyncio.run(_alert_database_failure(settings, error))
        raise
    return status or int(not progress.healthy)


async def _check_database(settings: Settings) -> None:
    async with open_runtime(settings):
        pass


async def _run(
    entrypoint: str, context: RunContext, show: Callable[[Any], None] | None, parameters: dict[str, object]
) -> int:
    from prefect.states import aget_state_exception

    state = await run_flow(entrypoint, context, **parameters)
    if state.is_completed():
        if show:
            show(await state.aresult())
        return 0
    for line in (state.message or f"the run ended {state.name}").splitlines():
        terminal.show_error(line)
    error = await aget_state_exception(state) if state.is_failed() else None
    if isinstance(error, WarehouseFailure):
        # The automations cover only deployments' runs, so the command must send this alert itself.
        await _alert_database_failure(context.settings, error)
    return 2 if isinstance(error, BadInput) else 1


async def _alert_without_prefect(settings: Settings, *, night_cut_short: bool) -> None:
    """Run the freshness check outside a flow, since it needs only Postgres. It can emit no Prefect events."""
    from blocks.channels import send

    # Skip the heartbeat, so that the user's heartbeat service reports the Prefect outage.
    alerts = settings.alerts.model_copy(update={"heartbeat_url": None})
    with use_context(RunContext(settings.model_copy(update={"alerts": alerts}))):
        async with current_runtime() as runtime:
            check = await check_and_alert(
                runtime, send, lambda *_: None, scheduled=night_cut_short, timeout=_SEND_TIMEOUT
            )
    terminal.show(f"Checked without Prefect: {check.health.headline}.")
    for line in check.delivered:
        terminal.show(line, "yellow")
    for line in check.failures:
        terminal.show_error(line)


async def _alert_database_failure(settings: Settings, error: SellerflowError) -> None:
    if not settings.alerts.urls:
        return
    from blocks.channels import send

    for failure in await alert_database_down(settings, error, send, Clock().now()):
        terminal.show_error(failure)

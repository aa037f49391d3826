"""Turn a flow's errors into a failed state. In a deployment's run, the state's name decides whether it alerts."""

from collections.abc import Callable, Coroutine
from datetime import UTC, datetime, timedelta
from functools import wraps
from pathlib import Path
from traceback import extract_tb
from typing import Any, ParamSpec

import httpx
from prefect import get_run_logger
from prefect.client.schemas.objects import FlowRun, State
from prefect.states import Failed

from blocks.client import prefect_client
from flows.context import current_context, current_origin, use_context
from flows.support.causes import new_failures, split_failures
from flows.support.runs import deployed_run, other_runs
from flows.support.sigterm import cancel_on_sigterm
from sellerflow.errors import BadInput, SellerflowError, SettingsError, Unreachable, error_message

P = ParamSpec("P")
Body = Callable[P, Coroutine[Any, Any, State[Any]]]

BAD_INPUT = "BadInput"
"""The failed state of a run that somebody started with parameters that cannot be used."""
STILL_FAILING = "StillFailing"
"""The failed state of a run whose every cause has alerted within `QUIET_FOR`."""
SERVER_BUSY = "ServerBusy"
"""The failed state of an account's own run that Prefect did not answer. Its parent starts another."""
QUIET_FOR = timedelta(days=1)
FAILURE_AUTOMATION = "sellerflow: a run failed"

_MAX_MESSAGE_BYTES = 2000
"""The automation groups failures by message, and a Prefect server on Postgres cannot index a much longer one."""


def errors_as_failed_state(body: Body[P]) -> Body[P]:
    """Turn errors into a Failed state with a plain message, which is what the UI and an alert show."""

    @wraps(body)
    async def wrapper(*args: P.args, **kwargs: P.kwargs) -> State[Any]:
        if not (run := deployed_run()):
            return await _final_state(body(*args, **kwargs))
        with cancel_on_sigterm():
            state = await _final_state(body(*args, **kwargs))
            return await _name_failed_state(state, run) if state.name == "Failed" else state

    return wrapper


def errors_for_parent(body: Body[P]) -> Body[P]:
    """The same for an account's own run. It never alerts, so its parent needs every cause, old or new."""

    @wraps(body)
    async def wrapper(*args: P.args, **kwargs: P.kwargs) -> State[Any]:
        with cancel_on_sigterm():
            state = await _final_state(body(*args, **kwargs))
        # Amazon's errors stay in the tasks. These are a busy Prefect server's, as when many runs start at once.
        if isinstance(state.data, Unreachable | httpx.HTTPError):
            return Failed(name=SERVER_BUSY, message=state.message, data=state.data)
        return state

    return wrapper


async def _final_state(work: Coroutine[Any, Any, State[Any]]) -> State[Any]:
    # A context that the flow builds for itself must not outlive it.
    with use_context(current_context()):
        try:
            state = await work
        except SellerflowError as error:
            state = Failed(message=str(error), data=error)
        except Exception as error:
            get_run_logger().exception("The run met an unexpected error")
            place = extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}:{place.lineno}"
            message = f"{error_message(error)} at {where}. The run's log has the traceback"
            state = Failed(message=message, data=error)
        if state.is_failed() and state.message:
            state.message = current_origin().add_block_hints(state.message)
    return state


async def _name_failed_state(state: State[Any], run: FlowRun) -> State[Any]:
    log, message = get_run_logger(), state.message or "Failed"
    unattended = run.auto_scheduled or (run.created_by and run.created_by.type == "AUTOMATION")
    if isinstance(state.data, BadInput) and not isinstance(state.data, SettingsError) and not unattended:
        return Failed(name=BAD_INPUT, message=message, data=state.data)
    # Earlier messages were stored truncated. Compare truncated failures, or a long one would always look new.
    failures = list(dict.fromkeys(split_failures(message)))
    if not (new := new_failures("\n".join(map(_truncate, failures)), await _recently_alerted_messages(run))):
        log.info("An earlier run has alerted for this cause within a day, so this one does not.")
        return Failed(name=STILL_FAILING, message=message, data=state.data)
    # An alert shows only the start of a long message, so the new failures go first.
    message = "\n".join(sorted(failures, key=lambda each: _truncate(each) not in new))
    if _truncate(message) != message:
        log.error("%s", message)
        message = f"{_truncate(message)}\nThe run's log has the rest."
    return Failed(message=message, data=state.data)


def _truncate(message: str) -> str:
    """As many whole lines as fit, or else the start of the first."""
    start = message.encode()[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    return start if start == message else start.rpartition("\n")[0] or start


async def _recently_alerted_messages(run: FlowRun) -> list[str]:
    """The messages of this deployment's runs that alerted within `QUIET_FOR`. If in doubt none, so this run alerts."""
    by_name = {"automations": {"name": {"any_": [FAILURE_AUTOMATION]}}}
    try:
        # A raw request, because the client's model of an automation has no `updated`.
        async with prefect_client() as client:
            found = (await client.request("POST", "/automations/filter", json=by_name)).json()
        # An earlier release's automation has a single trigger, which alerts once a day whatever the cause.
        if not (found and found[0]["enabled"] and found[0]["trigger"]["type"] == "compound"):
            return []
        # Before the automation was last saved, it may have been off or have had no channel.
        since = max(datetime.fromisoformat(found[0]["updated"]), datetime.now(UTC) - QUIET_FOR)
        failed = await other_runs(run, state={"name": {"any_": ["Failed"]}}, end_time={"after_": since})
    except Exception as error:
        get_run_logger().warning("Prefect did not list the earlier failures: %s", error_message(error))
        return []
    return [each.state.message for each in failed if each.state and each.state.message]

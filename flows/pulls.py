"""Fanning pulls out as tasks, and turning their outcomes into a flow's final state."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from prefect import Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.exceptions import MissingContextError
from prefect.states import Completed, Failed, aget_state_exception

from flows.context import watcher
from sellerflow.core.origin import located
from sellerflow.errors import Transient, explain
from sellerflow.ingest.pulls import Outcome, Plan, Pull, RetryPolicy, describe_failures, log
from sellerflow.ingest.totals import totals

STILL_QUEUED = "StillQueued"
"""The name of the failed state whose only trouble is a report that Amazon has not finished."""


class _RunLogHandler(logging.Handler):
    """Hands a pull's lines to the logger of the task or flow that is running it."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(MissingContextError):
            get_run_logger().log(record.levelno, "%s", record.getMessage())


log.addHandler(_RunLogHandler())
log.setLevel(logging.INFO)
log.propagate = False


def say(text: str) -> None:
    text = located(text)
    get_run_logger().warning("%s", text)
    watcher().say(text)


def _is_transient(_task: Task[..., Any], _run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.data, Transient | TimeoutError)


@task(name="pull", task_run_name="{pull.name}", cache_policy=NO_CACHE, retry_condition_fn=_is_transient)
async def _pull(pull: Pull) -> Outcome:
    # Prefect tracks a result's own fields. An empty note would pass for the source of a subflow's empty parameter.
    return Outcome(pull.name, await pull.run())


@cache
def _pull_task(policy: RetryPolicy) -> Any:
    return _pull.with_options(
        retries=policy.retries,
        retry_delay_seconds=policy.retry_delay.total_seconds(),
        timeout_seconds=policy.timeout.total_seconds(),
    )


async def _run_pull(pull: Pull) -> Outcome:
    state = await _pull_task(pull.policy)(pull, return_state=True)
    if state.is_completed():
        outcome: Outcome = await state.aresult()
    else:
        outcome = Outcome(pull.name, pull.pulled, await aget_state_exception(state))
    watcher().finish(outcome)
    if outcome.pulled.note:
        say(outcome.pulled.note)
    return outcome


async def _request_ahead(pulls: Sequence[Pull]) -> None:
    for result in await asyncio.gather(*(pull.run() for pull in pulls), return_exceptions=True):
        if isinstance(result, BaseException):
            get_run_logger().info("A gap is left for backfill to request: %s", explain(result))


async def fan_out(stage: str, plan: Plan) -> list[Outcome]:
    """Run every pull at once, each as a task with its own retries and timeout. One failure stops no other."""
    for note in plan.notes:
        say(note)
    watcher().begin(stage, len(plan.pulls))
    outcomes, _ = await asyncio.gather(
        asyncio.gather(*map(_run_pull, plan.pulls)), _request_ahead(plan.ahead)
    )
    if outcomes:
        get_run_logger().info("%s: %s", stage, totals(outcomes))
    return list(outcomes)


def conclude(outcomes: Sequence[Outcome], *subflows: State[Any], notes: Sequence[str] = ()) -> State[Any]:
    """Completed with the totals and `notes`, or Failed with the cause of everything unfinished."""
    failed = [state for state in subflows if not state.is_completed()]
    if lines := [*describe_failures(outcomes), *(state.message or str(state.name) for state in failed)]:
        waiting = all(outcome.queued for outcome in outcomes if outcome.error) and all(
            state.name == STILL_QUEUED for state in failed
        )
        return Failed(name=STILL_QUEUED if waiting else "Failed", message="\n".join(dict.fromkeys(lines)))
    return Completed(message=" ".join([f"{totals(outcomes)}." if outcomes else "Nothing was due.", *notes]))

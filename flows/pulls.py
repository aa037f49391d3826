"""Fanning pulls out as tasks, and turning their outcomes into a flow's final state."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from prefect import Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.states import Completed, Failed, aget_state_exception

from blocks.launch import current_runtime, holding, watcher
from sellerflow.errors import Transient
from sellerflow.planner import Planner
from sellerflow.pulls import Outcome, Plan, Policy, Pull, Pulled, describe_failures, explain

STILL_QUEUED = "StillQueued"
"""The name of the failed state whose only trouble is a report that Amazon has not finished."""

_planner: ContextVar[Planner | None] = ContextVar("planner", default=None)


@asynccontextmanager
async def current_planner() -> AsyncIterator[Planner]:
    """The planner of this run. A subflow shares its parent's."""
    async with current_runtime() as runtime:
        planner = _planner.get() or Planner(runtime)
        with holding(_planner, planner):
            yield planner


def say(text: str) -> None:
    get_run_logger().warning("%s", text)
    watcher().say(text)


def _is_transient(_task: Task[..., Any], _run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.data, Transient | TimeoutError)


@task(name="pull", task_run_name="{pull.name}", cache_policy=NO_CACHE, retry_condition_fn=_is_transient)
async def _pull(pull: Pull) -> Pulled:
    return await pull.run()


@cache
def _with_policy(policy: Policy) -> Any:
    return _pull.with_options(
        retries=policy.retries,
        retry_delay_seconds=policy.retry_delay.total_seconds(),
        timeout_seconds=policy.timeout.total_seconds(),
    )


async def _attempt(pull: Pull) -> Outcome:
    state = await _with_policy(pull.policy)(pull, return_state=True)
    if state.is_completed():
        outcome = Outcome(pull.name, await state.aresult())
    else:
        outcome = Outcome(pull.name, error=await aget_state_exception(state))
    watcher().finish(outcome)
    if outcome.pulled.note:
        say(outcome.pulled.note)
    return outcome


async def _ask_ahead(pulls: Sequence[Pull]) -> None:
    for result in await asyncio.gather(*(pull.run() for pull in pulls), return_exceptions=True):
        if isinstance(result, BaseException):
            get_run_logger().info("A gap is left for backfill to request: %s", explain(result))


async def fan_out(stage: str, plan: Plan) -> list[Outcome]:
    """Run every pull at once, each as a task with its own retries and timeout. One failure stops no other."""
    for note in plan.notes:
        say(note)
    watcher().begin(stage, len(plan.pulls))
    outcomes, _ = await asyncio.gather(asyncio.gather(*map(_attempt, plan.pulls)), _ask_ahead(plan.ahead))
    return list(outcomes)


async def discover(planner: Planner) -> list[Outcome]:
    pulls = planner.discoveries()
    return await fan_out("Profiles", Plan(pulls)) if pulls else []


def conclude(outcomes: Sequence[Outcome], *subflows: State[Any]) -> State[Any]:
    """Completed, or Failed with the name of everything unfinished."""
    failed = [state for state in subflows if not state.is_completed()]
    if lines := [*describe_failures(outcomes), *(state.message or str(state.name) for state in failed)]:
        waiting = all(outcome.queued for outcome in outcomes if outcome.error) and all(
            state.name == STILL_QUEUED for state in failed
        )
        return Failed(name=STILL_QUEUED if waiting else "Failed", message="\n".join(dict.fromkeys(lines)))
    rows = sum(outcome.pulled.rows for outcome in outcomes)
    waiting_in_line = sum(outcome.pulled.waiting for outcome in outcomes)
    rest = f" {waiting_in_line} more wait in line for the next backfill." if waiting_in_line else ""
    return Completed(message=f"Loaded {rows:,} rows.{rest}")

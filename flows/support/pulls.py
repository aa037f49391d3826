"""Run pulls as Prefect tasks, and turn their outcomes into a flow's final state."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from prefect import State, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, Failed, aget_state_exception

from flows.context import Stages, current_listener, current_origin
from flows.support.output import log, show_note
from sellerflow.errors import SellerflowError, Transient, error_message
from sellerflow.ingest.pulls import Outcome, Plan, Pull, RetryPolicy, describe_failures
from sellerflow.ingest.totals import describe_totals
from sellerflow.jobs.scope import left_out_notes

STILL_QUEUED = "StillQueued"
"""The name of the failed state whose only trouble is a report that Amazon has not finished."""


@task(name="pull", task_run_name="{pull.name}", cache_policy=NO_CACHE)
async def _pull(pull: Pull) -> Outcome:
    with current_origin().block_hints_in_errors():
        # Prefect links runs by the identity of a result's top-level fields. Unless the result is wrapped, its
        # empty note would look like the source of a subflow's empty parameter.
        return Outcome(pull.name, await pull.run())


@cache
def _pull_task(policy: RetryPolicy) -> Any:
    return _pull.with_options(
        retries=policy.retries,
        retry_delay_seconds=policy.retry_delay.total_seconds(),
        retry_condition_fn=lambda _task, _run, state: isinstance(state.data, Transient | TimeoutError),
        timeout_seconds=policy.timeout.total_seconds(),
    )


async def _run_pull(pull: Pull) -> Outcome:
    state = await _pull_task(pull.policy)(pull, return_state=True)
    if state.is_completed():
        outcome: Outcome = await state.aresult()
    else:
        outcome = Outcome(pull.name, pull.result, await aget_state_exception(state))
    current_listener().pull_finished(outcome)
    if outcome.result.note:
        show_note(outcome.result.note)
    return outcome


async def _request_ahead(plan: Plan) -> None:
    for result in await asyncio.gather(*(send() for send in plan.early_requests), return_exceptions=True):
        if isinstance(result, BaseException):
            log(f"A gap is left for backfill to request: {error_message(result)}", logging.INFO)


async def fan_out(stage: str, plan: Plan) -> list[Outcome]:
    """Run every pull at once, each as a task with its own retries and timeout. One failure stops no other."""
    for note in plan.notes:
        show_note(note)
    current_listener().stage_started(stage, len(plan.pulls))
    outcomes, _ = await asyncio.gather(asyncio.gather(*map(_run_pull, plan.pulls)), _request_ahead(plan))
    if outcomes:
        get_run_logger().info("%s: %s", stage, describe_totals(outcomes))
    return list(outcomes)


async def run_discovery(stages: Stages) -> list[Outcome]:
    pulls = stages.planner.discoveries()
    return await run_stage(stages, "Profiles", Plan(pulls)) if pulls else []


async def run_stage(stages: Stages, name: str, plan: Plan) -> list[Outcome]:
    """Run a plan, and add its outcomes and new notes to `stages`."""
    left_out = left_out_notes(stages.scope, stages.runtime.settings)
    notes = [note for note in (*left_out, *plan.notes) if note not in stages.notes]
    stages.notes += notes
    outcomes = await fan_out(name, replace(plan, notes=notes))
    # A pull that an earlier stage left waiting, and that this one ran again, counts once.
    names = {outcome.name for outcome in outcomes}
    stages.outcomes[:] = [
        each for each in stages.outcomes if not (each.result.waiting and each.name in names)
    ]
    stages.outcomes += outcomes
    return outcomes


def failed_outcome(name: str, error: SellerflowError) -> Outcome:
    """The outcome for an error of the flow itself, which is listed among those of its pulls."""
    return Outcome(name, error=current_origin().add_block_hints_to(error))


def state_of_pulls(
    outcomes: Sequence[Outcome], *subflows: State[Any], notes: Sequence[str] = ()
) -> State[Any]:
    """Completed with the totals and `notes`, or Failed with the cause of everything unfinished."""
    failed = [state for state in subflows if not state.is_completed()]
    if lines := [*describe_failures(outcomes), *(state.message or str(state.name) for state in failed)]:
        queued = [each.queued for each in outcomes if each.error] + [s.name == STILL_QUEUED for s in failed]
        return Failed(name=STILL_QUEUED if all(queued) else "Failed", message="\n".join(dict.fromkeys(lines)))
    return Completed(
        message=" ".join([f"{describe_totals(outcomes)}." if outcomes else "Nothing was due.", *notes])
    )

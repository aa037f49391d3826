"""Run an account's feed work as Prefect tasks, and turn their results into a flow's final state."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from prefect import State, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Failed, aget_state_exception

from blocks.source_database import query_rows
from flows.context import current_origin
from flows.support.burst_limit import claim_burst_slot
from flows.support.output import complete_with, log
from sellerflow.core.summary import Summary
from sellerflow.errors import WarehouseUnavailable, error_message
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.record.sources import record_source
from sellerflow.feeds.send.sender import send
from sellerflow.feeds.status import summary
from sellerflow.runtime import Runtime

StepResult = tuple[list[Summary], list[str]]
"""Summaries of what a step did, and a line for each failure."""


async def _record(runtime: Runtime, account: str, kind: Kind, full_resend: bool) -> StepResult:
    source = runtime.settings.accounts[account].sources.of(kind)
    rows = query_rows(source, f"accounts.{account}.sources.{kind}") if source and source.query else ()
    recorded = await record_source(runtime, account, kind, rows, full_resend=full_resend)
    return [summary.summarise_recording(recorded)], []


async def _send(runtime: Runtime, account: str, wait: bool) -> StepResult:
    marketplaces = len(runtime.settings.accounts[account].marketplaces)
    ceiling = partial(claim_burst_slot, runtime.settings.feeds, marketplaces=marketplaces)
    outcome = await send(runtime, account, ceiling, wait=wait)
    return [summary.summarise_sending(outcome)], outcome.failures


# Each step retries Amazon's errors itself, so these retries are only for a restart of Postgres.
@task(
    cache_policy=NO_CACHE,
    retries=2,
    retry_delay_seconds=[2, 20],
    retry_condition_fn=lambda _task, _run, state: isinstance(state.data, WarehouseUnavailable),
)
async def _step(work: Callable[[], Awaitable[StepResult]]) -> StepResult:
    with current_origin().block_hints_in_errors():
        return await work()


async def run_step(name: str, work: Callable[[], Awaitable[StepResult]]) -> StepResult:
    """Run `work` as a task run called `name`. Its failure is returned, so that it stops no other step."""
    step: Any = _step.with_options(name=name.split()[0], task_run_name=name)
    state = await step(work, return_state=True)
    if not state.is_completed():
        return [], [f"{name}: {error_message(await aget_state_exception(state))}"]
    summaries, failures = await state.aresult()
    for each in summaries:
        get_run_logger().info("%s", each.headline)
        for note in each.notes:
            log(note)
    return summaries, [f"{name}: {failure}" for failure in failures]


async def record_and_send(
    runtime: Runtime, account: str, kinds: Sequence[Kind], full_resend: bool, *, wait: bool = True
) -> list[StepResult]:
    recorded = [
        await run_step(f"record {account} {kind}", partial(_record, runtime, account, kind, full_resend))
        for kind in kinds
    ]
    return [*recorded, await run_step(f"send {account}", partial(_send, runtime, account, wait))]


async def finish(key: str, results: Sequence[StepResult], lost: Sequence[str] = ()) -> State[Any]:
    """`lost` has a line for each account or source that the run had to leave out."""
    summaries = [each for done, _ in results for each in done]
    if not results:
        headline = "Nothing was done" if lost else "No account has feeds turned on"
        summaries = [Summary(headline, notes=tuple(lost))]
    completed = await complete_with(key, summaries)
    failures = [*lost, *(failure for _, failed in results for failure in failed)]
    return Failed(message="\n".join(failures)) if failures else completed

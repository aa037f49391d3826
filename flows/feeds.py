"""The flows that send stock, prices and listings, release held changes and audit what is live."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal

from prefect import State, flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run
from prefect.states import Failed, aget_state_exception

from blocks.channels import send as send_alert
from blocks.source_database import query_rows
from flows.context import current_origin, current_runtime
from flows.support.burst_limit import claim_burst_slot
from flows.support.output import complete_with, log, show_note
from flows.support.parameters import UPPER_CASE_LABELS
from flows.support.runs import cancel_overdue_runs, with_start_time
from flows.support.states import errors_as_failed_state
from sellerflow.core.summary import Summary
from sellerflow.errors import WarehouseFailure, WarehouseUnavailable, error_message
from sellerflow.feeds.controls import unsent
from sellerflow.feeds.model.accounts import feed_accounts
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.readback.audit import audit
from sellerflow.feeds.record.sources import kinds_to_record, record_source, sources_to_record
from sellerflow.feeds.send.sender import send
from sellerflow.feeds.status import summary
from sellerflow.jobs.alerting import announce_live
from sellerflow.jobs.judges.lost_tables import describe_lost_tables
from sellerflow.jobs.pruning import prune
from sellerflow.runtime import Runtime

StepResult = tuple[list[Summary], list[str]]
"""Summaries of what a step did, and a line for each failure."""


async def _record(runtime: Runtime, account: str, kind: Kind, full_resend: bool) -> StepResult:
    source = runtime.settings.accounts[account].sources.of(kind)
    rows = query_rows(source, f"accounts.{account}.sources.{kind}") if source and source.query else ()
    recorded = await record_source(runtime, account, kind, rows, full_resend=full_resend)
    return [summary.summarise_recording(recorded)], []


async def _send(runtime: Runtime, account: str) -> StepResult:
    marketplaces = len(runtime.settings.accounts[account].marketplaces)
    ceiling = partial(claim_burst_slot, runtime.settings.feeds, marketplaces=marketplaces)
    outcome = await send(runtime, account, ceiling)
    return [summary.summarise_sending(outcome)], outcome.failures


async def _audit(runtime: Runtime, account: str) -> StepResult:
    found = await audit(runtime, account)
    return [summary.summarise_audit(found)], list(found.failures)


async def _announce_live_accounts(runtime: Runtime) -> None:
    """A refused message does not fail the run. The freshness check sends it again, and fails if that is refused."""
    with suppress(WarehouseFailure):
        check = await announce_live(runtime, send_alert)
        for line in (*check.delivered, *check.failures):
            show_note(line)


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


async def _run_step(name: str, work: Callable[[], Awaitable[StepResult]]) -> StepResult:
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


async def _finish(key: str, results: Sequence[StepResult], lost: Sequence[str] = ()) -> State[Any]:
    """`lost` has a line for each account or source that the run had to leave out."""
    summaries = [each for done, _ in results for each in done]
    if not results:
        headline = "Nothing was done" if lost else "No account has feeds turned on"
        summaries = [Summary(headline, notes=tuple(lost))]
    completed = await complete_with(key, summaries)
    failures = [*lost, *(failure for _, failed in results for failure in failed)]
    return Failed(message="\n".join(failures)) if failures else completed


def _run_name() -> str:
    parameters = flow_run.parameters
    kind = parameters.get("record", "none")
    words = [
        "send" if kind == "none" else kind,
        parameters.get("full_resend") and "in full",
        parameters.get("account"),
    ]
    return with_start_time(" ".join(str(word) for word in words if word))


@flow(name="feeds", flow_run_name=_run_name)
@errors_as_failed_state
async def feeds(
    record: Annotated[Literal["none", Kind], UPPER_CASE_LABELS] = "none",
    account: str = "",
    full_resend: bool = False,
) -> State[Any]:
    """Record a source, then send what is due and collect Amazon's results. Deferred feeds are no failure.

    Args:
        record: Which configured source to read first. With none, the run only sends.
        account: Work on this account only. Leave empty for all of them.
        full_resend: Read stock or prices afresh (both, if no source is chosen) and send every value.
    """
    await cancel_overdue_runs()
    async with current_runtime(sending=True) as runtime:
        kind = None if record == "none" else record
        tables = [f"sources.{each}" for each in kinds_to_record(kind, full_resend=full_resend)]
        lost = await describe_lost_tables(runtime, ["sp_api", *tables], account.strip())
        names = feed_accounts(runtime.settings, account.strip())
        sources = sources_to_record(runtime.settings, names, kind, full_resend=full_resend, lost=bool(lost))

        async def record_and_send(name: str) -> list[StepResult]:
            recorded = [
                await _run_step(f"record {name} {each}", partial(_record, runtime, name, each, full_resend))
                for each in sources[name]
            ]
            return [*recorded, await _run_step(f"send {name}", partial(_send, runtime, name))]

        # Concurrently, so that a slow alert channel cannot delay the message that a SKU has sold out.
        by_account, _ = await asyncio.gather(
            asyncio.gather(*map(record_and_send, names)), _announce_live_accounts(runtime)
        )
        # Prune here too, since some sellers run no other flow. If the database is down, the next run prunes.
        with suppress(WarehouseUnavailable):
            await prune(runtime)
    return await _finish("feeds", [result for results in by_account for result in results], lost)


@flow(name="feeds-release", flow_run_name="release {kind}")
@errors_as_failed_state
async def feeds_release(
    account: str = "",
    kind: Annotated[Literal["all", Kind], UPPER_CASE_LABELS] = "all",
    marketplace: str = "",
    skus: list[str] = [],  # noqa: B006
    rejected: bool = False,
) -> State[Any]:
    """Pass changes that are held, out of attempts or from a restored database. The next sender takes them.

    Args:
        account: Only this account's. Leave empty for all of them.
        kind: Only stock, prices or listings.
        marketplace: Only this marketplace's prices or listings, such as DE. Leave empty for all of them.
        skus: Only these SKUs. Leave empty for all of them.
        rejected: Also try again the values and fields that Amazon rejected.
    """
    async with current_runtime() as runtime:
        released = await unsent.release(
            runtime,
            account.strip(),
            kind=None if kind == "all" else kind,
            marketplace=marketplace.strip(),
            skus=skus,
            rejected=rejected,
        )
    left_out = runtime.settings.origin.failures(("sp_api",), account.strip())
    return await _finish("feeds-release", [([unsent.summarise_release(released)], [])], left_out)


@flow(name="feeds-audit", flow_run_name=lambda: with_start_time("audit"))
@errors_as_failed_state
async def feeds_audit(account: str = "") -> State[Any]:
    """Read listings back from Amazon, and report unknown SKUs, FBA SKUs and drift. Findings are no failure.

    Args:
        account: Audit this account only. Leave empty for every account whose feed_mode is not off.
    """
    await cancel_overdue_runs()
    async with current_runtime() as runtime:
        settings = runtime.settings
        results = await asyncio.gather(
            *(
                _run_step(f"audit {name}", partial(_audit, runtime, name))
                for name in feed_accounts(settings, account.strip())
                if account.strip() or settings.accounts[name].feed_mode != "off"
            )
        )
    return await _finish("feeds-audit", results, settings.origin.failures(("sp_api",), account.strip()))

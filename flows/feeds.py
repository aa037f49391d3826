"""The flows that send stock, prices and listings, release held changes and audit what is live."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from functools import partial
from typing import Any, cast

from prefect import Task, flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.runtime import flow_run
from prefect.states import Completed, Failed, aget_state_exception
from prefect.utilities.annotations import quote

from blocks.burst_limit import claim_burst_slot
from blocks.channels import send as send_alert
from blocks.logs import warn
from blocks.source_database import query_rows
from flows.context import current_runtime
from flows.pulls import say
from flows.runs import dated, stand_in_for_overdue_runs
from flows.states import errors_as_failed_state
from flows.summaries import publish
from sellerflow.core.origin import located
from sellerflow.core.summary import Summary
from sellerflow.errors import WarehouseFailure, WarehouseUnavailable, explain
from sellerflow.feeds.controls import unsent
from sellerflow.feeds.inputs import Kind
from sellerflow.feeds.model.accounts import feed_accounts
from sellerflow.feeds.readback.audit import audit
from sellerflow.feeds.record.sources import kinds_to_record, record_source, sources_to_record
from sellerflow.feeds.send.sender import send
from sellerflow.feeds.status import summary
from sellerflow.jobs.alerting import announce_live
from sellerflow.jobs.judges.lost_tables import lost_tables
from sellerflow.jobs.pruning import prune
from sellerflow.runtime import Runtime

StepResult = tuple[list[Summary], list[str]]
"""What was done, and what failed."""


class KindToRecord(StrEnum):
    NONE = "none"
    INVENTORY = "inventory"
    PRICE = "price"
    LISTING = "listing"


class KindToRelease(StrEnum):
    ALL = "all"
    INVENTORY = "inventory"
    PRICE = "price"
    LISTING = "listing"


def _database_went(_task: Task[..., Any], _run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.data, WarehouseUnavailable)


# Amazon's troubles are retried inside each step, which leaves these retries for a restart of Postgres.
_step = task(cache_policy=NO_CACHE, retries=2, retry_delay_seconds=[2, 20], retry_condition_fn=_database_went)


async def _record(runtime: Runtime, account: str, kind: Kind, full_resend: bool) -> StepResult:
    source = runtime.settings.accounts[account].sources.of(kind)
    rows = query_rows(source, f"accounts.{account}.sources.{kind}") if source and source.query else ()
    recorded = await record_source(runtime, account, kind, rows, full_resend=full_resend)
    return [summary.of_recording(recorded)], []


async def _send(runtime: Runtime, account: str) -> StepResult:
    marketplaces = len(runtime.settings.accounts[account].marketplaces)
    ceiling = partial(
        claim_burst_slot,
        runtime.settings.feeds,
        marketplaces=marketplaces,
        say=lambda text: warn(located(text)),
    )
    outcome = await send(runtime, account, ceiling)
    return [summary.of_sending(outcome)], outcome.failures


async def _audit(runtime: Runtime, account: str) -> StepResult:
    found = await audit(runtime, account)
    return [summary.of_audit(found)], list(found.failures)


async def _announce_live_accounts(runtime: Runtime) -> None:
    """A channel that refuses fails no feed run. It stays owed, and the freshness check fails on it."""
    with suppress(WarehouseFailure):
        check = await announce_live(runtime, send_alert)
        for line in (*check.delivered, *check.failures):
            say(line)


async def _run_step(work: Any, name: str, *arguments: object) -> StepResult:
    """Run one step as a task called `name`. Its failure is reported, and stops no other."""
    step = _step(work).with_options(name=work.__name__.strip("_"), task_run_name=name)
    # Quoted, Prefect does not walk through the runtime in search of futures.
    state = await step(*map(quote, arguments), return_state=True)
    if not state.is_completed():
        return [], [f"{name}: {explain(await aget_state_exception(state))}"]
    summaries, failures = await state.aresult()
    for each in summaries:
        get_run_logger().info("%s", each.headline)
        for note in each.notes:
            get_run_logger().warning("%s", located(note))
    return summaries, [f"{name}: {failure}" for failure in failures]


async def _conclude(key: str, results: Sequence[StepResult], lost: Sequence[str] = ()) -> State[Any]:
    summaries = [each for done, _ in results for each in done]
    if not results:
        summaries = [
            Summary("Nothing was done" if lost else "No account has feeds turned on", notes=tuple(lost))
        ]
    await publish(key, summaries)
    if failures := [*lost, *(failure for _, failed in results for failure in failed)]:
        return Failed(message="\n".join(failures))
    return Completed(message="; ".join(each.headline for each in summaries) + ".")


def _run_name() -> str:
    parameters = flow_run.parameters
    kind = parameters.get("record", KindToRecord.NONE)
    words = [
        "send" if kind == KindToRecord.NONE else kind,
        parameters.get("full_resend") and "in full",
        parameters.get("account"),
    ]
    return dated(" ".join(str(word) for word in words if word))


@flow(name="feeds", flow_run_name=_run_name)
@errors_as_failed_state
async def feeds(
    record: KindToRecord = KindToRecord.NONE, account: str = "", full_resend: bool = False
) -> State[Any]:
    """Record a source, then send what is due and collect Amazon's results. Deferred feeds are no failure.

    Args:
        record: Which configured source to read first. With none, the run only sends.
        account: Work on this account only. Leave empty for all of them.
        full_resend: Read stock or prices afresh (both, if no source is chosen) and send every value.
    """
    await stand_in_for_overdue_runs()
    async with current_runtime(sending=True) as runtime:
        kind = None if record == KindToRecord.NONE else cast(Kind, record.value)
        tables = [f"sources.{each}" for each in kinds_to_record(kind, full_resend=full_resend)]
        lost = await lost_tables(runtime, ["sp_api", *tables], account.strip())
        names = feed_accounts(runtime.settings, account.strip())
        sources = sources_to_record(runtime.settings, names, kind, full_resend=full_resend, lost=bool(lost))

        async def record_and_send(name: str) -> list[StepResult]:
            recorded = [
                await _run_step(_record, f"record {name} {each}", runtime, name, each, full_resend)
                for each in sources[name]
            ]
            return [*recorded, await _run_step(_send, f"send {name}", runtime, name)]

        # Side by side, so that a slow channel delays no sell-out.
        by_account, _ = await asyncio.gather(
            asyncio.gather(*map(record_and_send, names)), _announce_live_accounts(runtime)
        )
        # Some sellers run no other flow. If the database has just gone, the next run prunes.
        with suppress(WarehouseUnavailable):
            await prune(runtime)
    return await _conclude("feeds", [result for results in by_account for result in results], lost)


@flow(name="feeds-release", flow_run_name="release {kind}")
@errors_as_failed_state
async def feeds_release(
    account: str = "",
    kind: KindToRelease = KindToRelease.ALL,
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
            kind=None if kind == KindToRelease.ALL else cast(Kind, kind.value),
            marketplace=marketplace.strip(),
            skus=skus,
            rejected=rejected,
        )
    left_out = runtime.settings.origin.failures(("sp_api",), account.strip())
    return await _conclude("feeds-release", [([unsent.of_release(released)], [])], left_out)


@flow(name="feeds-audit", flow_run_name=lambda: dated("audit"))
@errors_as_failed_state
async def feeds_audit(account: str = "") -> State[Any]:
    """Read listings back from Amazon, and report unknown SKUs, FBA SKUs and drift. Findings are no failure.

    Args:
        account: Audit this account only. Leave empty for every account whose feed_mode is not off.
    """
    await stand_in_for_overdue_runs()
    async with current_runtime() as runtime:
        settings = runtime.settings
        names = feed_accounts(settings, account.strip())
        results = await asyncio.gather(
            *(
                _run_step(_audit, f"audit {name}", runtime, name)
                for name in names
                if account.strip() or settings.accounts[name].feed_mode != "off"
            )
        )
    return await _conclude("feeds-audit", results, settings.origin.failures(("sp_api",), account.strip()))

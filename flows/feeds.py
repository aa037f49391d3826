"""The flows that send stock, prices and listings, release held changes and audit what is live."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal

from prefect import State, flow
from prefect.runtime import flow_run

from blocks.channels import send as send_alert
from flows.context import current_runtime
from flows.per_account.feeds import accounts_with_work, as_step_result, share_feeds
from flows.per_account.parent import gives_accounts_runs
from flows.support.feed_steps import StepResult, finish, record_and_send, run_step
from flows.support.output import show_note
from flows.support.parameters import UPPER_CASE_LABELS
from flows.support.runs import cancel_overdue_runs, with_start_time
from flows.support.states import errors_as_failed_state
from sellerflow.errors import WarehouseFailure, WarehouseUnavailable
from sellerflow.feeds.controls import unsent
from sellerflow.feeds.model.accounts import feed_accounts
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.readback.audit import audit
from sellerflow.feeds.record.sources import kinds_to_record, sources_to_record
from sellerflow.feeds.status import summary
from sellerflow.jobs.alerting import announce_live
from sellerflow.jobs.judges.lost_tables import describe_lost_tables
from sellerflow.jobs.pruning import prune
from sellerflow.runtime import Runtime


async def _audit(runtime: Runtime, account: str) -> StepResult:
    found = await audit(runtime, account)
    return [summary.summarise_audit(found)], list(found.failures)


async def _announce_live_accounts(runtime: Runtime) -> None:
    """A refused message does not fail the run. The freshness check sends it again, and fails if that is refused."""
    with suppress(WarehouseFailure):
        check = await announce_live(runtime, send_alert)
        for line in (*check.delivered, *check.failures):
            show_note(line)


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
        shared = (
            await accounts_with_work(runtime, sources) if gives_accounts_runs(runtime.settings, names) else []
        )
        here = [
            record_and_send(runtime, name, sources[name], full_resend) for name in names if name not in shared
        ]
        # Concurrently, so that a slow alert channel cannot delay the message that a SKU has sold out.
        by_account, ends, _ = await asyncio.gather(
            asyncio.gather(*here),
            share_feeds(runtime, shared, record, full_resend),
            _announce_live_accounts(runtime),
        )
        # Prune here too, since some sellers run no other flow. If the database is down, the next run prunes.
        with suppress(WarehouseUnavailable):
            await prune(runtime)
    results = [result for results in by_account for result in results]
    return await finish("feeds", [as_step_result(ends), *results] if ends else results, lost)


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
    return await finish("feeds-release", [([unsent.summarise_release(released)], [])], left_out)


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
                run_step(f"audit {name}", partial(_audit, runtime, name))
                for name in feed_accounts(settings, account.strip())
                if account.strip() or settings.accounts[name].feed_mode != "off"
            )
        )
    return await finish("feeds-audit", results, settings.origin.failures(("sp_api",), account.strip()))

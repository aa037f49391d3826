"""The flows with which an operator stops, drops, undoes and explains feeds from the Prefect UI."""

import logging
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from prefect import State, flow

from flows.context import current_runtime
from flows.support.output import complete_with, log, store_artifact
from flows.support.parameters import UPPER_CASE_LABELS
from flows.support.runs import with_start_time
from flows.support.states import errors_as_failed_state
from sellerflow.core.summary import Summary
from sellerflow.errors import BadInput
from sellerflow.feeds.controls import explain, pausing, undo, unsent
from sellerflow.feeds.controls.proposal import Proposal

FeedKind = Annotated[Literal["price", "inventory", "listing"], UPPER_CASE_LABELS]


async def _finish(key: str, summaries: Sequence[Summary], name: str = "Completed") -> State[Any]:
    for summary in summaries:
        for line in (summary.headline, *summary.notes):
            log(line, logging.INFO)
    return await complete_with(key, summaries, name)


async def _preview_or_apply(key: str, proposal: Proposal, confirm: str) -> State[Any]:
    """Apply the proposal if `confirm` is its code. Otherwise show what it would do, and the code."""
    if proposal.apply is None:
        return await _finish(key, [proposal.summary])
    if confirm.strip() == proposal.code:
        return await _finish(key, [await proposal.apply(), proposal.summary])
    ask = Summary(f"Nothing was changed. To go ahead, run this again with confirm set to {proposal.code}")
    preview = await _finish(key, [proposal.summary, ask], "Previewed")
    if confirm.strip():
        raise BadInput(
            f"confirm is not the code of what this would do now, which the artifact shows. {ask.headline}"
        )
    return preview


@flow(name="feeds-pause", flow_run_name=lambda: with_start_time("pause"))
@errors_as_failed_state
async def feeds_pause(account: str = "") -> State[Any]:
    """Stop all sending, on every worker, and cancel the feeds that Amazon has not begun. Recording goes on.

    Args:
        account: Pause this account only. Leave empty for all of them.
    """
    async with current_runtime() as runtime:
        return await _finish("feeds-pause", await pausing.pause(runtime, account))


@flow(name="feeds-resume", flow_run_name=lambda: with_start_time("resume"))
@errors_as_failed_state
async def feeds_resume(account: str = "") -> State[Any]:
    """End a pause. The next sender takes what has waited.

    Args:
        account: Resume this account only. Leave empty for all of them.
    """
    async with current_runtime() as runtime:
        return await _finish("feeds-resume", await pausing.resume(runtime, account))


@flow(name="feeds-discard", flow_run_name="discard {kind}")
@errors_as_failed_state
async def feeds_discard(
    kind: FeedKind,
    account: str,
    marketplace: str = "",
    skus: list[str] = [],  # noqa: B006
    confirm: str = "",
) -> State[Any]:
    """Drop changes that have not gone, held ones included.

    Args:
        kind: Stock, prices or listings.
        account: The account's name.
        marketplace: Only this marketplace's prices or listings, such as DE. Leave empty for all of them.
        skus: Only these SKUs. Leave empty for all of them.
        confirm: Leave empty to see what would be dropped. That run gives the code to put here.
    """
    async with current_runtime() as runtime:
        proposal = await unsent.discard(runtime, kind, account, marketplace=marketplace, skus=skus)
        return await _preview_or_apply("feeds-discard", proposal, confirm)


@flow(name="feeds-undo", flow_run_name="undo {kind}")
@errors_as_failed_state
async def feeds_undo(
    kind: FeedKind,
    account: str,
    to: str = "",
    marketplace: str = "",
    skus: list[str] = [],  # noqa: B006
    confirm: str = "",
) -> State[Any]:
    """Want the earlier prices again. No guard holds them.

    Args:
        kind: Prices, or stock, which is only ever undone downward. Listings cannot be undone.
        account: The account's name.
        to: A time such as 2027-01-04 09:00. Leave empty for before the last snapshot that changed any.
        marketplace: Only this marketplace's prices, such as DE. Leave empty for all of them.
        skus: Only these SKUs. Leave empty for all of them.
        confirm: Leave empty to see what would be undone. That run gives the code to put here.
    """
    async with current_runtime() as runtime:
        proposal = await undo.undo(runtime, kind, account, to=to, marketplace=marketplace, skus=skus)
        return await _preview_or_apply("feeds-undo", proposal, confirm)


@flow(name="feeds-explain", flow_run_name=lambda: with_start_time("explain"))
@errors_as_failed_state
async def feeds_explain(sku: str = "", account: str = "") -> State[Any]:
    """Show one SKU: what is wanted, accepted and live, what it waits for, and what was sent.

    Args:
        sku: The seller's SKU. Leave empty to list every change that a guard holds.
        account: Look in this account only. Leave empty for all of them.
    """
    async with current_runtime() as runtime:
        if sku.strip():
            return await _finish("feeds-explain", await explain.explain(runtime, sku, account))
        first, *more = await explain.list_holds(runtime, account)
    for part in reversed(more):
        await store_artifact("feeds-holds", [part])
    return await _finish(
        "feeds-holds", [first, *(Summary(f"{part.headline}: see the other artifacts") for part in more)]
    )


@flow(name="feeds-forget", flow_run_name=lambda: with_start_time("forget"))
@errors_as_failed_state
async def feeds_forget(skus: list[str], account: str) -> State[Any]:
    """Stop managing SKUs, until a file or source names them again. Nothing changes on Amazon.

    Args:
        skus: The seller's SKUs.
        account: The account's name.
    """
    async with current_runtime() as runtime:
        return await _finish("feeds-forget", [await unsent.forget(runtime, account, skus)])

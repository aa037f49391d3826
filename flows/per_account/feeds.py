"""Feeds, with a run for each account that has work."""

import asyncio
import random
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from prefect import State, flow

from flows.per_account.child import child_runtime
from flows.per_account.parent import Parent
from flows.per_account.results import Ends, state_of_accounts, summarise_accounts
from flows.support.feed_steps import StepResult, finish, record_and_send
from flows.support.parameters import UPPER_CASE_LABELS
from flows.support.states import errors_for_parent
from sellerflow.errors import SellerflowError
from sellerflow.feeds.model.accounts import feed_account
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.record.sources import sources_to_record
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.submissions import SubmissionStore
from sellerflow.runtime import Runtime

Record = Literal["none", Kind]


@flow(name="feeds-account")
@errors_for_parent
async def feeds_account(
    account: str,
    record: Annotated[Record, UPPER_CASE_LABELS] = "none",
    full_resend: bool = False,
    wait: bool = True,
) -> State[Any]:
    """Record one account's source, then send what is due and collect Amazon's results. The parent alerts.

    Args:
        account: The account to work on.
        record: Which configured source to read first. With none, the run only sends.
        full_resend: Read stock or prices afresh (both, if no source is chosen) and send every value.
        wait: Wait up to feeds.max_wait for slots and results. Otherwise leave them to the next run.
    """
    async with child_runtime(sending=True) as runtime:
        feed_account(runtime.settings, account)
        return await _do_account(runtime, account, record, full_resend, wait)


async def _do_account(
    runtime: Runtime, account: str, record: Record, full_resend: bool, wait: bool
) -> State[Any]:
    kind = None if record == "none" else record
    # The parent has checked that some account has a source.
    kinds = sources_to_record(runtime.settings, [account], kind, full_resend=full_resend, lost=True)[account]
    return await finish(
        "feeds-account", await record_and_send(runtime, account, kinds, full_resend, wait=wait)
    )


async def accounts_with_work(runtime: Runtime, sources: Mapping[str, Sequence[Kind]]) -> list[str]:
    """The accounts that get a run of their own, in turn. `sources` has what the run records for each account.

    A process takes seconds to start, so the parent keeps those with nothing to record, send or collect. Those with a
    sell-out that waits go first. The order is otherwise random, so that no account is always the last.
    """
    busy: set[str] = set()
    sold_out: set[str] = set()

    async def look_at(account: str) -> None:
        try:
            batches, unread = await Queue(runtime, account, separate_sellouts=True).pending_work()
            if any(each.sellouts for each in batches) or any(each.sellouts_to_read for each in unread):
                sold_out.add(account)
            if batches or unread or await SubmissionStore(runtime, account).unfinished():
                busy.add(account)
        except SellerflowError:
            # It must not stop the other accounts. This one's own run meets it again, and reports it.
            busy.add(account)

    await asyncio.gather(*(look_at(account) for account, kinds in sources.items() if not kinds))
    accounts = [account for account, kinds in sources.items() if kinds or account in busy]
    return sorted(accounts, key=lambda account: (account not in sold_out, random.random()))


async def share_feeds(runtime: Runtime, accounts: Sequence[str], record: Record, full_resend: bool) -> Ends:
    # A child that waited for Amazon would keep the next account's sell-outs waiting too.
    wait = len(accounts) <= runtime.settings.pool.accounts_at_once
    parent = Parent(
        runtime.settings, feeds_account.name, {"record": record, "full_resend": full_resend, "wait": wait}
    )
    return await parent.share(
        accounts, lambda account: _do_account(runtime, account, record, full_resend, wait=True), urgent=True
    )


def as_step_result(ends: Ends) -> StepResult:
    state = state_of_accounts(ends)
    return [summarise_accounts(ends)], [str(state.message)] if state.is_failed() else []

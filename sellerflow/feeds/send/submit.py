"""Get one lane's work to Amazon, as a feed or as patches: build it, record the intent, call, record the answer."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from sellerflow.amazon.feeds import Issue, create_feed, upload
from sellerflow.amazon.listings import PATCH, patch_listing
from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.errors import AnswerLost, Refused, SellerflowError, Unreachable
from sellerflow.feeds.model.messages import MAX_MESSAGES, Item, documents, encode, patch
from sellerflow.feeds.model.pacing import Lane
from sellerflow.feeds.send.results import fate_of, internal_error
from sellerflow.feeds.store.pause import is_paused
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.submissions import Fate, Result, Settled, Submission, SubmissionStore

T = TypeVar("T")

PATCHES_PER_BATCH = 10
_BUILDS = 4


@dataclass(frozen=True)
class Patched:
    sent: int
    settled: Settled
    error: SellerflowError | None
    failed: frozenset[str] = frozenset()
    """The SKUs whose own calls went wrong."""


async def submit_feed(api: SpApi, ledger: SubmissionStore, queue: Queue, lane: Lane) -> Submission | None:
    """Send a lane's oldest work, as much as one feed holds. None if it changed faster than it could be built."""
    restless: set[str] = set()
    for build in range(_BUILDS):
        items = [item for item in await queue.items(lane, MAX_MESSAGES) if item.sku not in restless]
        document = await asyncio.to_thread(
            next, documents(api.seller_id, lane.kind, lane.marketplace, items), None
        )
        if document is None:
            return None
        if await is_paused(ledger.runtime, ledger.account):
            return None
        document_id = await upload(api, document.content)
        submission, current = await ledger.intend(queue, lane, list(document.items), "feed")
        if submission:
            break
        if build:
            # Rows that keep changing wait for the next feed, so that they cannot keep the others back.
            restless |= {item.sku for item in document.items} - {item.sku for item in current}
    else:
        return None
    try:
        feed_id = await _in_time(ledger, submission, lambda: create_feed(api, document_id, lane.marketplace))
    except AnswerLost:
        raise  # The intent stays open, and is looked for at Amazon.
    except SellerflowError as error:
        await ledger.settle(
            submission, Result(Fate.FAILED if isinstance(error, Refused) else Fate.UNSENT, str(error))
        )
        raise
    if not await ledger.queued(submission, feed_id):
        await ledger.doubt(submission, current)
    return submission


async def submit_patches(
    api: SpApi, ledger: SubmissionStore, queue: Queue, lane: Lane, items: list[Item]
) -> Patched:
    """Send a few rows, one call each. A trouble with one is returned once the answers to all are stored."""
    submission, current = await ledger.intend(queue, lane, items, "patch")
    if submission is None:
        return Patched(0, Settled(), None)
    fates: dict[str, Fate] = {}
    issues: dict[str, list[Issue]] = {}
    errors: dict[str, SellerflowError] = {}

    async def send(item: Item) -> None:
        body = encode(patch(lane.kind, lane.marketplace, item))
        try:
            await api.turn(PATCH)
            if not all(map(may_be_the_skus_own, errors.values())) or await is_paused(
                ledger.runtime, ledger.account
            ):
                return
            found = await _in_time(
                ledger, submission, lambda: patch_listing(api, lane.marketplace, item.sku, body)
            )
        except Refused as refusal:
            found = [Issue("ERROR", refusal.detail, f"HTTP {refusal.status}")]
        except SellerflowError as error:
            fates[item.sku] = Fate.LOST if isinstance(error, AnswerLost) else Fate.UNSENT
            errors[item.sku] = error
            return
        if (fate := fate_of(found)) is Fate.FAILED:
            fates[item.sku], errors[item.sku] = Fate.LOST, AnswerLost(internal_error([item.sku]))
        else:
            fates[item.sku], issues[item.sku] = fate, found

    async with asyncio.TaskGroup() as calls:
        for item in current:
            calls.create_task(send(item))
    fates = {item.sku: fates.get(item.sku, Fate.UNSENT) for item in current}
    overall = next((fate for fate in (Fate.LOST, Fate.UNSENT) if fate in fates.values()), Fate.ACCEPTED)
    worst = min(errors.values(), key=may_be_the_skus_own, default=None)
    settled = await ledger.settle(submission, Result(overall, str(worst or ""), fates, issues))
    if settled is None:
        await ledger.doubt(submission, [item for item in current if fates[item.sku] is not Fate.UNSENT])
    return Patched(len(issues), settled or Settled(), worst, frozenset(errors))


def may_be_the_skus_own(error: SellerflowError) -> bool:
    """Amazon can answer 500 or 403 for one SKU, every time, while it takes the others."""
    return isinstance(error, AnswerLost | AccessDenied)


async def _in_time(ledger: SubmissionStore, submission: Submission, call: Callable[[], Awaitable[T]]) -> T:
    """Make the call within `answer_timeout` of its intent or not at all, since later senders rely on that."""
    runtime = ledger.runtime
    left = submission.submitted_at + runtime.settings.feeds.answer_timeout - runtime.clock.now()
    if left.total_seconds() <= 0:
        raise Unreachable("a submission could not leave within feeds.answer_timeout")
    with suppress(TimeoutError):
        async with asyncio.timeout(left.total_seconds()):
            return await call()
    raise AnswerLost("Amazon did not answer a submission within feeds.answer_timeout")

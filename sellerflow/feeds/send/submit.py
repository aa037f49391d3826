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
from sellerflow.feeds.model.messages import MAX_MESSAGES, Item, build_documents, build_patch, encode
from sellerflow.feeds.model.pacing import PendingBatch
from sellerflow.feeds.model.results import (
    MessageStatus,
    Result,
    StoredResult,
    internal_error,
    status_from_issues,
)
from sellerflow.feeds.store.pause import is_paused
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.submissions import Submission, SubmissionStore

T = TypeVar("T")

PATCHES_PER_SUBMISSION = 10
_MAX_BUILDS = 4


@dataclass(frozen=True)
class PatchResult:
    sent: int
    stored: StoredResult
    error: SellerflowError | None
    failed: frozenset[str] = frozenset()
    """The SKUs whose own calls went wrong."""


async def submit_feed(
    api: SpApi, submissions: SubmissionStore, queue: Queue, batch: PendingBatch
) -> Submission | None:
    """Send a lane's oldest work, as much as one feed holds. None if it changed faster than it could be built."""
    changed_during_build: set[str] = set()
    for build in range(_MAX_BUILDS):
        items = [
            item for item in await queue.items(batch, MAX_MESSAGES) if item.sku not in changed_during_build
        ]
        document = await asyncio.to_thread(
            next, build_documents(api.seller_id, batch.kind, batch.marketplace, items), None
        )
        if document is None:
            return None
        if await is_paused(submissions.runtime, submissions.account):
            return None
        document_id = await upload(api, document.content)
        submission, current = await submissions.store_intent(queue, batch, list(document.items), "feed")
        if submission:
            break
        if build:
            # Rows that keep changing wait for the next feed, so that they cannot keep the others back.
            changed_during_build |= {item.sku for item in document.items} - {item.sku for item in current}
    else:
        return None
    try:
        feed_id = await _within_answer_timeout(
            submissions, submission, lambda: create_feed(api, document_id, batch.marketplace)
        )
    except AnswerLost:
        raise  # The intent stays open, and is looked for at Amazon.
    except SellerflowError as error:
        await submissions.store_result(
            submission,
            Result(MessageStatus.FAILED if isinstance(error, Refused) else MessageStatus.UNSENT, str(error)),
        )
        raise
    if not await submissions.store_feed_id(submission, feed_id):
        await submissions.mark_unknown(submission, current)
    return submission


async def submit_patches(
    api: SpApi, submissions: SubmissionStore, queue: Queue, batch: PendingBatch, items: list[Item]
) -> PatchResult:
    """Send a few rows, one call each. A trouble with one is returned once the answers to all are stored."""
    submission, current = await submissions.store_intent(queue, batch, items, "patch")
    if submission is None:
        return PatchResult(0, StoredResult(), None)
    statuses: dict[str, MessageStatus] = {}
    issues: dict[str, list[Issue]] = {}
    errors: dict[str, SellerflowError] = {}

    async def send(item: Item) -> None:
        body = encode(build_patch(batch.kind, batch.marketplace, item))
        try:
            await api.turn(PATCH)
            if not all(map(may_be_sku_specific, errors.values())) or await is_paused(
                submissions.runtime, submissions.account
            ):
                return
            found = await _within_answer_timeout(
                submissions, submission, lambda: patch_listing(api, batch.marketplace, item.sku, body)
            )
        except Refused as refusal:
            found = [Issue("ERROR", refusal.detail, f"HTTP {refusal.status}")]
        except SellerflowError as error:
            statuses[item.sku] = MessageStatus.LOST if isinstance(error, AnswerLost) else MessageStatus.UNSENT
            errors[item.sku] = error
            return
        if (status := status_from_issues(found)) is MessageStatus.FAILED:
            statuses[item.sku], errors[item.sku] = MessageStatus.LOST, AnswerLost(internal_error([item.sku]))
        else:
            statuses[item.sku], issues[item.sku] = status, found

    async with asyncio.TaskGroup() as calls:
        for item in current:
            calls.create_task(send(item))
    statuses = {item.sku: statuses.get(item.sku, MessageStatus.UNSENT) for item in current}
    overall = next(
        (status for status in (MessageStatus.LOST, MessageStatus.UNSENT) if status in statuses.values()),
        MessageStatus.ACCEPTED,
    )
    worst = min(errors.values(), key=may_be_sku_specific, default=None)
    stored = await submissions.store_result(submission, Result(overall, str(worst or ""), statuses, issues))
    if stored is None:
        await submissions.mark_unknown(
            submission, [item for item in current if statuses[item.sku] is not MessageStatus.UNSENT]
        )
    return PatchResult(len(issues), stored or StoredResult(), worst, frozenset(errors))


def may_be_sku_specific(error: SellerflowError) -> bool:
    """Amazon can answer 500 or 403 for one SKU, every time, while it takes the others."""
    return isinstance(error, AnswerLost | AccessDenied)


async def _within_answer_timeout(
    submissions: SubmissionStore, submission: Submission, call: Callable[[], Awaitable[T]]
) -> T:
    """Make the call within `answer_timeout` of its intent or not at all, since later senders rely on that."""
    runtime = submissions.runtime
    left = submission.submitted_at + runtime.settings.feeds.answer_timeout - runtime.clock.now()
    if left.total_seconds() <= 0:
        raise Unreachable("a submission could not leave within feeds.answer_timeout")
    with suppress(TimeoutError):
        async with asyncio.timeout(left.total_seconds()):
            return await call()
    raise AnswerLost("Amazon did not answer a submission within feeds.answer_timeout")

"""Make the calls that change a seller's listings on Amazon: one feed, or a few patches.

Both build the messages, store the intent, call Amazon and store the answer, in that order. Storing the intent checks
that the values are still the newest, and leaves a row from which a later run can recover if this one dies.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sellerflow.amazon.feeds import Issue, create_feed, upload
from sellerflow.amazon.listings import PATCH, patch_listing
from sellerflow.amazon.sp_api import AccessDenied
from sellerflow.errors import AnswerLost, Refused, SellerflowError, Unreachable
from sellerflow.feeds.model.messages import Item, build_documents, build_patch, encode
from sellerflow.feeds.model.pacing import PendingBatch
from sellerflow.feeds.model.results import MessageStatus, Result, describe_internal_error, status_from_issues
from sellerflow.feeds.send.run import Run
from sellerflow.feeds.store.pause import is_paused
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.submissions import Submission

_MAX_BUILDS = 4


async def submit_feed(run: Run, queue: Queue, batch: PendingBatch) -> Submission | None:
    """Send as many of a batch's oldest changes as fit in a feed. None if paused, or if they all keep changing."""
    changed_during_build: set[str] = set()
    for build in range(_MAX_BUILDS):
        items = await run.backlog.next_to_send(queue, batch)
        items = [item for item in items if item.sku not in changed_during_build]
        documents = build_documents(run.api.seller_id, batch.kind, batch.marketplace, items)
        document = await asyncio.to_thread(next, documents, None)
        if document is None or await is_paused(run.runtime, run.account):
            return None
        document_id = await upload(run.api, document.content)
        submission, current = await run.submissions.store_intent(queue, batch, document.items, "feed")
        if submission:
            break
        if build:
            # Leave rows that keep changing for the next feed, or they would delay all the others.
            changed_during_build |= {item.sku for item in document.items} - {item.sku for item in current}
    else:
        return None
    # Look only after the intent is committed. Then either this sees the pause, or `feeds pause` sees the intent.
    if await is_paused(run.runtime, run.account):
        await run.submissions.store_result(submission, Result(MessageStatus.UNSENT))
        return None
    try:
        async with _answer_timeout(run, submission):
            feed_id = await create_feed(run.api, document_id, batch.marketplace)
    except AnswerLost:
        raise  # The intent stays open, and the collector looks for the feed at Amazon.
    except SellerflowError as error:
        status = MessageStatus.FAILED if isinstance(error, Refused) else MessageStatus.UNSENT
        await run.submissions.store_result(submission, Result(status, str(error)))
        raise
    if not await run.submissions.store_feed_id(submission, feed_id):
        await run.submissions.mark_unknown(submission, [item.sku for item in current])
    run.backlog.count_sent(batch, current)
    return submission


async def submit_patches(
    run: Run, queue: Queue, batch: PendingBatch, items: list[Item]
) -> tuple[int, dict[str, SellerflowError]]:
    """Send a few changes, one call each. Returns how many Amazon answered, and the failed calls' errors by SKU."""
    submission, current = await run.submissions.store_intent(queue, batch, items, "patch")
    if submission is None:
        return 0, {}
    statuses = {item.sku: MessageStatus.UNSENT for item in current}
    issues: dict[str, list[Issue]] = {}
    errors: dict[str, SellerflowError] = {}

    async def send(item: Item) -> None:
        body = encode(build_patch(batch.kind, batch.marketplace, item))
        try:
            await run.api.wait_for_rate(PATCH)
            all_may_fail = not all(map(may_be_sku_specific, errors.values()))
            if all_may_fail or await is_paused(run.runtime, run.account):
                return
            async with _answer_timeout(run, submission):
                found = await patch_listing(run.api, batch.marketplace, item.sku, body)
        except Refused as refusal:
            found = [Issue("ERROR", refusal.detail, f"HTTP {refusal.status}")]
        except SellerflowError as error:
            statuses[item.sku] = MessageStatus.LOST if isinstance(error, AnswerLost) else MessageStatus.UNSENT
            errors[item.sku] = error
            return
        if (status := status_from_issues(found)) is MessageStatus.FAILED:
            statuses[item.sku] = MessageStatus.LOST
            errors[item.sku] = AnswerLost(describe_internal_error([item.sku]))
        else:
            statuses[item.sku], issues[item.sku] = status, found

    async with asyncio.TaskGroup() as calls:
        for item in current:
            calls.create_task(send(item))
    unanswered = (each for each in (MessageStatus.LOST, MessageStatus.UNSENT) if each in statuses.values())
    worst = min(errors.values(), key=may_be_sku_specific, default="")
    result = Result(next(unanswered, MessageStatus.ACCEPTED), str(worst), statuses, issues)
    if stored := await run.submissions.store_result(submission, result):
        run.outcome.add_result(batch.marketplace, batch.kind, stored)
    else:
        sent = [sku for sku, status in statuses.items() if status is not MessageStatus.UNSENT]
        await run.submissions.mark_unknown(submission, sent)
    return len(issues), errors


def may_be_sku_specific(error: SellerflowError) -> bool:
    """Amazon can answer 500 or 403 for one SKU, every time, while it accepts the others."""
    return isinstance(error, AnswerLost | AccessDenied)


@asynccontextmanager
async def _answer_timeout(run: Run, submission: Submission) -> AsyncIterator[None]:
    """Make a call within `answer_timeout` of its intent or not at all. Later senders assume that it is over."""
    left = submission.submitted_at + run.settings.answer_timeout - run.clock.now()
    if left.total_seconds() <= 0:
        raise Unreachable("a submission could not leave within feeds.answer_timeout")
    try:
        async with asyncio.timeout(left.total_seconds()):
            yield
    except TimeoutError:
        raise AnswerLost("Amazon did not answer a submission within feeds.answer_timeout") from None

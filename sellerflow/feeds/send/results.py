"""Follow a submission to its end: find one whose answer was lost, and read a finished feed's report."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sellerflow.amazon.feeds import cancel_feed, find_feeds, get_feed, read_report
from sellerflow.amazon.sp_api import SpApi
from sellerflow.core.text import quote
from sellerflow.errors import MalformedReport, Refused
from sellerflow.feeds.model.results import MessageStatus, Result, internal_error, read_result
from sellerflow.feeds.store.submissions import Submission, SubmissionStore

__all__ = ["internal_error"]

_CLOCK_SKEW = timedelta(seconds=30)
_MAX_REPORT_ATTEMPTS = 3


async def find_unanswered_feed(
    api: SpApi, submissions: SubmissionStore, submission: Submission, until: datetime
) -> str | None:
    """The id of the only feed that this submission can be. Amazon does not say which document a feed holds."""
    since = submission.submitted_at - _CLOCK_SKEW
    feeds = await find_feeds(api, submission.marketplace, since)
    unknown_feed_ids = await submissions.unknown_feed_ids(
        [feed.feed_id for feed in feeds if since <= feed.created_time <= until]
    )
    return unknown_feed_ids[0] if len(unknown_feed_ids) == 1 else None


async def fetch_result(api: SpApi, submissions: SubmissionStore, submission: Submission) -> Result | None:
    """What became of a queued feed, or None while Amazon is still at it."""
    assert submission.feed_id
    try:
        feed = await get_feed(api, submission.feed_id)
    except Refused as refusal:
        if refusal.status not in (400, 404):
            raise
        return Result(MessageStatus.LOST, f"Amazon no longer knows feed {quote(submission.feed_id)}")
    feed_status = feed.processing_status
    if feed_status not in ("DONE", "FATAL", "CANCELLED"):
        return None
    ending = f"feed {quote(submission.feed_id)} ended {feed_status}"
    if not feed.result_feed_document_id:
        return Result(MessageStatus.FAILED, f"{ending} with no report")
    try:
        report = await read_report(api, feed.result_feed_document_id)
    except (MalformedReport, Refused) as error:
        # A FATAL feed's report may be in any format, so there is no point in asking again.
        if feed_status == "DONE" and await submissions.count_bad_report(submission) < _MAX_REPORT_ATTEMPTS:
            raise MalformedReport(str(error)) from None
        return Result(MessageStatus.FAILED, f"{ending}, and {error}")
    return read_result(
        report, await submissions.skus(submission), feed_status, ending, adopted=submission.adopted
    )


async def try_cancel(api: SpApi, submission: Submission) -> bool:
    """Cancel a feed if Amazon allows. One that was matched only by its time may be another app's, and is left."""
    return bool(submission.feed_id and not submission.adopted and await cancel_feed(api, submission.feed_id))


def cancelled_result(skus: Sequence[str], detail: str) -> Result:
    """Amazon cancels only a feed that it has not begun. Nothing was applied, and the quota is spent all the same."""
    return Result(MessageStatus.FAILED, detail, dict.fromkeys(skus, MessageStatus.UNSENT))

"""Follow a submission to its end: find one whose answer was lost, and read a finished feed's report."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from sellerflow.amazon.feeds import Issue, ProcessingReport, cancel_feed, find_feeds, get_feed, read_report
from sellerflow.amazon.sp_api import SpApi
from sellerflow.core.text import quote
from sellerflow.errors import MalformedReport, Refused
from sellerflow.feeds.model.outcome import name_skus
from sellerflow.feeds.store.submissions import MessageStatus, Result, Submission, SubmissionStore

_CLOCK_SKEW = timedelta(seconds=30)
_MAX_REPORT_ATTEMPTS = 3
_INTERNAL_ERROR = "4000000"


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


def status_from_issues(issues: Sequence[Issue]) -> MessageStatus:
    """An error rejects a message, unless it is only Amazon's own internal one, which asks for another try."""
    codes = {str(issue.code) for issue in issues if issue.severity == "ERROR"}
    return (
        MessageStatus.FAILED
        if codes == {_INTERNAL_ERROR}
        else MessageStatus.REJECTED
        if codes
        else MessageStatus.ACCEPTED
    )


def internal_error(skus: Sequence[str]) -> str:
    return f"Amazon had an internal error ({_INTERNAL_ERROR}) on [{name_skus(skus)}]"


async def try_cancel(api: SpApi, submission: Submission) -> bool:
    """Cancel a feed if Amazon allows. One that was matched only by its time may be another app's, and is left."""
    return bool(submission.feed_id and not submission.adopted and await cancel_feed(api, submission.feed_id))


def cancelled_result(skus: Sequence[str], detail: str) -> Result:
    """Amazon cancels only a feed that it has not begun. Nothing was applied, and the quota is spent all the same."""
    return Result(MessageStatus.FAILED, detail, dict.fromkeys(skus, MessageStatus.UNSENT))


def read_result(
    report: ProcessingReport, skus: Sequence[str], feed_status: str, ending: str, *, adopted: bool
) -> Result:
    """Give each message its fate. None counts as accepted unless the report's totals bear that out."""
    issues: defaultdict[str, list[Issue]] = defaultdict(list)
    feed_errors: list[str] = []
    is_other_feed = report.summary.messages_processed != len(skus)
    for issue in report.issues:
        if issue.message_id is not None and 1 <= issue.message_id <= len(skus):
            sku = skus[issue.message_id - 1]
            is_other_feed |= issue.sku not in (None, sku)
            issues[sku].append(issue)
        elif issue.severity == "ERROR":
            feed_errors.append(f"{issue.code} {issue.message}".strip())
    if adopted and is_other_feed:
        return Result(
            MessageStatus.LOST, "the answer to a feed was lost, and the feed found in its place was another"
        )
    statuses = {
        sku: status
        for sku, found in issues.items()
        if (status := status_from_issues(found)) is not MessageStatus.ACCEPTED
    }
    if feed_status == "DONE" and report.summary.messages_accepted >= len(skus) - len(statuses):
        failed = [sku for sku, status in statuses.items() if status is MessageStatus.FAILED]
        return Result(MessageStatus.ACCEPTED, internal_error(failed) if failed else "", statuses, issues)
    reason = (
        quote("; ".join(feed_errors))
        or f"{report.summary.messages_accepted} of {len(skus)} messages accepted"
    )
    return Result(MessageStatus.FAILED, f"{ending}: {reason}", statuses, issues)

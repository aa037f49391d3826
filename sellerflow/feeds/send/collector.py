"""Collect Amazon's results for an account's unfinished submissions, whichever run sent them.

A feed with an id is polled until it ends, and its processing report is stored. A submission with no id never got its
answer: we look for it at Amazon, and otherwise count it as lost so that the current values are sent again.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sellerflow.amazon.feeds import find_feeds, get_feed, read_report
from sellerflow.amazon.sp_api import CALL_ERRORS
from sellerflow.core.durations import format_duration
from sellerflow.core.text import quote
from sellerflow.errors import MalformedReport, Refused
from sellerflow.feeds.model.outcome import StoredResult
from sellerflow.feeds.model.results import MessageStatus, Result, read_result
from sellerflow.feeds.send.cancel import try_cancel
from sellerflow.feeds.send.run import Run
from sellerflow.feeds.store.submissions import Submission

_CLOCK_SKEW = timedelta(seconds=30)
_MAX_REPORT_ATTEMPTS = 3


@dataclass
class Collector:
    run: Run
    _searched_ids: set[int] = field(default_factory=set)

    async def collect(self) -> None:
        run = self.run
        for submission in await run.submissions.unfinished():
            unanswered = submission.state == "intent"
            if result := await (self._resolve_unanswered if unanswered else self._poll)(submission):
                if result.detail:
                    run.outcome.warn(f"{submission.name}: {result.detail}")
                stored = await run.submissions.store_result(submission, result) or StoredResult()
                run.outcome.add_result(submission.marketplace, submission.kind, stored, result.detail)

    async def _poll(self, submission: Submission) -> Result | None:
        """A queued feed's result if it has ended or outlasted `feeds.feed_timeout`, and otherwise None."""
        run, name = self.run, f"feed {submission.feed_id}"
        if not run.is_due(name):
            return None
        failed_before = name in run.errors
        with run.isolate_errors(name):
            if result := await _fetch_result(run, submission):
                return result
        # If we were down for long, the feed may have finished meanwhile. So one failed poll does not time it out.
        first_failure = name in run.failing and not failed_before
        if first_failure or run.clock.now() - submission.submitted_at <= run.settings.feed_timeout:
            return None
        limit = format_duration(run.settings.feed_timeout)
        cause = f"Amazon did not finish feed {quote(str(submission.feed_id))} within {limit}"
        then = "and the current values go again"
        with suppress(*CALL_ERRORS):
            skus = await run.submissions.skus(submission)
            if result := await try_cancel(run.api, submission, skus, f"{cause}. It was cancelled, {then}"):
                return result
        return Result(MessageStatus.LOST, f"{cause}. It could not be cancelled, {then}")

    async def _resolve_unanswered(self, submission: Submission) -> Result | None:
        """Search Amazon twice for a feed with no id: at once, and when it can no longer arrive. Then it is lost."""
        run = self.run
        until = submission.submitted_at + 2 * run.settings.answer_timeout
        expired = run.clock.now() >= until
        if submission.route == "feed" and (expired or submission.id not in self._searched_ids):
            self._searched_ids.add(submission.id)
            if feed_id := await _find_feed_id(run, submission, until):
                await run.submissions.store_feed_id(submission, feed_id, adopted=True)
                run.errors.pop(submission.name, None)
                return None
        if not expired:
            return None
        return Result(MessageStatus.LOST, "no answer came, so the current values go again")


async def _find_feed_id(run: Run, submission: Submission, until: datetime) -> str | None:
    """Match by time and marketplace, since Amazon does not say which document a feed holds. None if ambiguous."""
    since = submission.submitted_at - _CLOCK_SKEW
    try:
        feeds = await find_feeds(run.api, submission.marketplace, since)
    except CALL_ERRORS as error:
        run.outcome.warn(f"could not look for a feed whose answer was lost: {error}")
        return None
    candidates = [feed.feed_id for feed in feeds if since <= feed.created_time <= until]
    unknown = await run.submissions.unknown_feed_ids(candidates)
    return unknown[0] if len(unknown) == 1 else None


async def _fetch_result(run: Run, submission: Submission) -> Result | None:
    """Read a feed's processing report. None while Amazon is still processing the feed."""
    assert submission.feed_id
    try:
        feed = await get_feed(run.api, submission.feed_id)
    except Refused as refusal:
        if refusal.status not in (400, 404):
            raise
        return Result(MessageStatus.LOST, f"Amazon no longer knows feed {quote(submission.feed_id)}")
    status = feed.processing_status
    if status not in ("DONE", "FATAL", "CANCELLED"):
        return None
    ending = f"feed {quote(submission.feed_id)} ended {status}"
    if not feed.result_feed_document_id:
        return Result(MessageStatus.FAILED, f"{ending} with no report")
    try:
        report = await read_report(run.api, feed.result_feed_document_id)
    except (MalformedReport, Refused) as error:
        # Only a DONE feed's report is requested again. A FATAL feed's may be in any format.
        if status == "DONE" and await run.submissions.count_bad_report(submission) < _MAX_REPORT_ATTEMPTS:
            raise MalformedReport(str(error)) from None
        return Result(MessageStatus.FAILED, f"{ending}, and {error}")
    skus = await run.submissions.skus(submission)
    return read_result(report, skus, status, ending, adopted=submission.adopted)

"""Bring an account's unfinished submissions to their end."""

from contextlib import suppress
from dataclasses import dataclass, field

from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.core.durations import spell_duration
from sellerflow.core.text import quote
from sellerflow.errors import AnswerLost, Refused, Throttled, Unreachable
from sellerflow.feeds.model.outcome import SendOutcome, name_skus
from sellerflow.feeds.model.pacing import PendingBatch
from sellerflow.feeds.model.results import (
    MessageStatus,
    Result,
    StoredResult,
)
from sellerflow.feeds.send import results
from sellerflow.feeds.send.attempts import Attempts
from sellerflow.feeds.store.submissions import Submission, SubmissionStore

_AMAZON_ERRORS = (Throttled, Unreachable, AnswerLost, Refused, AccessDenied)


@dataclass
class Collector:
    api: SpApi
    submissions: SubmissionStore
    attempts: Attempts
    outcome: SendOutcome
    _searched_ids: set[int] = field(default_factory=set)

    async def collect(self) -> None:
        runtime = self.submissions.runtime
        for submission in await self.submissions.unfinished():
            if submission.state == "intent":
                await self._resolve_unanswered(submission)
                continue
            name, result = f"feed {submission.feed_id}", None
            if not self.attempts.is_due(name):
                continue
            # After an outage of ours, one bad answer is no sign that Amazon never finished.
            failed_before = name in self.attempts.errors
            with self.attempts.isolate_errors(name):
                result = await results.fetch_result(self.api, self.submissions, submission)
            unfinished = not result and (failed_before or name not in self.attempts.failing)
            if (
                unfinished
                and runtime.clock.now() - submission.submitted_at > runtime.settings.feeds.feed_timeout
            ):
                result = await self._cancel_timed_out(submission)
            if result:
                await self._store_result(submission, result)

    def add_to_outcome(self, work: PendingBatch | Submission, stored: StoredResult, detail: str = "") -> None:
        counts = self.outcome.counts_for(work.marketplace, work.kind)
        counts.accepted += stored.accepted
        counts.rejected += len(stored.rejected)
        self.outcome.rejected += stored.rejected
        if stored.out_of_attempts:
            self.outcome.failures.append(
                f"{work.name}: {len(stored.out_of_attempts):,} changes are out of attempts ({detail}) "
                f"[{name_skus(stored.out_of_attempts)}]. `sellerflow feeds release` tries them again"
            )

    async def _cancel_timed_out(self, submission: Submission) -> Result:
        limit = spell_duration(self.submissions.runtime.settings.feeds.feed_timeout)
        cause = f"Amazon did not finish feed {quote(str(submission.feed_id))} within {limit}"
        with suppress(*_AMAZON_ERRORS):
            if await results.try_cancel(self.api, submission):
                detail = f"{cause}. It was cancelled, and the current values go again"
                return results.cancelled_result(await self.submissions.skus(submission), detail)
        return Result(
            MessageStatus.LOST, f"{cause}. It could not be cancelled, and the current values go again"
        )

    async def _resolve_unanswered(self, submission: Submission) -> None:
        """Look for a submission that has no answer, once at first and once when it can no longer arrive."""
        runtime = self.submissions.runtime
        until = submission.submitted_at + 2 * runtime.settings.feeds.answer_timeout
        expired = runtime.clock.now() >= until
        if submission.route == "feed" and (expired or submission.id not in self._searched_ids):
            self._searched_ids.add(submission.id)
            try:
                feed_id = await results.find_unanswered_feed(self.api, self.submissions, submission, until)
            except _AMAZON_ERRORS as error:
                feed_id = None
                self.outcome.warn(f"could not look for a feed whose answer was lost: {error}")
            if feed_id:
                await self.submissions.store_feed_id(submission, feed_id, adopted=True)
                self.attempts.errors.pop(submission.name, None)
                return
        if expired:
            await self._store_result(
                submission, Result(MessageStatus.LOST, "no answer came, so the current values go again")
            )

    async def _store_result(self, submission: Submission, result: Result) -> None:
        if result.detail:
            self.outcome.warn(f"{submission.name}: {result.detail}")
        self.add_to_outcome(
            submission,
            await self.submissions.store_result(submission, result) or StoredResult(),
            result.detail,
        )

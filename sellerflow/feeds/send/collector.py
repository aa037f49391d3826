"""Bring an account's unfinished submissions to their end."""

from contextlib import suppress
from dataclasses import dataclass, field

from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.core.durations import spell_duration
from sellerflow.core.text import quote
from sellerflow.errors import AnswerLost, Refused, Throttled, Unreachable
from sellerflow.feeds.model.outcome import SendOutcome, some
from sellerflow.feeds.model.pacing import Lane
from sellerflow.feeds.send import results
from sellerflow.feeds.send.attempts import Attempts
from sellerflow.feeds.store.submissions import Fate, Result, Settled, Submission, SubmissionStore

_AMAZONS_ERRORS = (Throttled, Unreachable, AnswerLost, Refused, AccessDenied)


@dataclass
class Collector:
    api: SpApi
    ledger: SubmissionStore
    attempts: Attempts
    outcome: SendOutcome
    _sought: set[int] = field(default_factory=set)

    async def collect(self) -> None:
        runtime = self.ledger.runtime
        for submission in await self.ledger.unfinished():
            if submission.state == "intent":
                await self._look_for(submission)
                continue
            name, result = f"feed {submission.feed_id}", None
            if not self.attempts.is_due(name):
                continue
            # After an outage of ours, one bad answer is no sign that Amazon never finished.
            failed_before = name in self.attempts.errors
            with self.attempts.isolated(name):
                result = await results.fetch_result(self.api, self.ledger, submission)
            unfinished = not result and (failed_before or name not in self.attempts.failing)
            if (
                unfinished
                and runtime.clock.now() - submission.submitted_at > runtime.settings.feeds.feed_timeout
            ):
                result = await self._give_up(submission)
            if result:
                await self._settle(submission, result)

    def count(self, work: Lane | Submission, settled: Settled, detail: str = "") -> None:
        tally = self.outcome.tally(work.marketplace, work.kind)
        tally.accepted += settled.accepted
        tally.rejected += len(settled.rejected)
        self.outcome.rejected += settled.rejected
        if settled.given_up:
            self.outcome.failures.append(
                f"{work.name}: {len(settled.given_up):,} changes are out of attempts ({detail}) "
                f"[{some(settled.given_up)}]. `sellerflow feeds release` tries them again"
            )

    async def _give_up(self, submission: Submission) -> Result:
        limit = spell_duration(self.ledger.runtime.settings.feeds.feed_timeout)
        late = f"Amazon did not finish feed {quote(str(submission.feed_id))} within {limit}"
        with suppress(*_AMAZONS_ERRORS):
            if await results.cancel(self.api, submission):
                detail = f"{late}. It was cancelled, and the current values go again"
                return results.cancelled(await self.ledger.skus(submission), detail)
        return Result(Fate.LOST, f"{late}. It could not be cancelled, and the current values go again")

    async def _look_for(self, submission: Submission) -> None:
        """Look for a submission that has no answer, once at first and once when it can no longer arrive."""
        runtime = self.ledger.runtime
        until = submission.submitted_at + 2 * runtime.settings.feeds.answer_timeout
        over = runtime.clock.now() >= until
        if submission.route == "feed" and (over or submission.id not in self._sought):
            self._sought.add(submission.id)
            try:
                feed_id = await results.find_lost(self.api, self.ledger, submission, until)
            except _AMAZONS_ERRORS as error:
                feed_id = None
                self.outcome.warn(f"could not look for a feed whose answer was lost: {error}")
            if feed_id:
                await self.ledger.queued(submission, feed_id, adopted=True)
                self.attempts.errors.pop(submission.name, None)
                return
        if over:
            await self._settle(
                submission, Result(Fate.LOST, "no answer came, so the current values go again")
            )

    async def _settle(self, submission: Submission, result: Result) -> None:
        if result.detail:
            self.outcome.warn(f"{submission.name}: {result.detail}")
        self.count(submission, await self.ledger.settle(submission, result) or Settled(), result.detail)

"""The record of every submission to Amazon, which is a feed or a few patches.

`store_intent` writes the submission before the call, and copies each row's `wanted` to `sending`. `store_result` ends
it: accepted values move to `known`, rejected ones stop, and anything else becomes pending again.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from sellerflow.core.text import quote
from sellerflow.errors import SellerflowError
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.messages import Item, encode
from sellerflow.feeds.model.outcome import StoredResult
from sellerflow.feeds.model.pacing import PendingBatch, bucket_full_after_feed
from sellerflow.feeds.model.results import MessageStatus, Result
from sellerflow.feeds.store import refusals
from sellerflow.feeds.store.queue import Queue, row_key
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_BUCKET_LOOKBACK = timedelta(hours=1)
HISTORY_RETENTION = timedelta(days=90)
"""How long the history of what was sent is kept."""


class LockLost(SellerflowError):
    """This sender lost the sender lock, and another sender has taken the account."""


@dataclass(frozen=True)
class Submission:
    id: int
    kind: Kind
    marketplace: str
    route: Literal["feed", "patch"]
    state: str
    messages: int
    submitted_at: datetime
    feed_id: str | None
    adopted: bool
    """createFeed's answer was lost, and the id is that of a feed which we matched by time and marketplace."""

    @property
    def name(self) -> str:
        return f"{self.marketplace} {self.kind}"


@dataclass(frozen=True)
class QuotaState:
    throttles: int
    not_before: datetime | None
    bucket_full_at: datetime | None
    submitted: list[datetime]


@dataclass(frozen=True)
class SubmissionStore:
    runtime: Runtime
    account: str
    fencing_token: int | None = None
    """From `sender_lock`. Without one, results can be stored but nothing can be sent."""

    async def quota_state(self) -> QuotaState:
        since = self.runtime.clock.now() - 2 * self.runtime.settings.feeds.quota_period - _BUCKET_LOOKBACK
        return QuotaState(*(await self._fetch("quota_state", since=since))[0])

    async def unfinished(self) -> list[Submission]:
        return [Submission(*row) for row in await self._fetch("unfinished")]

    async def skus(self, submission: Submission) -> list[str]:
        """The SKU of each message, in the order of their ids. Empty once the submission has finished."""
        rows = await self._fetch("skus", id=submission.id)
        return rows[0].skus if rows else []

    async def unknown_feed_ids(self, feed_ids: list[str]) -> list[str]:
        """Those of `feed_ids` that belong to no stored submission."""
        known = await self._fetch("known_feeds", feed_ids=feed_ids)
        return sorted(set(feed_ids) - {row.feed_id for row in known})

    async def store_intent(
        self, queue: Queue, batch: PendingBatch, items: Sequence[Item], route: Literal["feed", "patch"]
    ) -> tuple[Submission | None, list[Item]]:
        """In one transaction, check that `items` are still the newest values and store that they are being sent.

        Returns the submission, and the items that are still current. A message cannot be taken out of an uploaded
        document, so a feed gets no submission unless all its items are current.
        """
        bucket = (await self.quota_state()).bucket_full_at if route == "feed" else None
        async with account_transaction(self.runtime, self.account) as session:
            latest = await session.fetch_one(_SQL["fencing_token"], account=self.account)
            if latest.fencing_token != self.fencing_token:
                raise LockLost
            current = await queue.still_current(session, batch, items)
            if not current or (route == "feed" and len(current) < len(items)):
                return None, current
            values: dict[str, Any] = self._values(batch) | {"skus": [item.sku for item in current]}
            row = await session.fetch_one(
                _SQL["store_intent"],
                **values,
                route=route,
                via=batch.marketplace,
                waiting_since=min(item.since for item in current),
                bucket_full_at=bucket_full_after_feed(bucket, values["now"]) if route == "feed" else None,
            )
            await session.execute(_SQL["mark_sending"], **values, id=row.id)
        return Submission(*row), current

    async def store_feed_id(self, submission: Submission, feed_id: str, *, adopted: bool = False) -> bool:
        """Returns False if another sender has meanwhile counted the submission as lost."""
        if await self._fetch("later_submission", id=submission.id):
            # Sell-outs that were sent while this feed was unanswered may have reached Amazon before it.
            await self.mark_unknown(submission, await self.skus(submission), except_id=submission.id)
        answered_at = submission.submitted_at if adopted else self.runtime.clock.now()
        values = {"id": submission.id, "feed_id": feed_id, "adopted": adopted, "answered_at": answered_at}
        return bool(await self.runtime.warehouse.execute(_SQL["store_feed_id"], **values))

    async def mark_unknown(
        self, submission: Submission, skus: list[str], except_id: int | None = None
    ) -> None:
        """Send these SKUs again, because the submission arrived late and may have overwritten newer values."""
        async with account_transaction(self.runtime, self.account) as session:
            values = self._values(submission)
            await session.execute(_SQL["mark_unknown"], **values, skus=skus, except_id=except_id)

    async def count_bad_report(self, submission: Submission) -> int:
        return int((await self._fetch("count_bad_report", id=submission.id))[0].bad_reports)

    async def store_result(self, submission: Submission, result: Result) -> StoredResult | None:
        """Finish a submission and update its rows. None if another sender has already finished it."""
        by_status: defaultdict[MessageStatus, list[str]] = defaultdict(list)
        for sku in (skus := await self.skus(submission)):
            by_status[result.statuses.get(sku, result.default)].append(sku)
        accepted = by_status.get(MessageStatus.ACCEPTED, [])
        rejected = by_status.get(MessageStatus.REJECTED, [])
        issues = [
            {
                "sku": sku,
                "severity": quote(issue.severity),
                "code": quote(str(issue.code)),
                "message": quote(issue.message),
                "attribute": quote(issue.attribute_name or ""),
            }
            for sku, its_issues in result.issues.items()
            for issue in its_issues
        ]
        values = self._values(submission) | {
            "id": submission.id,
            "submitted_at": submission.submitted_at,
            "max_attempts": self.runtime.settings.feeds.max_attempts,
        }
        async with account_transaction(self.runtime, self.account) as session:
            if not await session.execute(
                _SQL["finish"],
                **values,
                was=submission.state,
                state="done" if result.default is MessageStatus.ACCEPTED else result.default.value,
                accepted=len(accepted),
                rejected=len(rejected),
                detail=self.runtime.settings.origin.add_block_hints(result.detail),
            ):
                return None
            await session.execute(
                _SQL["store_answers"], **values, skus=accepted + rejected, issues=encode(issues).decode()
            )
            if submission.kind == "listing":
                await session.execute(_SQL["resend_to_new_listings"], **values, skus=accepted)
                await session.execute(_SQL["read_deleted_again"], **values, skus=accepted)
            retries = await refusals.plan_retries(session, rejected, values)
            if submission.state == "intent":
                # Sell-outs that were sent while this was unanswered may have reached Amazon before it.
                await session.execute(_SQL["mark_unknown"], **values, skus=skus, except_id=submission.id)
            out_of_attempts = []
            for status, its_skus in by_status.items():
                rows = await session.fetch(_SQL["store_status"], **values, status=status.value, skus=its_skus)
                out_of_attempts += [row.sku for row in rows]
            await refusals.store_retries(session, retries, issues, values)
        return StoredResult(len(accepted), rejected, out_of_attempts)

    async def store_deferral(self, batch: PendingBatch, cause: str, not_before: datetime) -> None:
        values = self._values(batch) | {"cause": cause, "not_before": not_before}
        await self.runtime.warehouse.execute(_SQL["store_deferral"], **values)

    async def store_throttle(self, until: datetime) -> None:
        await self.runtime.warehouse.execute(_SQL["store_throttle"], account=self.account, not_before=until)

    async def store_run_error(self, error: str) -> None:
        await self.runtime.warehouse.execute(_SQL["store_run_error"], account=self.account, error=error)

    async def _fetch(self, name: str, **values: object) -> list[Any]:
        return await self.runtime.warehouse.fetch(_SQL[name], account=self.account, **values)

    def _values(self, work: PendingBatch | Submission) -> dict[str, Any]:
        return row_key(work.kind, work.marketplace) | {
            "account": self.account,
            "now": self.runtime.clock.now(),
        }

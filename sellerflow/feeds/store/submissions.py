"""The record of what was sent. An intent is written before each call, and a result after it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from sellerflow.core.text import quote
from sellerflow.errors import SellerflowError
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.messages import Item, encode
from sellerflow.feeds.model.pacing import PendingBatch, bucket_full_after_feed
from sellerflow.feeds.model.results import (
    MessageStatus,
    Result,
    StoredResult,
)
from sellerflow.feeds.store import refusals
from sellerflow.feeds.store.queue import Queue, stored_marketplace
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_BUCKET_LOOKBACK = timedelta(hours=1)
VALUES_KEPT = timedelta(days=90)
"""How long the history of what was sent is kept."""


class LockLost(SellerflowError):
    """This sender lost its lock, and another has the account now."""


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
    """The number of the sender that holds this ledger. Without one, results can be stored and nothing sent."""

    async def quota_state(self) -> QuotaState:
        since = self.runtime.clock.now() - 2 * self.runtime.settings.feeds.quota_period - _BUCKET_LOOKBACK
        return QuotaState(
            *await self.runtime.warehouse.fetch_one(_SQL["quota_state"], account=self.account, since=since)
        )

    async def unfinished(self) -> list[Submission]:
        rows = await self.runtime.warehouse.fetch(_SQL["unfinished"], account=self.account)
        return [Submission(*row) for row in rows]

    async def skus(self, submission: Submission) -> list[str]:
        """The SKU of each message, in the order of their ids."""
        row = await self.runtime.warehouse.fetch_one(_SQL["skus"], id=submission.id)
        return row.skus if row else []

    async def unknown_feed_ids(self, feed_ids: list[str]) -> list[str]:
        """Those of `feed_ids` that the ledger does not have."""
        rows = await self.runtime.warehouse.fetch(
            _SQL["known_feeds"], account=self.account, feed_ids=feed_ids
        )
        return sorted(set(feed_ids) - {row.feed_id for row in rows})

    async def store_intent(
        self, queue: Queue, batch: PendingBatch, items: list[Item], route: Literal["feed", "patch"]
    ) -> tuple[Submission | None, list[Item]]:
        """Check that `items` are still the newest and record that they are leaving, as one step.

        Returns the submission, and the items that are still current. A feed's document cannot lose a message,
        so it gets no submission unless all of them are.
        """
        bucket = (await self.quota_state()).bucket_full_at if route == "feed" else None
        async with account_transaction(self.runtime, self.account) as session:
            if (
                await session.fetch_one(_SQL["fencing_token"], account=self.account)
            ).fencing_token != self.fencing_token:
                raise LockLost
            current = await queue.still_current(session, batch, items)
            if not current or (route == "feed" and len(current) < len(items)):
                return None, current
            now = self.runtime.clock.now()
            values = self._where(batch) | {"skus": [item.sku for item in current]}
            row = await session.fetch_one(
                _SQL["store_intent"],
                **values,
                route=route,
                route_marketplace=batch.marketplace,
                waiting_since=min(item.since for item in current),
                now=now,
                bucket_full_at=bucket_full_after_feed(bucket, now) if route == "feed" else None,
            )
            await session.execute(_SQL["mark_sending"], **values, id=row.id, now=now)
        return Submission(*row), current

    async def store_feed_id(self, submission: Submission, feed_id: str, *, adopted: bool = False) -> bool:
        """Store a feed's id. False if another sender has given the submission up for lost meanwhile."""
        if (
            await self.runtime.warehouse.fetch_one(
                _SQL["has_later_submission"], account=self.account, id=submission.id
            )
        ).has_later:
            skus = await self.skus(submission)
            async with account_transaction(self.runtime, self.account) as session:
                await self._mark_later_unknown(session, submission, skus)
        answered_at = submission.submitted_at if adopted else self.runtime.clock.now()
        return bool(
            await self.runtime.warehouse.execute(
                _SQL["store_feed_id"],
                id=submission.id,
                feed_id=feed_id,
                adopted=adopted,
                answered_at=answered_at,
            )
        )

    async def mark_unknown(self, submission: Submission, items: Sequence[Item]) -> None:
        """A message left after it was given up for lost, and may have overwritten a newer one. Resend those."""
        async with account_transaction(self.runtime, self.account) as session:
            skus = [item.sku for item in items]
            await session.execute(
                _SQL["mark_unknown"],
                **self._where(submission),
                skus=skus,
                except_submission=None,
                now=self.runtime.clock.now(),
            )

    async def count_bad_report(self, submission: Submission) -> int:
        return int(
            (await self.runtime.warehouse.fetch_one(_SQL["count_bad_report"], id=submission.id)).bad_reports
        )

    async def store_result(self, submission: Submission, result: Result) -> StoredResult | None:
        """Store a result. None if another sender has already stored one."""
        by_status: defaultdict[MessageStatus, list[str]] = defaultdict(list)
        for sku in (skus := await self.skus(submission)):
            by_status[result.statuses.get(sku, result.default)].append(sku)
        accepted, rejected = (
            by_status.get(MessageStatus.ACCEPTED, []),
            by_status.get(MessageStatus.REJECTED, []),
        )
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
        values = self._where(submission) | {
            "id": submission.id,
            "now": self.runtime.clock.now(),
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
            retries = await refusals.plan_retries(session, submission.id, rejected, **self._where(submission))
            if submission.state == "intent":
                await self._mark_later_unknown(session, submission, skus)
            out_of_attempts = []
            for status, its_skus in by_status.items():
                rows = await session.fetch(_SQL["store_status"], **values, status=status.value, skus=its_skus)
                out_of_attempts += [row.sku for row in rows]
            await refusals.store_retries(
                session, retries, issues, self.runtime.clock.now(), **self._where(submission)
            )
        return StoredResult(len(accepted), rejected, out_of_attempts)

    async def store_deferral(self, batch: PendingBatch, cause: str, not_before: datetime) -> None:
        await self.runtime.warehouse.execute(
            _SQL["store_deferral"],
            **self._where(batch),
            cause=cause,
            now=self.runtime.clock.now(),
            not_before=not_before,
        )

    async def store_throttle(self, not_before: datetime) -> None:
        await self.runtime.warehouse.execute(
            _SQL["store_throttle"], account=self.account, not_before=not_before
        )

    async def store_run_error(self, error: str) -> None:
        """Leave the run's error for the freshness check."""
        await self.runtime.warehouse.execute(_SQL["store_run_error"], account=self.account, error=error)

    async def _mark_later_unknown(self, session: Session, submission: Submission, skus: list[str]) -> None:
        """Sell-outs that left while a submission was unanswered may have reached Amazon before it. Resend those."""
        await session.execute(
            _SQL["mark_unknown"],
            **self._where(submission),
            skus=skus,
            except_submission=submission.id,
            now=self.runtime.clock.now(),
        )

    def _where(self, work: PendingBatch | Submission) -> dict[str, Any]:
        return {
            "account": self.account,
            "kind": work.kind,
            "marketplace": stored_marketplace(work.kind, work.marketplace),
        }

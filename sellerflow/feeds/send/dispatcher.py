"""Send a lane as a feed or as patches, within the quota and the ceiling, and keep count of it."""

import logging
from datetime import datetime, timedelta

from sellerflow.errors import Throttled
from sellerflow.feeds.model.outcome import name_skus
from sellerflow.feeds.model.pacing import (
    ALL_PATCHES,
    PendingBatch,
    backoff_after_429,
    goes_by_patch,
    next_quota_slot,
)
from sellerflow.feeds.send.attempts import NEVER
from sellerflow.feeds.send.ceiling import BurstCounter, claim_slot
from sellerflow.feeds.send.collector import Collector
from sellerflow.feeds.send.submit import (
    PATCHES_PER_SUBMISSION,
    may_be_sku_specific,
    submit_feed,
    submit_patches,
)
from sellerflow.feeds.store.queue import Queue

log = logging.getLogger(__name__)

_MAX_SELLOUTS = 1500
"""Five minutes of patches. Past that, Amazon advises a feed."""
_CEILING = "the ceiling"


class Dispatcher:
    def __init__(self, collector: Collector, ceiling: BurstCounter | None) -> None:
        self._collector, self._ceiling = collector, ceiling
        self._api, self._submissions = collector.api, collector.submissions
        self._attempts, self._outcome = collector.attempts, collector.outcome
        self._runtime = self._submissions.runtime
        self._settings = self._runtime.settings.feeds
        self._throttled = False
        self.sellouts_left = _MAX_SELLOUTS if self._settings.patch_below else 0
        self._failed_skus: set[str] = set()
        """Those whose patches have failed. They have waited longest, and must not take every turn."""

    async def next_feed_at(self, batches: list[PendingBatch], in_flight: int, now: datetime) -> datetime:
        """When the next feed may leave. The lanes that must wait for it are recorded as deferred."""
        if self._throttled or not (
            by_feed := [batch for batch in batches if not goes_by_patch(batch, self._settings)]
        ):
            return NEVER
        quota = await self._submissions.quota_state()
        if quota.not_before and quota.not_before > now:
            return quota.not_before
        if (opens := next_quota_slot(quota.submitted, quota.bucket_full_at, now, self._settings)) > now:
            cause = "quota"
        elif in_flight >= self._settings.max_in_flight:
            opens, cause = now + self._settings.poll_interval, "in flight"
        elif (opens := self._attempts.retry_at.get(_CEILING, now)) > now:
            cause = "ceiling"
        else:
            return now
        for batch in by_feed:
            await self._defer(batch, cause, opens)
        return opens

    async def send_feed(self, queue: Queue, batch: PendingBatch) -> None:
        allowed = await claim_slot(self._runtime, self._submissions.account, self._ceiling)
        if allowed is False:
            self._attempts.postpone(_CEILING, self._settings.burst_period / self._settings.burst_limit)
            return
        if allowed is None:
            self._outcome.warn("nothing can count the burst ceiling, so feeds go without it")
        try:
            submission = await submit_feed(self._api, self._submissions, queue, batch)
        except Throttled as refusal:
            pause = backoff_after_429((await self._submissions.quota_state()).throttles, self._settings)
            not_before = self._runtime.clock.now() + min(refusal.retry_after or pause, timedelta(hours=1))
            await self._submissions.store_throttle(not_before)
            self._throttled = True
            for waiting in await queue.batches():
                if not goes_by_patch(waiting, self._settings):
                    await self._defer(waiting, "throttled", not_before)
            return
        if submission is None:
            self._attempts.postpone(batch.name)
            return
        counts = self._outcome.counts_for(batch.marketplace, batch.kind)
        counts.feeds += 1
        counts.changes += submission.messages
        log.info(
            "%s %s: sent a feed of %d changes", self._submissions.account, batch.name, submission.messages
        )

    async def send_patches(self, queue: Queue, batch: PendingBatch) -> None:
        items = await queue.items(batch, self.sellouts_left if batch.sellouts else batch.changes)
        items.sort(key=lambda item: item.sku in self._failed_skus)
        counts = self._outcome.counts_for(batch.marketplace, batch.kind)
        error, failed = None, set[str]()
        for start in range(0, len(items), PATCHES_PER_SUBMISSION):
            patched = await submit_patches(
                self._api, self._submissions, queue, batch, items[start : start + PATCHES_PER_SUBMISSION]
            )
            counts.patches += patched.sent
            counts.changes += patched.sent
            self._collector.add_to_outcome(batch, patched.stored)
            if batch.sellouts:
                self.sellouts_left -= patched.sent
            if isinstance(patched.error, Throttled):
                await self._defer(
                    batch, "throttled", self._attempts.postpone(ALL_PATCHES, patched.error.retry_after)
                )
                return
            failed |= patched.failed
            error = patched.error or error
            # With nothing sent, what keeps this batch back probably keeps the next, such as a pause.
            if not patched.sent or (patched.error and not may_be_sku_specific(patched.error)):
                break
        self._failed_skus |= failed
        if error:
            error.args = (f"{error} [{name_skus(sorted(failed))}]",)
            raise error

    async def _defer(self, batch: PendingBatch, cause: str, not_before: datetime) -> None:
        counts = self._outcome.counts_for(batch.marketplace, batch.kind)
        if cause not in counts.deferred:
            counts.deferred.append(cause)
            await self._submissions.store_deferral(batch, cause, not_before)
            log.info("%s %s: deferred (%s)", self._submissions.account, batch.name, cause)

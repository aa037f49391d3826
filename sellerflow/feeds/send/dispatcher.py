"""Send one batch of pending changes, as a feed or as patches, and count it in the run's outcome.

Feeds share the account's quota and burst ceiling, so the dispatcher also says when the next one may leave. Patches
need neither. The calls themselves are made by `submit.py`.
"""

import logging
from datetime import datetime, timedelta

from sellerflow.errors import Throttled
from sellerflow.feeds.model import pacing
from sellerflow.feeds.model.outcome import name_skus
from sellerflow.feeds.model.pacing import NEVER, PendingBatch, goes_by_patch
from sellerflow.feeds.send.ceiling import BurstCounter, claim_slot
from sellerflow.feeds.send.run import Run
from sellerflow.feeds.send.submit import may_be_sku_specific, submit_feed, submit_patches
from sellerflow.feeds.store.queue import Queue

log = logging.getLogger(__name__)

_PATCHES_PER_SUBMISSION = 10
_MAX_SELLOUTS = 1500
"""The sell-outs that one run sends as patches, which takes five minutes. Past that, Amazon advises a feed."""
_CEILING = "the ceiling"


class Dispatcher:
    def __init__(self, run: Run, ceiling: BurstCounter | None) -> None:
        self._run, self._ceiling = run, ceiling
        self._throttled = False
        self.sellouts_left = _MAX_SELLOUTS if run.settings.patch_below else 0
        self._failed_skus: set[str] = set()
        """SKUs whose patches failed in this run. They go last, or as the oldest they would block the others."""

    async def next_feed_at(self, batches: list[PendingBatch], in_flight: int, now: datetime) -> datetime:
        """When the next feed may leave. Each batch that has to wait for that is stored as deferred."""
        run, settings = self._run, self._run.settings
        if self._throttled or all(goes_by_patch(batch, settings) for batch in batches):
            return NEVER
        quota = await run.submissions.quota_state()
        if quota.not_before and quota.not_before > now:
            return quota.not_before
        if (opens := pacing.next_quota_slot(quota.submitted, quota.bucket_full_at, now, settings)) > now:
            cause = "quota"
        elif in_flight >= settings.max_in_flight:
            opens, cause = now + settings.poll_interval, "in flight"
        elif (opens := run.retry_at.get(_CEILING, now)) > now:
            cause = "ceiling"
        else:
            return now
        await self._defer_feeds(batches, cause, opens)
        return opens

    async def send(self, queue: Queue, batch: PendingBatch) -> None:
        send = self._send_patches if goes_by_patch(batch, self._run.settings) else self._send_feed
        with self._run.isolate_errors(batch.name):
            await send(queue, batch)

    async def _send_feed(self, queue: Queue, batch: PendingBatch) -> None:
        run = self._run
        allowed = await claim_slot(run.runtime, run.account, self._ceiling)
        if allowed is False:
            run.postpone(_CEILING, run.settings.burst_period / run.settings.burst_limit)
            return
        if allowed is None:
            run.outcome.warn("nothing can count the burst ceiling, so feeds go without it")
        try:
            submission = await submit_feed(run, queue, batch)
        except Throttled as refusal:
            backoff = pacing.backoff_after_429((await run.submissions.quota_state()).throttles, run.settings)
            not_before = run.clock.now() + min(refusal.retry_after or backoff, timedelta(hours=1))
            await run.submissions.store_throttle(not_before)
            self._throttled = True
            await self._defer_feeds(await queue.batches(), "throttled", not_before)
            return
        if submission is None:
            run.postpone(batch.name)
            return
        counts = run.outcome.counts_for(batch.marketplace, batch.kind)
        counts.feeds += 1
        counts.changes += submission.messages
        log.info("%s %s: sent a feed of %d changes", run.account, batch.name, submission.messages)

    async def _send_patches(self, queue: Queue, batch: PendingBatch) -> None:
        run = self._run
        items = await queue.items(batch, self.sellouts_left if batch.sellouts else batch.changes)
        items.sort(key=lambda item: item.sku in self._failed_skus)
        counts = run.outcome.counts_for(batch.marketplace, batch.kind)
        last_error, failed = None, set[str]()
        for start in range(0, len(items), _PATCHES_PER_SUBMISSION):
            chunk = items[start : start + _PATCHES_PER_SUBMISSION]
            sent, errors = await submit_patches(run, queue, batch, chunk)
            counts.patches += sent
            counts.changes += sent
            if batch.sellouts:
                self.sellouts_left -= sent
            error = min(errors.values(), key=may_be_sku_specific, default=None)
            if isinstance(error, Throttled):
                await self._defer(batch, "throttled", run.postpone(pacing.ALL_PATCHES, error.retry_after))
                return
            failed.update(errors)
            last_error = error or last_error
            # If none of these went, as in a pause, the next ones would probably not go either.
            if not sent or (error and not may_be_sku_specific(error)):
                break
        self._failed_skus |= failed
        if last_error:
            last_error.args = (f"{last_error} [{name_skus(sorted(failed))}]",)
            raise last_error

    async def _defer_feeds(self, batches: list[PendingBatch], cause: str, not_before: datetime) -> None:
        for batch in batches:
            if not goes_by_patch(batch, self._run.settings):
                await self._defer(batch, cause, not_before)

    async def _defer(self, batch: PendingBatch, cause: str, not_before: datetime) -> None:
        counts = self._run.outcome.counts_for(batch.marketplace, batch.kind)
        if cause not in counts.deferred:
            counts.deferred.append(cause)
            await self._run.submissions.store_deferral(batch, cause, not_before)
            log.info("%s %s: deferred (%s)", self._run.account, batch.name, cause)

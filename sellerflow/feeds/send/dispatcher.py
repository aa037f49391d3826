"""Send a lane as a feed or as patches, within the quota and the ceiling, and keep count of it."""

import logging
from datetime import datetime, timedelta

from sellerflow.errors import Throttled
from sellerflow.feeds.model.outcome import some
from sellerflow.feeds.model.pacing import PATCHES, Lane, back_off, goes_by_patch, next_slot
from sellerflow.feeds.send.attempts import NEVER
from sellerflow.feeds.send.ceiling import Counter, claim_slot
from sellerflow.feeds.send.collector import Collector
from sellerflow.feeds.send.submit import PATCHES_PER_BATCH, may_be_the_skus_own, submit_feed, submit_patches
from sellerflow.feeds.store.queue import Queue

log = logging.getLogger(__name__)

_MAX_SELLOUTS = 1500
"""Five minutes of patches. Past that, Amazon advises a feed."""
_CEILING = "the ceiling"


class Dispatcher:
    def __init__(self, collector: Collector, ceiling: Counter | None) -> None:
        self._collector, self._ceiling = collector, ceiling
        self._api, self._ledger = collector.api, collector.ledger
        self._attempts, self._outcome = collector.attempts, collector.outcome
        self._runtime = self._ledger.runtime
        self._settings = self._runtime.settings.feeds
        self._throttled = False
        self.sellouts_left = _MAX_SELLOUTS if self._settings.patch_below else 0
        self._failed_skus: set[str] = set()
        """Those whose patches have failed. They have waited longest, and must not take every turn."""

    async def next_feed_at(self, lanes: list[Lane], in_flight: int, now: datetime) -> datetime:
        """When the next feed may leave. The lanes that must wait for it are recorded as deferred."""
        if self._throttled or not (
            feeds := [lane for lane in lanes if not goes_by_patch(lane, self._settings)]
        ):
            return NEVER
        pace = await self._ledger.pace()
        if pace.not_before and pace.not_before > now:
            return pace.not_before
        if (opens := next_slot(pace.submitted, pace.bucket_full_at, now, self._settings)) > now:
            cause = "quota"
        elif in_flight >= self._settings.max_in_flight:
            opens, cause = now + self._settings.poll_interval, "in flight"
        elif (opens := self._attempts.retry_at.get(_CEILING, now)) > now:
            cause = "ceiling"
        else:
            return now
        for lane in feeds:
            await self._defer(lane, cause, opens)
        return opens

    async def feed(self, queue: Queue, lane: Lane) -> None:
        allowed = await claim_slot(self._runtime, self._ledger.account, self._ceiling)
        if allowed is False:
            self._attempts.put_off(_CEILING, self._settings.burst_period / self._settings.burst_limit)
            return
        if allowed is None:
            self._outcome.warn("nothing can count the burst ceiling, so feeds go without it")
        try:
            submission = await submit_feed(self._api, self._ledger, queue, lane)
        except Throttled as refusal:
            pause = back_off((await self._ledger.pace()).throttles, self._settings)
            not_before = self._runtime.clock.now() + min(refusal.retry_after or pause, timedelta(hours=1))
            await self._ledger.throttled(not_before)
            self._throttled = True
            for waiting in await queue.lanes():
                if not goes_by_patch(waiting, self._settings):
                    await self._defer(waiting, "throttled", not_before)
            return
        if submission is None:
            self._attempts.put_off(lane.name)
            return
        tally = self._outcome.tally(lane.marketplace, lane.kind)
        tally.feeds += 1
        tally.changes += submission.messages
        log.info("%s %s: sent a feed of %d changes", self._ledger.account, lane.name, submission.messages)

    async def patch(self, queue: Queue, lane: Lane) -> None:
        items = await queue.items(lane, self.sellouts_left if lane.sellouts else lane.changes)
        items.sort(key=lambda item: item.sku in self._failed_skus)
        tally = self._outcome.tally(lane.marketplace, lane.kind)
        error, failed = None, set[str]()
        for start in range(0, len(items), PATCHES_PER_BATCH):
            patched = await submit_patches(
                self._api, self._ledger, queue, lane, items[start : start + PATCHES_PER_BATCH]
            )
            tally.patches += patched.sent
            tally.changes += patched.sent
            self._collector.count(lane, patched.settled)
            if lane.sellouts:
                self.sellouts_left -= patched.sent
            if isinstance(patched.error, Throttled):
                await self._defer(
                    lane, "throttled", self._attempts.put_off(PATCHES, patched.error.retry_after)
                )
                return
            failed |= patched.failed
            error = patched.error or error
            # With nothing sent, what keeps this batch back probably keeps the next, such as a pause.
            if not patched.sent or (patched.error and not may_be_the_skus_own(patched.error)):
                break
        self._failed_skus |= failed
        if error:
            error.args = (f"{error} [{some(sorted(failed))}]",)
            raise error

    async def _defer(self, lane: Lane, cause: str, not_before: datetime) -> None:
        tally = self._outcome.tally(lane.marketplace, lane.kind)
        if cause not in tally.deferred:
            tally.deferred.append(cause)
            await self._ledger.defer(lane, cause, not_before)
            log.info("%s %s: deferred (%s)", self._ledger.account, lane.name, cause)

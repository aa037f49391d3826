"""One run of one account's sender: collect results, send what is due, and wait a while for more."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta

from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.errors import AuthRejected, Refused, Throttled, Transient, WarehouseUnavailable
from sellerflow.feeds.accounts import feed_account
from sellerflow.feeds.audit import read_old_stock
from sellerflow.feeds.ceiling import Counter, claim_slot
from sellerflow.feeds.first_look import SKUS_A_LOOK, look_first
from sellerflow.feeds.ledger import Fate, Ledger, Overtaken, Result, Settled, Submission, open_ledger
from sellerflow.feeds.outcome import Outcome
from sellerflow.feeds.pacing import Lane, back_off, goes_by_patch, next_slot
from sellerflow.feeds.queue import Queue
from sellerflow.feeds.results import fetch_result, find_lost
from sellerflow.feeds.shadow import preview
from sellerflow.feeds.submit import PATCHES_A_BATCH, may_be_the_skus_own, submit_feed, submit_patches
from sellerflow.runtime import Runtime

log = logging.getLogger(__name__)

_MOST_SELLOUTS = 1500
"""Five minutes of patches. Past that, Amazon advises a feed."""
_OVERTIME = timedelta(minutes=15)
"""How long past `max_wait` a run goes on with work that needs no waiting."""


async def send(runtime: Runtime, account: str, ceiling: Counter | None = None) -> Outcome:
    """Work on an account for up to `feeds.max_wait`, unless another sender is doing so."""
    settings = feed_account(runtime.settings, account)
    outcome = Outcome(account, settings.feed_mode)
    if settings.feed_mode == "off":
        return outcome
    async with open_ledger(runtime, account) as ledger:
        if ledger is None:
            return replace(outcome, busy=True)
        try:
            await _Sender(runtime, ledger, ceiling, outcome).run()
        except Overtaken:
            outcome.warnings.append("the connection to the database broke, and another sender took over")
        except AuthRejected as error:
            outcome.failures.append(str(error))
        if settings.feed_mode == "shadow" or settings.pilot_skus:
            outcome.previews = await preview(runtime, account)
        for row in await Queue(runtime, account).waiting():
            if row.kept_by:
                outcome.kept_by[row.kept_by] += row.changes
            if row.kept_by == "held":
                outcome.held += row.changes
            elif row.kept_by != "pilot" and (row.kept_by or settings.feed_mode == "live"):
                outcome.pending += row.changes
        outcome.in_flight = len(await ledger.unfinished())
        await ledger.sign_off("; ".join(outcome.failures[:3]))
    return outcome


class _Sender:
    def __init__(self, runtime: Runtime, ledger: Ledger, ceiling: Counter | None, outcome: Outcome) -> None:
        self._runtime = runtime
        self._clock = runtime.clock
        self._settings = runtime.settings.feeds
        self._ledger = ledger
        self._ceiling = ceiling
        self._outcome = outcome
        self._api = SpApi(runtime, ledger.account)
        self._queue = Queue(runtime, ledger.account, sellouts_apart=self._settings.patch_below > 0)
        self._deadline = self._clock.now() + self._settings.max_wait
        self._never = self._deadline + 2 * _OVERTIME
        self._sellouts_left = _MOST_SELLOUTS
        self._throttled = False
        self._resting: dict[str, datetime] = {}
        """When a piece of work, or `feeds` or `patches` as a whole, may be tried again."""
        self._troubles: dict[str, str] = {}
        """What has gone wrong, and not right since."""
        self._unlucky: set[str] = set()
        """SKUs whose patches have failed. They have waited longest, and must not take every turn."""
        self._unreadable: set[str] = set()
        """Lanes whose new SKUs could not be read, and go without."""

    async def run(self) -> None:
        next_poll = self._clock.now()
        while self._clock.now() <= self._deadline + _OVERTIME:
            if self._clock.now() >= next_poll:
                await self._collect()
                next_poll = self._clock.now() + self._settings.poll_interval
                if self._clock.now() < self._deadline:
                    next_poll = min(next_poll, self._deadline)
            unfinished = await self._ledger.unfinished()
            if self._outcome.mode != "live":
                break
            wake = await self._step(unfinished)
            now = self._clock.now()
            if wake <= now:
                continue
            wake = min(wake, next_poll) if unfinished or wake <= self._deadline else wake
            if wake > self._deadline:
                break
            await self._clock.sleep(max(wake - now, timedelta()))
        self._outcome.failures += [f"{name}: {trouble}" for name, trouble in self._troubles.items()]

    async def _step(self, unfinished: list[Submission]) -> datetime:
        """Do the most urgent thing that can be done now, and return when there may be another."""
        if any(submission.state == "intent" for submission in unfinished):
            # It may still be on its way, and would then overwrite whatever was sent before it arrived.
            return self._never
        # A lane that keeps failing stays the longest-waiting, and must not take every turn.
        lanes = sorted(await self._queue.lanes(), key=lambda lane: lane.name in self._troubles)
        now = self._clock.now()
        due = {lane: self._resting.get(lane.name, now) for lane in lanes}
        patches = [lane for lane in lanes if goes_by_patch(lane, self._settings)]
        for lane in patches:
            due[lane] = max(due[lane], self._resting.get("patches", now))
        if feeds := [lane for lane in lanes if lane not in patches]:
            opens, cause = await self._room_for_a_feed(len(unfinished), now)
            for lane in feeds:
                due[lane] = max(due[lane], opens)
                if cause:
                    await self._defer(lane, cause, opens)
        # A feed leaves in moments and patches take their time, so only sell-outs go before a feed.
        turns = [*(lane for lane in patches if lane.sellouts), *feeds, *patches]
        # A new catalogue takes minutes to read, which whatever is ready should not wait for.
        for lane in sorted(turns, key=lambda lane: self._unread(lane) > SKUS_A_LOOK):
            if due[lane] <= now:
                if self._unread(lane):
                    await self._look(lane)
                    return now
                with self._apart(lane.name):
                    await (self._patch(lane) if lane in patches else self._feed(lane))
                return now
        return min(due.values(), default=self._never)

    def _unread(self, lane: Lane) -> int:
        return lane.unread if self._settings.read_first and lane.name not in self._unreadable else 0

    async def _look(self, lane: Lane) -> None:
        look = await look_first(self._api, self._queue, lane)
        for remark in look.remarks:
            self._warn(remark)
        if look.gave_up:
            self._unreadable.add(lane.name)

    async def _room_for_a_feed(self, in_flight: int, now: datetime) -> tuple[datetime, str | None]:
        """When the next feed may leave and, if this is the place to record it, why not now."""
        pace = await self._ledger.pace()
        if self._throttled:
            return self._never, None
        if pace.not_before and pace.not_before > now:
            return pace.not_before, None
        if (slot := next_slot(pace.submitted, pace.bucket_full_at, now, self._settings)) > now:
            return slot, "quota"
        if in_flight >= self._settings.max_in_flight:
            return now + self._settings.poll_interval, "in flight"
        if (opens := self._resting.get("feeds", now)) > now:
            return opens, "ceiling"
        return now, None

    async def _feed(self, lane: Lane) -> None:
        allowed = await claim_slot(self._runtime, self._ledger.account, self._ceiling)
        if allowed is False:
            pause = self._settings.burst_period / self._settings.burst_limit
            self._resting["feeds"] = self._clock.now() + pause
            return
        if allowed is None:
            self._warn("nothing can count the burst ceiling, so feeds go without it")
        try:
            submission = await submit_feed(self._api, self._ledger, self._queue, lane)
        except Throttled as refusal:
            pause = back_off((await self._ledger.pace()).throttles, self._settings)
            not_before = self._clock.now() + min(refusal.retry_after or pause, timedelta(hours=1))
            await self._ledger.throttled(not_before)
            self._throttled = True
            for waiting in await self._queue.lanes():
                if not goes_by_patch(waiting, self._settings):
                    await self._defer(waiting, "throttled", not_before)
            return
        if submission is None:
            self._resting[lane.name] = self._clock.now() + self._settings.poll_interval
            return
        tally = self._outcome.tally(lane.marketplace, lane.kind)
        tally.feeds += 1
        tally.changes += submission.messages
        log.info("%s %s: sent a feed of %d changes", self._ledger.account, lane.name, submission.messages)

    async def _patch(self, lane: Lane) -> None:
        items = await self._queue.items(lane, self._sellouts_left if lane.sellouts else lane.changes)
        items.sort(key=lambda item: item.sku in self._unlucky)
        tally = self._outcome.tally(lane.marketplace, lane.kind)
        trouble = None
        for start in range(0, len(items), PATCHES_A_BATCH):
            batch = items[start : start + PATCHES_A_BATCH]
            patched = await submit_patches(self._api, self._ledger, self._queue, lane, batch)
            tally.patches += patched.sent
            tally.changes += patched.sent
            self._count(lane, patched.settled, "")
            if lane.sellouts:
                self._sellouts_left -= patched.sent
                self._queue = replace(self._queue, sellouts_apart=self._sellouts_left > 0)
            if isinstance(patched.error, Throttled):
                pause = patched.error.retry_after or self._settings.poll_interval
                self._resting["patches"] = self._clock.now() + pause
                await self._defer(lane, "throttled", self._resting["patches"])
                return
            self._unlucky |= patched.failed
            trouble = patched.error or trouble
            if patched.error and not (patched.sent and may_be_the_skus_own(patched.error)):
                break
        if trouble:
            raise trouble

    async def _collect(self) -> None:
        for submission in await self._ledger.unfinished():
            if submission.state == "intent":
                await self._resolve(submission)
                continue
            with self._apart(f"feed {submission.feed_id}") as ready:
                if ready and (result := await fetch_result(self._api, self._ledger, submission)):
                    await self._settle(submission, result)
        with self._apart("reading old stock") as ready:
            if ready and self._outcome.mode == "live":
                await read_old_stock(self._api, self._queue)

    async def _resolve(self, submission: Submission) -> None:
        """Look for a submission that has no answer, once at first and once when it can no longer arrive."""
        until = submission.submitted_at + 2 * self._settings.answer_timeout
        over = self._clock.now() >= until
        search = f"submission {submission.id}"
        if submission.route == "feed" and (over or search not in self._resting):
            self._resting[search] = until
            try:
                feed_id = await find_lost(self._api, self._ledger, submission, until)
            except WarehouseUnavailable:
                raise
            except (Transient, Refused, AccessDenied) as error:
                feed_id = None
                self._warn(f"could not look for a feed whose answer was lost: {error}")
            if feed_id:
                await self._ledger.queued(submission, feed_id, adopted=True)
                self._troubles.pop(submission.name, None)
                return
        if over:
            await self._settle(
                submission, Result(Fate.LOST, "no answer came, so the current values go again")
            )

    async def _settle(self, submission: Submission, result: Result) -> None:
        if result.detail:
            self._warn(f"{submission.name}: {result.detail}")
        self._count(submission, await self._ledger.settle(submission, result) or Settled(), result.detail)

    def _count(self, work: Lane | Submission, settled: Settled, detail: str) -> None:
        tally = self._outcome.tally(work.marketplace, work.kind)
        tally.accepted += settled.accepted
        tally.rejected += settled.rejected
        if settled.given_up:
            self._outcome.failures.append(
                f"{work.name}: {settled.given_up:,} changes are out of attempts ({detail}). "
                "`sellerflow feeds release` tries them again"
            )

    async def _defer(self, lane: Lane, cause: str, not_before: datetime) -> None:
        tally = self._outcome.tally(lane.marketplace, lane.kind)
        if cause not in tally.deferred:
            tally.deferred.append(cause)
            await self._ledger.defer(lane, cause, not_before)
            log.info("%s %s: deferred (%s)", self._ledger.account, lane.name, cause)

    def _warn(self, warning: str) -> None:
        if warning not in self._outcome.warnings:
            self._outcome.warnings.append(warning)
            log.warning("%s: %s", self._ledger.account, warning)

    @contextmanager
    def _apart(self, name: str) -> Iterator[bool]:
        """Keep a trouble with one piece of work from stopping the rest. Yields whether its rest is over."""
        ready = name not in self._resting or self._resting[name] <= self._clock.now()
        try:
            yield ready
        except WarehouseUnavailable:
            raise
        except Throttled as refusal:
            self._resting[name] = self._clock.now() + (refusal.retry_after or self._settings.poll_interval)
        except Transient as error:
            self._troubles[name] = str(error)
            self._resting[name] = self._clock.now() + self._settings.poll_interval
        except (Refused, AccessDenied) as error:
            self._troubles[name] = str(error)
            self._resting[name] = self._never
        else:
            if ready:
                self._troubles.pop(name, None)

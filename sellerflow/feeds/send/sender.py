"""One run of an account's sender, which takes pending changes to Amazon.

The run takes the account's sender lock and loops. It collects the results of earlier submissions, asks
`pacing.next_step` what is most urgent, and does that: read new SKUs from Amazon, send a batch, or wait. It ends when
nothing more can happen within `feeds.max_wait`, and the next run carries on from the database.
"""

from collections.abc import Coroutine
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from sellerflow.errors import AuthRejected
from sellerflow.feeds.model.accounts import feed_account
from sellerflow.feeds.model.outcome import SendOutcome, name_skus
from sellerflow.feeds.model.pacing import NEVER, PendingBatch, PendingRead, next_step
from sellerflow.feeds.model.reasons import counts_as_pending
from sellerflow.feeds.readback.audit import read_old_stock
from sellerflow.feeds.readback.first_readings import FirstReadings
from sellerflow.feeds.readback.listing_reports import ListingReports
from sellerflow.feeds.send.cancel import cancel_unfinished
from sellerflow.feeds.send.ceiling import BurstCounter
from sellerflow.feeds.send.collector import Collector
from sellerflow.feeds.send.dispatcher import Dispatcher
from sellerflow.feeds.send.lock import SenderLock, sender_lock
from sellerflow.feeds.send.run import Run
from sellerflow.feeds.send.shadow import add_previews
from sellerflow.feeds.store import guards
from sellerflow.feeds.store.pause import is_paused
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.submissions import LockLost
from sellerflow.feeds.store.transactions import account_transaction, store_settings
from sellerflow.runtime import Runtime

_MAX_OVERRUN = timedelta(minutes=15)
"""How long past `max_wait` a run may go on with work that is ready at once."""
_MAX_HOLDS_SHOWN = 200


async def send(
    runtime: Runtime, account: str, ceiling: BurstCounter | None = None, *, wait: bool = True
) -> SendOutcome:
    """Work on an account for up to `feeds.max_wait`, unless another sender is doing so.

    Without `wait`, results and room in the quota are left to the next run. It then waits only to try again after an
    error, for two poll intervals, so that a passing error is no failure.
    """
    settings = feed_account(runtime.settings, account)
    outcome = SendOutcome(account, settings.feed_mode)
    if settings.feed_mode == "off":
        async with account_transaction(runtime, account) as session:
            await store_settings(runtime, session, account)
        return outcome
    async with sender_lock(runtime, account) as lock:
        if lock is None:
            return replace(outcome, busy=True)
        run = Run(runtime, account, runtime.sp_api(account), lock.submissions, outcome)
        try:
            await _Sender(run, lock, ceiling).loop(wait)
            if settings.feed_mode == "shadow" or settings.pilot_skus:
                await lock.unless_paused(add_previews(runtime, run.api, outcome))
        except LockLost:
            outcome.warnings.append("this run lost its lock on the account, and another sender took over")
        except AuthRejected as error:
            outcome.failures.append(str(error))
        await _complete_outcome(run)
    return outcome


async def _complete_outcome(run: Run) -> None:
    """Count what is left for later runs, and store this run's errors for `status`."""
    outcome, queue = run.outcome, Queue(run.runtime, run.account)
    for row in await queue.pending_counts():
        if row.blocked_by:
            outcome.blocked_by[row.blocked_by] += row.changes
            outcome.examples.setdefault(row.blocked_by, row.example)
        if row.blocked_by != "shadow" and counts_as_pending(row.blocked_by):
            outcome.pending += row.changes
    outcome.held = outcome.blocked_by["held"]
    if outcome.held:
        outcome.holds = await queue.holds(_MAX_HOLDS_SHOWN)
    if outcome.fba:
        outcome.warn(f"stock: only Amazon fulfils {name_skus(outcome.fba)}. Such a SKU gets no quantity")
    outcome.in_flight = len(await run.submissions.unfinished())
    add_hints = run.runtime.settings.origin.add_block_hints
    await run.submissions.store_run_error("; ".join(map(add_hints, outcome.failures[:3])))


class _Sender:
    def __init__(self, run: Run, lock: SenderLock, ceiling: BurstCounter | None) -> None:
        self._run, self._lock = run, lock
        self._dispatcher = Dispatcher(run, ceiling)
        self._readings = FirstReadings(run.runtime, run.api, run.outcome, run.backlog)
        self._reports = ListingReports(run.runtime, run.api, run.outcome)
        self._stock_unreadable = False
        self._unlisted_read = False
        self._old_stock_due = False

    @property
    def _queue(self) -> Queue:
        run, separate_sellouts = self._run, self._dispatcher.sellouts_left > 0
        return Queue(run.runtime, run.account, separate_sellouts, send_unread_zeros=self._stock_unreadable)

    async def loop(self, wait: bool) -> None:
        run, clock, collector = self._run, self._run.clock, Collector(self._run)
        next_poll = clock.now()
        max_wait = run.settings.max_wait
        deadline = next_poll + (max_wait if wait else min(max_wait, 2 * run.settings.poll_interval))
        while clock.now() <= deadline + _MAX_OVERRUN:
            if clock.now() >= next_poll:
                await collector.collect()
                next_poll = clock.now() + run.settings.poll_interval
                if clock.now() < deadline:
                    next_poll = min(next_poll, deadline)
                self._old_stock_due = True
            if self._lock.paused.is_set() or await is_paused(run.runtime, run.account):
                # `feeds pause` cancels feeds too, but may have missed one that was leaving at that moment.
                run.outcome.paused = True
                run.outcome.warnings += await cancel_unfinished(run.api, run.submissions)
                break
            if run.outcome.mode != "live":
                break
            if not (wake := await self._step(deadline)):
                continue
            if wake <= deadline or await run.submissions.unfinished():
                wake = min(wake, next_poll)
            if wake > deadline or not (wait or any(run.retry_at.get(name) != NEVER for name in run.errors)):
                break
            await self._lock.unless_paused(clock.sleep(max(wake - clock.now(), timedelta())))
        await self._report_errors()

    async def _step(self, deadline: datetime) -> datetime | None:
        """Do the most urgent thing that can be done now, or else return the time to wait for."""
        run, queue = self._run, self._queue
        if not (remembered := await run.backlog.is_current(queue)):
            await self._scan(queue)
        unfinished = await run.submissions.unfinished()
        batches, unread = run.backlog.begin_step(queue)
        now = run.clock.now()
        unanswered = any(submission.state == "intent" for submission in unfinished)
        feed_at = NEVER if unanswered else await self._dispatcher.next_feed_at(batches, len(unfinished), now)
        step = next_step(
            batches,
            unread,
            now=now,
            feed_at=feed_at,
            retry_at=run.retry_at,
            failing=run.failing,
            unanswered=unanswered,
            past_max_wait=now > deadline,
            settings=run.settings,
        )
        match step:
            case PendingBatch():
                await self._dispatcher.send(queue, step)
            case PendingRead():
                await self._read_new_skus(step, unread)
            case datetime() if remembered:
                pass  # Only a new scan can show that there is nothing to do.
            case datetime() if not self._unlisted_read:
                self._unlisted_read, name = True, "reading unlisted SKUs"
                await self._try_reading(name, self._readings.read_unlisted_again(queue))
                if error := run.errors.pop(name, None):
                    run.outcome.warn(f"{name}: {error}")
            case datetime():
                return step
        return None

    async def _scan(self, queue: Queue) -> None:
        """Looking for old stock also scans the queue, so it is done only here, and at most once for each poll."""
        run = self._run
        if self._old_stock_due and run.is_due(name := "reading old stock"):
            await self._try_reading(name, read_old_stock(run.api, queue))
        self._old_stock_due = False
        await run.backlog.scan(queue)

    async def _read_new_skus(self, unread: PendingRead, all_unread: list[PendingRead]) -> None:
        run, queue = self._run, self._queue

        async def read() -> None:
            if not unread.sellouts_to_read:
                await self._reports.request(queue, all_unread)
            if not await self._reports.use_if_ready(queue, unread, all_unread):
                await self._readings.read(queue, unread)

        await self._try_reading(unread.name, read())
        if failed := unread.name in run.failing:
            # The SKUs that were read before the failure need not wait for the others.
            await guards.check_after_reading(run.runtime, run.account, [unread.kind], unread.marketplace)
        if unread.kind == "inventory":
            self._stock_unreadable = failed
            if failed and unread.sellouts_to_read:
                cause = run.errors.get(unread.name, "Amazon answered 429")
                run.outcome.warn(f"stock: new SKUs could not be read, so their zeros go unchecked: {cause}")

    async def _try_reading(self, name: str, reading: Coroutine[Any, Any, None]) -> None:
        with self._run.isolate_errors(name):
            await self._lock.unless_paused(reading)

    async def _report_errors(self) -> None:
        errors = self._run.errors
        if self._stock_unreadable:
            _, unread = await self._queue.pending_work()
            if not any(each.kind == "inventory" for each in unread):
                # Only zeros were waiting for the reading that failed, and they have been sent without it.
                errors.pop(PendingRead("inventory", "", 0, 0).name, None)
        self._run.outcome.failures += [f"{name}: {error}" for name, error in errors.items()]

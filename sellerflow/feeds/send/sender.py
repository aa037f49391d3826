"""One run of one account's sender: collect results, send what is due, and wait a while for more."""

from dataclasses import replace
from datetime import datetime, timedelta

from sellerflow.amazon.sp_api import SpApi
from sellerflow.errors import AuthRejected
from sellerflow.feeds.model.accounts import feed_account
from sellerflow.feeds.model.outcome import SendOutcome, name_skus
from sellerflow.feeds.model.pacing import PendingRead, SendFeed, SendPatches, Wait, next_step
from sellerflow.feeds.model.reasons import REASONS
from sellerflow.feeds.readback.audit import read_old_stock
from sellerflow.feeds.readback.first_readings import FirstReadings
from sellerflow.feeds.send.attempts import NEVER, Attempts
from sellerflow.feeds.send.cancel import cancel_unfinished
from sellerflow.feeds.send.ceiling import BurstCounter
from sellerflow.feeds.send.collector import Collector
from sellerflow.feeds.send.dispatcher import Dispatcher
from sellerflow.feeds.send.lock import SenderLock, sender_lock
from sellerflow.feeds.send.shadow import add_previews
from sellerflow.feeds.store.pause import is_paused
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.submissions import LockLost
from sellerflow.feeds.store.transactions import account_transaction, store_settings
from sellerflow.runtime import Runtime

_MAX_OVERRUN = timedelta(minutes=15)
"""How long past `max_wait` a run goes on with work that needs no waiting."""
_MAX_HOLDS_SHOWN = 200


async def send(runtime: Runtime, account: str, ceiling: BurstCounter | None = None) -> SendOutcome:
    """Work on an account for up to `feeds.max_wait`, unless another sender is doing so."""
    settings = feed_account(runtime.settings, account)
    outcome = SendOutcome(account, settings.feed_mode)
    if settings.feed_mode == "off":
        async with account_transaction(runtime, account) as session:
            await store_settings(runtime, session, account)
        return outcome
    async with sender_lock(runtime, account) as lock:
        if lock is None:
            return replace(outcome, busy=True)
        api = runtime.sp_api(account)
        try:
            await _Sender(api, lock, ceiling, outcome).run()
            if settings.feed_mode == "shadow" or settings.pilot_skus:
                await lock.unless_paused(add_previews(runtime, api, outcome))
        except LockLost:
            outcome.warnings.append("this run lost its lock on the account, and another sender took over")
        except AuthRejected as error:
            outcome.failures.append(str(error))
        await _complete_outcome(lock, outcome)
    return outcome


async def _complete_outcome(lock: SenderLock, outcome: SendOutcome) -> None:
    queue = Queue(lock.submissions.runtime, outcome.account)
    for row in await queue.pending_counts():
        if row.blocked_by:
            outcome.kept_by[row.blocked_by] += row.changes
            outcome.examples.setdefault(row.blocked_by, row.example)
        if row.blocked_by != "shadow" and REASONS[row.blocked_by or "sender"].counts_as_pending:
            outcome.pending += row.changes
    outcome.held = outcome.kept_by["held"]
    if outcome.held:
        outcome.holds = await queue.holds(_MAX_HOLDS_SHOWN)
    if outcome.fba:
        outcome.warn(f"stock: only Amazon fulfils {name_skus(outcome.fba)}. Such a SKU gets no quantity")
    outcome.in_flight = len(await lock.submissions.unfinished())
    add_hints = queue.runtime.settings.origin.add_block_hints
    await lock.submissions.store_run_error("; ".join(map(add_hints, outcome.failures[:3])))


class _Sender:
    def __init__(
        self, api: SpApi, lock: SenderLock, ceiling: BurstCounter | None, outcome: SendOutcome
    ) -> None:
        self._api, self._lock, self._submissions, self._outcome = api, lock, lock.submissions, outcome
        self._runtime = lock.submissions.runtime
        self._clock, self._settings = self._runtime.clock, self._runtime.settings.feeds
        self._attempts = Attempts(self._clock, self._settings.poll_interval)
        self._collector = Collector(api, self._submissions, self._attempts, outcome)
        self._dispatcher = Dispatcher(self._collector, ceiling)
        self._readings = FirstReadings(api, outcome)
        self._stock_unreadable = False
        self._unlisted_read = False

    @property
    def _queue(self) -> Queue:
        return Queue(
            self._runtime,
            self._submissions.account,
            separate_sellouts=self._dispatcher.sellouts_left > 0,
            send_unread_zeros=self._stock_unreadable,
        )

    async def run(self) -> None:
        next_poll = self._clock.now()
        deadline = next_poll + self._settings.max_wait
        while self._clock.now() <= deadline + _MAX_OVERRUN:
            if self._clock.now() >= next_poll:
                await self._collector.collect()
                next_poll = self._clock.now() + self._settings.poll_interval
                if self._clock.now() < deadline:
                    next_poll = min(next_poll, deadline)
                await self._read_old_stock()
            if self._lock.paused.is_set() or await is_paused(self._runtime, self._submissions.account):
                # The pause may have missed a feed that was leaving at that moment.
                self._outcome.paused = True
                self._outcome.warnings += await cancel_unfinished(self._api, self._submissions)
                break
            if self._outcome.mode != "live":
                break
            if not (wait := await self._step(deadline)):
                continue
            wake = wait.until or NEVER
            if wake <= deadline or await self._submissions.unfinished():
                wake = min(wake, next_poll)
            if wake > deadline:
                break
            await self._lock.unless_paused(self._clock.sleep(max(wake - self._clock.now(), timedelta())))
        await self._report_errors()

    async def _step(self, deadline: datetime) -> Wait | None:
        """Do the most urgent thing that can be done now, or else say how long to wait."""
        queue, unfinished = self._queue, await self._submissions.unfinished()
        batches, unread = await queue.pending_work()
        now = self._clock.now()
        unanswered = any(submission.state == "intent" for submission in unfinished)
        step = next_step(
            batches,
            unread,
            now=now,
            feed_at=NEVER
            if unanswered
            else await self._dispatcher.next_feed_at(batches, len(unfinished), now),
            retry_at=self._attempts.retry_at,
            failing=self._attempts.failing,
            unanswered=unanswered,
            past_max_wait=now > deadline,
            settings=self._settings,
        )
        match step:
            case SendPatches(batch):
                with self._attempts.isolate_errors(batch.name):
                    await self._dispatcher.send_patches(queue, batch)
            case SendFeed(batch):
                with self._attempts.isolate_errors(batch.name):
                    await self._dispatcher.send_feed(queue, batch)
            case PendingRead():
                await self._read(step)
            case Wait() if not self._unlisted_read:
                self._unlisted_read = True
                with self._attempts.isolate_errors(name := "reading unlisted SKUs"):
                    await self._lock.unless_paused(self._readings.read_unlisted_again(queue))
                if error := self._attempts.errors.pop(name, None):
                    self._outcome.warn(f"{name}: {error}")
            case Wait():
                return step
        return None

    async def _read(self, unread: PendingRead) -> None:
        with self._attempts.isolate_errors(unread.name):
            await self._lock.unless_paused(self._readings.read(self._queue, unread))
        if failed := unread.name in self._attempts.failing:
            await self._readings.run_guards(self._queue, unread.kind, unread.marketplace)
        if unread.kind == "inventory":
            self._stock_unreadable = failed
            if failed and unread.sellouts_to_read:
                cause = self._attempts.errors.get(unread.name, "Amazon answered 429")
                self._outcome.warn(f"stock: new SKUs could not be read, so their zeros go unchecked: {cause}")

    async def _read_old_stock(self) -> None:
        if self._outcome.mode == "live" and self._attempts.is_due(name := "reading old stock"):
            with self._attempts.isolate_errors(name):
                await self._lock.unless_paused(read_old_stock(self._api, self._queue))

    async def _report_errors(self) -> None:
        errors = self._attempts.errors
        if self._stock_unreadable and not any(
            each.kind == "inventory" for each in (await self._queue.pending_work())[1]
        ):
            # Only zeros were waiting for that reading, and they have gone.
            errors.pop(PendingRead("inventory", "", 0, 0).name, None)
        self._outcome.failures += [f"{name}: {error}" for name, error in errors.items()]

"""One run of one account's sender: collect results, send what is due, and wait a while for more."""

from dataclasses import replace
from datetime import datetime, timedelta

from sellerflow.amazon.sp_api import SpApi
from sellerflow.errors import AuthRejected
from sellerflow.feeds.model.accounts import feed_account
from sellerflow.feeds.model.outcome import SendOutcome, some
from sellerflow.feeds.model.pacing import Feed, Patch, Unread, Wait, next_step
from sellerflow.feeds.model.reasons import REASONS
from sellerflow.feeds.readback.audit import read_old_stock
from sellerflow.feeds.readback.first_readings import FirstReadings
from sellerflow.feeds.send.attempts import NEVER, Attempts
from sellerflow.feeds.send.ceiling import Counter
from sellerflow.feeds.send.collector import Collector
from sellerflow.feeds.send.dispatcher import Dispatcher
from sellerflow.feeds.send.lock import Turn, sender_lock
from sellerflow.feeds.send.recall import recall
from sellerflow.feeds.send.shadow import preview
from sellerflow.feeds.status.overview import holds
from sellerflow.feeds.store.pause import is_paused
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.submissions import Overtaken
from sellerflow.feeds.store.transactions import adopt_settings, changing
from sellerflow.runtime import Runtime

_OVERTIME = timedelta(minutes=15)
"""How long past `max_wait` a run goes on with work that needs no waiting."""
_HOLDS_SHOWN = 200


async def send(runtime: Runtime, account: str, ceiling: Counter | None = None) -> SendOutcome:
    """Work on an account for up to `feeds.max_wait`, unless another sender is doing so."""
    settings = feed_account(runtime.settings, account)
    outcome = SendOutcome(account, settings.feed_mode)
    if settings.feed_mode == "off":
        async with changing(runtime, account) as session:
            await adopt_settings(runtime, session, account)
        return outcome
    async with sender_lock(runtime, account) as turn:
        if turn is None:
            return replace(outcome, busy=True)
        api = runtime.sp_api(account)
        try:
            await _Sender(api, turn, ceiling, outcome).run()
            if settings.feed_mode == "shadow" or settings.pilot_skus:
                await turn.unless_paused(preview(runtime, api, outcome))
        except Overtaken:
            outcome.warnings.append("this run lost its lock on the account, and another sender took over")
        except AuthRejected as error:
            outcome.failures.append(str(error))
        await _sum_up(turn, outcome)
    return outcome


async def _sum_up(turn: Turn, outcome: SendOutcome) -> None:
    queue = Queue(turn.ledger.runtime, outcome.account)
    for row in await queue.waiting():
        if row.kept_by:
            outcome.kept_by[row.kept_by] += row.changes
            outcome.examples.setdefault(row.kept_by, row.example)
        if row.kept_by != "shadow" and REASONS[row.kept_by or "sender"].overdue:
            outcome.pending += row.changes
    outcome.held = outcome.kept_by["held"]
    if outcome.held:
        outcome.holds = await holds(queue, _HOLDS_SHOWN)
    if outcome.fba:
        outcome.warn(f"stock: only Amazon fulfils {some(outcome.fba)}. Such a SKU gets no quantity")
    outcome.in_flight = len(await turn.ledger.unfinished())
    add_hints = queue.runtime.settings.origin.add_block_hints
    await turn.ledger.sign_off("; ".join(map(add_hints, outcome.failures[:3])))


class _Sender:
    def __init__(self, api: SpApi, turn: Turn, ceiling: Counter | None, outcome: SendOutcome) -> None:
        self._api, self._turn, self._ledger, self._outcome = api, turn, turn.ledger, outcome
        self._runtime = turn.ledger.runtime
        self._clock, self._settings = self._runtime.clock, self._runtime.settings.feeds
        self._attempts = Attempts(self._clock, self._settings.poll_interval)
        self._collector = Collector(api, self._ledger, self._attempts, outcome)
        self._dispatcher = Dispatcher(self._collector, ceiling)
        self._readings = FirstReadings(api, outcome)
        self._stock_unreadable = False
        self._unlisted_read = False

    @property
    def _queue(self) -> Queue:
        return Queue(
            self._runtime,
            self._ledger.account,
            sellouts_apart=self._dispatcher.sellouts_left > 0,
            unread_zeros_go=self._stock_unreadable,
        )

    async def run(self) -> None:
        next_poll = self._clock.now()
        deadline = next_poll + self._settings.max_wait
        while self._clock.now() <= deadline + _OVERTIME:
            if self._clock.now() >= next_poll:
                await self._collector.collect()
                next_poll = self._clock.now() + self._settings.poll_interval
                if self._clock.now() < deadline:
                    next_poll = min(next_poll, deadline)
                await self._read_old_stock()
            if self._turn.paused.is_set() or await is_paused(self._runtime, self._ledger.account):
                # The pause may have missed a feed that was leaving at that moment.
                self._outcome.paused = True
                self._outcome.warnings += await recall(self._api, self._ledger)
                break
            if self._outcome.mode != "live":
                break
            if not (wait := await self._step(deadline)):
                continue
            wake = wait.until or NEVER
            if wake <= deadline or await self._ledger.unfinished():
                wake = min(wake, next_poll)
            if wake > deadline:
                break
            await self._turn.unless_paused(self._clock.sleep(max(wake - self._clock.now(), timedelta())))
        await self._report_errors()

    async def _step(self, deadline: datetime) -> Wait | None:
        """Do the most urgent thing that can be done now, or else say how long to wait."""
        queue, unfinished = self._queue, await self._ledger.unfinished()
        lanes, unread = await queue.work()
        now = self._clock.now()
        unanswered = any(submission.state == "intent" for submission in unfinished)
        step = next_step(
            lanes,
            unread,
            now=now,
            feed_at=NEVER if unanswered else await self._dispatcher.next_feed_at(lanes, len(unfinished), now),
            retry_at=self._attempts.retry_at,
            failing=self._attempts.failing,
            unanswered=unanswered,
            overtime=now > deadline,
            settings=self._settings,
        )
        match step:
            case Patch(lane):
                with self._attempts.isolated(lane.name):
                    await self._dispatcher.patch(queue, lane)
            case Feed(lane):
                with self._attempts.isolated(lane.name):
                    await self._dispatcher.feed(queue, lane)
            case Unread():
                await self._read(step)
            case Wait() if not self._unlisted_read:
                self._unlisted_read = True
                with self._attempts.isolated(name := "reading unlisted SKUs"):
                    await self._turn.unless_paused(self._readings.read_unlisted_again(queue))
                if error := self._attempts.errors.pop(name, None):
                    self._outcome.warn(f"{name}: {error}")
            case Wait():
                return step
        return None

    async def _read(self, unread: Unread) -> None:
        with self._attempts.isolated(unread.name):
            await self._turn.unless_paused(self._readings.read(self._queue, unread))
        if failed := unread.name in self._attempts.failing:
            await self._readings.judge(self._queue, unread.kind, unread.marketplace)
        if unread.kind == "inventory":
            self._stock_unreadable = failed
            if failed and unread.zeros:
                cause = self._attempts.errors.get(unread.name, "Amazon answered 429")
                self._outcome.warn(f"stock: new SKUs could not be read, so their zeros go unchecked: {cause}")

    async def _read_old_stock(self) -> None:
        if self._outcome.mode == "live" and self._attempts.is_due(name := "reading old stock"):
            with self._attempts.isolated(name):
                await self._turn.unless_paused(read_old_stock(self._api, self._queue))

    async def _report_errors(self) -> None:
        errors = self._attempts.errors
        if self._stock_unreadable and not any(
            each.kind == "inventory" for each in (await self._queue.work())[1]
        ):
            # Only zeros were waiting for that reading, and they have gone.
            errors.pop(Unread("inventory", "", 0, 0).name, None)
        self._outcome.failures += [f"{name}: {error}" for name, error in errors.items()]

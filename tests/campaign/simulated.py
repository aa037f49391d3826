"""Days of nights and feed hours on the injected clock, where a kill is the cancelling of a run's task."""

import asyncio
import random
from datetime import timedelta

from sellerflow.errors import ReportPending, SellerflowError
from sellerflow.feeds.sender import send
from tests.campaign import books
from tests.support.simclock import SimClock

SETTINGS = {
    "ads": {"poll_interval": "5m", "max_wait": "15m", "retries": 1},
    "settlements": {"history_days": 4},
    "feeds": {"poll_interval": "2m"},
}
_CHANCES = {"kill": 0.4, "postgres": 0.15, "redis": 0.15, "twins": 0.25}
_MINUTE = timedelta(minutes=1)


class CampaignClock(SimClock):
    def __init__(self, start, servers):
        super().__init__(start)
        self._servers = servers

    def advance_to(self, moment):
        super().advance_to(moment)
        self._servers.forget_rates()


class Run:
    def __init__(self, work):
        self.task = asyncio.create_task(work)

    def alive(self):
        return not self.task.done()

    def kill(self):
        return self.task.cancel()


class Tasks:
    def __init__(self, shop):
        self._shop = shop

    def start(self, job):
        return Run(self._send() if job == "send" else self._pull(job))

    async def wait(self, runs):
        complaints = []
        for ending in await asyncio.gather(*(run.task for run in runs), return_exceptions=True):
            if isinstance(ending, list):
                complaints += ending
            elif isinstance(ending, SellerflowError | asyncio.CancelledError):
                complaints.append(repr(ending))
            else:
                raise ending
        return complaints

    async def _pull(self, job):
        outcomes = await (self._shop.night() if job == "nightly" else self._shop.backfill())
        await self._shop.health()
        return [outcome for outcome in outcomes if outcome.error or outcome.pulled.waiting]

    async def _send(self):
        async with self._shop.runtime() as runtime:
            sending = (send(runtime, account) for account in runtime.settings.accounts)
            outcomes = await asyncio.gather(*sending, return_exceptions=True)
        for error in sorted(outcomes, key=lambda outcome: isinstance(outcome, SellerflowError)):
            if isinstance(error, BaseException):
                raise error
        return [each for each in outcomes if each.failures or each.pending or each.in_flight or each.held]


async def play(trial):
    dice, amazon, clock, shop = trial.dice, trial.amazon, trial.clock, trial.shop
    luck = random.Random(dice.random())
    finances = amazon.sp_api.finances
    finances.page_size, finances.orders_per_day = 6, 2
    skipped = dice.choice([[], ["SB"], ["SD"], ["SB", "SD"]])
    shop.configure(accounts={name: {"ads": {"skip": skipped}} for name in trial.accounts})
    if dice.random() < 0.1:
        shop.configure(ads={"reports": ["campaigns", "search_terms"]})

    def queue_time(_report):
        wait = luck.choices(
            [2 * _MINUTE, 14 * _MINUTE, 120 * _MINUTE, 1800 * _MINUTE, None], [10, 4, 4, 1, 1]
        )[0]
        trial.struck["slow report"] += wait is None or wait > 30 * _MINUTE
        return wait

    amazon.ads.queue_time = queue_time
    amazon.ads.fail_report = lambda _: luck.random() < 0.05
    trial.feeds_take([_MINUTE / 6, _MINUTE / 6, 2 * _MINUTE, 20 * _MINUTE])
    for status in ("FATAL", "CANCELLED"):
        amazon.sp_api.feeds.spoil(status, times=None, when=lambda _: luck.random() < 0.06)

    for day in range(dice.choice([2, 2, 2, 3])):
        if day:
            shop.skip_to(6, days=dice.choice([1, 1, 1, 2]))
        await trial.troubled("nightly", _CHANCES)
        if dice.random() < 0.25:
            clock.advance_to(clock.now() + dice.choice([1, 60, 240]) * _MINUTE)
            await trial.troubled(dice.choice(["nightly", "backfill"]), _CHANCES)
    await trial.change()
    for _ in range(3):
        await trial.troubled("send", _CHANCES)
        clock.advance_to(clock.now() + dice.choice([1, 15, 60]) * _MINUTE)
        await trial.change([dice.choice(["inventory", "price", "listing"])])
        if dice.random() < 0.2:
            await trial.record_a_latecomer()

    amazon.sp_api.feeds.spoilers.clear()
    trial.feeds_take([_MINUTE / 6])
    # Long enough for the slowest feeds to leave Amazon's queue, one after another.
    clock.advance_to(clock.now() + 120 * _MINUTE)
    await trial.restate_stock()
    if await trial.calm("send"):
        # Amazon's quota may leave some feeds for the next run.
        clock.advance_to(clock.now() + 15 * _MINUTE)
        assert not await trial.calm("send")
    trial.wishes.check_order()
    trial.wishes.check_live()

    amazon.ads.queue_time, amazon.ads.fail_report = 2 * _MINUTE, None
    trial.end_queues()
    books.freeze_settlements(shop, clock.now())
    # Far from every store's midnight, at which the truth moves.
    shop.skip_to(12)
    # The story outlasts its short history, and a gap must not escape the comparison by growing old.
    aged = (clock.now().date() - trial.began.date()).days
    shop.configure(settlements={"history_days": SETTINGS["settlements"]["history_days"] + aged})
    await catch_up(trial)
    books.check_consistent(shop)
    books.check_complete(shop)


async def catch_up(trial):
    """Run a calm night and the backfills that it needs, and count those.

    Only v1's line may take a second backfill or more, and each of them must shorten it.
    """
    if not await trial.calm("nightly"):
        return 0
    # Reports that failed during the faults use up the night's attempts.
    left, backfills = await trial.calm("backfill"), 1
    while left:
        in_line = books.in_line(trial.shop)
        assert in_line, f"a calm backfill left work undone: {left}"
        assert all(isinstance(each.error, ReportPending | None) for each in left), left
        left, backfills = await trial.calm("backfill"), backfills + 1
        assert books.in_line(trial.shop) < in_line, f"v1's line stands still: {left}"
    return backfills

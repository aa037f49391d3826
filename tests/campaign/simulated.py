"""Days of nights, and rounds of feeds, on the injected clock, where a kill is the cancelling of a run's task."""

import asyncio
import random
from datetime import timedelta

from sellerflow.errors import ReportPending, SellerflowError
from sellerflow.feeds.send.sender import send
from tests.campaign import invariants, seller_events, shop_events
from tests.campaign.feed_story import LARGE, SMALL, FeedStory, deal
from tests.support.simclock import SimClock

SETTINGS = {
    "ads": {"poll_interval": "5m", "max_wait": "15m", "retries": 1},
    "settlements": {"history_days": 4},
    "timezone": "Europe/Berlin",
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


class Pace:
    troubled_runs = (1, 1, 1, 2)
    feed_times = (_MINUTE / 6, _MINUTE / 6, 2 * _MINUTE, 20 * _MINUTE)

    def __init__(self, trial):
        self._trial = trial

    async def troubled(self, prepare):
        await self._trial.troubled("send", _CHANCES, prepare=prepare)

    async def calm(self):
        return await self._trial.calm("send")

    async def wait(self, duration):
        self._trial.clock.advance_to(self._trial.clock.now() + duration)


async def play_feeds(trial, seed):
    await FeedStory(trial, Pace(trial), LARGE if seed % 2 else SMALL).play(
        deal(shop_events.ON_THE_INJECTED_CLOCK, seed, 4), deal(seller_events.ON_THE_INJECTED_CLOCK, seed, 3)
    )


async def play_nights(trial):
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
    if dice.random() < 0.3:
        trial.publish_all_tables()

    for day in range(dice.choice([2, 2, 2, 3])):
        if day:
            shop.skip_to(6, days=dice.choice([1, 1, 1, 2]))
        await trial.troubled("nightly", _CHANCES)
        if dice.random() < 0.25:
            clock.advance_to(clock.now() + dice.choice([1, 60, 240]) * _MINUTE)
            await trial.troubled(dice.choice(["nightly", "backfill"]), _CHANCES)
    clock.advance_to(clock.now() + dice.choice([2, 3, 5]) * 60 * _MINUTE)

    amazon.ads.queue_time, amazon.ads.fail_report = 2 * _MINUTE, None
    trial.end_queues()
    invariants.freeze_settlements(shop, clock.now())
    # Far from every store's midnight, at which the truth moves.
    shop.skip_to(12)
    # The story outlasts its short history, and a gap must not escape the comparison by growing old.
    aged = (clock.now().date() - trial.began.date()).days
    shop.configure(settlements={"history_days": SETTINGS["settlements"]["history_days"] + aged})
    await catch_up(trial)
    invariants.check_consistent(shop)
    invariants.check_complete(shop)


async def catch_up(trial):
    """Run a calm night and the backfills that it needs, and count those.

    Only v1's line may take a second backfill or more, and each of them must shorten it.
    """
    if not await trial.calm("nightly"):
        return 0
    # Reports that failed during the faults use up the night's attempts.
    left, backfills = await trial.calm("backfill"), 1
    while left:
        in_line = invariants.in_line(trial.shop)
        assert in_line, f"a calm backfill left work undone: {left}"
        assert all(isinstance(each.error, ReportPending | None) for each in left), left
        left, backfills = await trial.calm("backfill"), backfills + 1
        assert invariants.in_line(trial.shop) < in_line, f"v1's line stands still: {left}"
    return backfills

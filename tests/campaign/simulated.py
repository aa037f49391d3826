"""The campaign on the injected clock. Runs are asyncio tasks, and a run is killed by cancelling its task."""

import asyncio
import random
from datetime import timedelta

from sellerflow.errors import ReportPending, SellerflowError
from sellerflow.feeds.send.sender import send
from tests.campaign import business_invariants, pull_invariants
from tests.campaign.feeds import seller_events, shop_events
from tests.campaign.feeds.low_thresholds import low_thresholds
from tests.campaign.feeds.scenario import LARGE, SMALL, FeedScenario, events_for_seed

SETTINGS = {
    "ads": {"poll_interval": "5m", "max_wait": "15m", "retries": 1},
    "settlements": {"history_days": 4},
    "orders": {"history_days": 4, "poll_interval": "5m", "max_wait": "15m", "retries": 1},
    "payouts": {"history_days": 28},
    "timezone": "Europe/Berlin",
}
_CHANCES = {"kill": 0.4, "postgres": 0.15, "redis": 0.15, "two_workers": 0.25}
# A night's triggers are spread over many operations, and some wait for a call that never comes.
_NIGHT_CHANCES = _CHANCES | {"postgres": 0.25, "redis": 0.3}
_MINUTE = timedelta(minutes=1)
_LONGEST_HISTORY = 19
_LONG_SEEDS = 100
"""Later seeds have the same faults, events and checks in fewer rounds and nights, so that thousands can be run."""


class TaskRun:
    def __init__(self, work):
        self.task = asyncio.create_task(work)

    def alive(self):
        return not self.task.done()

    def kill(self):
        return self.task.cancel()


class TaskWorkers:
    def __init__(self, shop):
        self._shop = shop

    def start(self, job):
        return TaskRun(self._send() if job == "send" else self._pull(job))

    async def wait(self, runs):
        problems = []
        for result in await asyncio.gather(*(run.task for run in runs), return_exceptions=True):
            if isinstance(result, list):
                problems += result
            elif isinstance(result, SellerflowError | asyncio.CancelledError):
                problems.append(repr(result))
            else:
                raise result
        return problems

    async def _pull(self, job):
        outcomes = await (self._shop.night() if job == "nightly" else self._shop.backfill())
        await self._shop.health()
        return [outcome for outcome in outcomes if outcome.error or outcome.result.waiting]

    async def _send(self):
        async with self._shop.runtime() as runtime:
            sending = (send(runtime, account) for account in runtime.settings.accounts)
            outcomes = await asyncio.gather(*sending, return_exceptions=True)
        for error in sorted(outcomes, key=lambda outcome: isinstance(outcome, SellerflowError)):
            if isinstance(error, BaseException):
                raise error
        return [each for each in outcomes if each.failures or each.pending or each.in_flight or each.held]


class FeedDriver:
    faulty_runs_per_round = (1, 1, 1, 2)
    feed_times = (_MINUTE / 6, _MINUTE / 6, 2 * _MINUTE, 20 * _MINUTE)

    def __init__(self, harness):
        self._harness = harness

    async def run_with_faults(self, prepare):
        await self._harness.run_with_faults("send", _CHANCES, prepare=prepare)

    async def run_without_faults(self):
        return await self._harness.run_without_faults("send")

    async def wait(self, duration):
        self._harness.clock.advance_to(self._harness.clock.now() + duration)


async def run_feeds(harness, seed):
    is_long = seed <= _LONG_SEEDS
    is_large = seed % (2 if is_long else 5) == 1
    scenario = FeedScenario(harness, FeedDriver(harness), LARGE if is_large else SMALL)
    events = (
        events_for_seed(shop_events.ON_THE_INJECTED_CLOCK, seed, 4 if is_long else 2),
        events_for_seed(seller_events.ON_THE_INJECTED_CLOCK, seed, 3 if is_long else 1),
    )
    if seed % 3 != 1:
        await scenario.run(*events)
        return
    # One fault can cost a marketplace its only report. So some seeds, one of CI's among them, begin without any.
    begins_well = seed % 15 == 4
    with low_thresholds(harness, scenario.catalogue.size, reports_fail=not begins_well):
        first_run = scenario.run_without_faults if begins_well else scenario.run_with_faults
        await scenario.run(*events, send_prices_first=first_run)


async def run_nights(harness, seed):
    rng, amazon, clock, shop = harness.rng, harness.amazon, harness.clock, harness.shop
    sandbox_rng = random.Random(rng.random())
    finances = amazon.sp_api.finances
    finances.page_size, finances.orders_per_day = 6, 2
    skipped = rng.choice([[], ["SB"], ["SD"], ["SB", "SD"]])
    shop.configure(accounts={name: {"ads": {"skip": skipped}} for name in harness.accounts})
    if rng.random() < 0.2:
        shop.configure(ads={"reports": ["campaigns", rng.choice(["search_terms", "products"])]})
    harness.pull_every_source()
    # A payout can be checked only if settlements reach back to before its period, which is too slow for every seed.
    last_closed = amazon.trade.payouts(next(iter(harness.accounts)), since=clock.now() - timedelta(28))[0]
    if (days := (clock.now() - last_closed.opened_at).days + 2) <= _LONGEST_HISTORY:
        shop.configure(settlements={"history_days": days})

    def queue_time(_report):
        wait = sandbox_rng.choices(
            [2 * _MINUTE, 14 * _MINUTE, 120 * _MINUTE, 1800 * _MINUTE, None], [10, 4, 4, 1, 1]
        )[0]
        harness.counts["slow report"] += wait is None or wait > 30 * _MINUTE
        return wait

    amazon.ads.queue_time = queue_time
    amazon.ads.fail_report = lambda _: sandbox_rng.random() < 0.05
    amazon.sp_api.reports.queue_time = lambda report: queue_time(report) or timedelta(days=30)
    amazon.sp_api.reports.ending = lambda _: "FATAL" if sandbox_rng.random() < 0.05 else None
    if rng.random() < 0.3:
        harness.publish_all_tables()

    for day in range(rng.choice([2, 2, 2, 3] if seed <= _LONG_SEEDS else [1, 1, 2])):
        if day:
            shop.skip_to(6, days=rng.choice([1, 1, 1, 2]))
        await harness.run_with_faults("nightly", _NIGHT_CHANCES)
        if rng.random() < 0.25:
            clock.advance_to(clock.now() + rng.choice([1, 60, 240]) * _MINUTE)
            await harness.run_with_faults(rng.choice(["nightly", "backfill"]), _NIGHT_CHANCES)
    clock.advance_to(clock.now() + rng.choice([2, 3, 5]) * 60 * _MINUTE)

    amazon.ads.queue_time, amazon.ads.fail_report = 2 * _MINUTE, None
    amazon.sp_api.reports.queue_time, amazon.sp_api.reports.ending = 2 * _MINUTE, lambda _: None
    harness.finish_queued_reports()
    pull_invariants.freeze_trade(shop, clock.now())
    # The true figures change at each marketplace's midnight, so compare at a time far from all of them.
    shop.skip_to(12)
    recovery_began = clock.now()
    await catch_up(harness)
    pull_invariants.check_consistent(shop)
    pull_invariants.check_complete(shop)
    harness.counts["payout that ties"] += business_invariants.check_complete(shop, recovery_began)


async def catch_up(harness):
    """Without faults, run a night and then backfills until no work is left. Return the number of backfills.

    Only the v1 queue may need more than one backfill, and each of them must shorten it.
    """
    if not await harness.run_without_faults("nightly"):
        return 0
    # The night may spend its attempts on reports that failed during the faults, so one backfill is allowed.
    left, backfills = await harness.run_without_faults("backfill"), 1
    while left:
        open_requests = pull_invariants.count_open_v1_requests(harness.shop)
        assert open_requests, f"a backfill without faults left work undone: {left}"
        assert all(isinstance(each.error, ReportPending | None) for each in left), left
        left, backfills = await harness.run_without_faults("backfill"), backfills + 1
        assert pull_invariants.count_open_v1_requests(harness.shop) < open_requests, (
            f"the v1 queue did not shrink: {left}"
        )
    return backfills

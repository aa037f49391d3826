"""The campaign in real time: the installed command runs against a Prefect server, and is killed with SIGKILL."""

import asyncio
import random
import re
import signal
from datetime import timedelta

from tests.campaign import business_invariants, pull_invariants
from tests.campaign.feeds import seller_events, shop_events, stall_events
from tests.campaign.feeds.scenario import LARGE, SMALL, FeedScenario, events_for_seed

_QUICK_RETRY = {"retries": 1, "retry_delay": 0.5}
SETTINGS = {
    "ads": {"poll_interval": 0.5, "max_wait": 4, "stuck_after": 20, **_QUICK_RETRY},
    "settlements": {"history_days": 4, "max_wait": 5, **_QUICK_RETRY},
    "orders": {"history_days": 4, "poll_interval": 0.5, "max_wait": 4, "stuck_after": 20, **_QUICK_RETRY},
    "fba_stock": _QUICK_RETRY,
    "payouts": {"history_days": 28, "max_wait": 5, **_QUICK_RETRY},
    "exchange_rates": _QUICK_RETRY,
    "feeds": {
        "poll_interval": 1,
        "max_wait": 4,
        "answer_timeout": 4,
        "burst_period": 5,
        "quota_limit": 0,
        "quota_period": 5,
    },
}
_CHANCES = {"kill": 0.8, "postgres": 0.35, "redis": 0.35, "two_workers": 0.15}
_PREFECT_RESTART_CHANCE = 0.2
_SECOND = timedelta(seconds=1)


class ProcessRun:
    def __init__(self, process):
        self.process = process

    def alive(self):
        return self.process.poll() is None

    def kill(self):
        self.process.kill()
        return self.process.wait() == -signal.SIGKILL


class ProcessWorkers:
    def __init__(self, command, shop):
        self._command, self._shop = command, shop
        # The operator and the runs share a machine. A pause outlasts a restore only on one that has seen it.
        command.env["SELLERFLOW_HOME"] = shop.values["home"]

    def start(self, job):
        return self.spawn(*(["feeds", "send"] if job == "send" else [job]))

    def spawn(self, *arguments):
        self._command.write_settings(self._shop.values)
        return ProcessRun(self._command.spawn(*arguments))

    async def wait(self, runs):
        try:
            outputs = await asyncio.gather(*(asyncio.to_thread(run.process.communicate) for run in runs))
        finally:
            for run in runs:
                run.process.kill()
        problems = []
        for run, (out, err) in zip(runs, outputs, strict=True):
            print(run.process.args[1:], run.process.returncode, out, err)
            assert not re.search(r"Traceback|\bunexpected\b", out + err), f"an exception escaped: {err}"
            assert run.process.returncode in (0, 1, -signal.SIGKILL)
            problems += [out + err] if run.process.returncode else []
        return problems


class FeedDriver:
    faulty_runs_per_round = (1,)
    feed_times = (_SECOND / 5, _SECOND / 5, 2 * _SECOND)

    def __init__(self, harness, prefect):
        self._harness, self._prefect = harness, prefect

    async def run_with_faults(self, prepare=None, job="send"):
        harness, restarts = self._harness, []

        async def restart_prefect():
            harness.counts["Prefect restart"] += harness.is_running()
            self._prefect.stop(signal.SIGKILL)
            restarts.append(asyncio.create_task(asyncio.to_thread(self._prefect.start)))

        harness.configure(feeds={"max_wait": SETTINGS["feeds"]["max_wait"]})
        extra_actions = [restart_prefect] * (harness.rng.random() < _PREFECT_RESTART_CHANCE)
        try:
            await harness.run_with_faults(job, _CHANCES, extra_actions, prepare)
        finally:
            await asyncio.gather(*restarts)
        # A killed run's last calls may still be in the sandbox's sockets. Wait, or they would count as the next run's.
        await asyncio.sleep(0.5)

    async def run_without_faults(self):
        self._harness.configure(feeds={"max_wait": 20})
        return await self._harness.run_without_faults("send")

    async def wait(self, _duration):
        """Refill sellerflow's own count of Amazon's rates, as the wait would.

        Feeds need no wait: starting the next process takes longer than the sandbox needs for one.
        """
        self._harness.servers.empty_redis()


async def run_seed(harness, seed, prefect):
    rng, amazon, shop = harness.rng, harness.amazon, harness.shop
    sandbox_rng = random.Random(rng.random())
    amazon.sp_api.finances.orders_per_day = 3
    harness.pull_every_source()
    pull_invariants.freeze_trade(shop, harness.clock.now() - timedelta(hours=1))
    # Amazon's token buckets take minutes to refill, which is too slow here. Only the feed window stays, scaled down.
    amazon.sp_api.quotas.lift()
    amazon.sp_api.quotas.feed_limit, amazon.sp_api.quotas.feed_period = 5, 5 * _SECOND

    def queue_time(_report):
        seconds = sandbox_rng.choices([0.3, 2, 3600], [6, 3, 1])[0]
        harness.counts["slow report"] += seconds > 4
        return seconds * _SECOND

    driver = FeedDriver(harness, prefect)
    amazon.ads.queue_time = amazon.sp_api.reports.queue_time = queue_time
    await driver.run_with_faults(job="nightly")

    shop.configure(**{name: {"max_wait": 120} for name in ("ads", "settlements", "orders", "payouts")})
    amazon.ads.queue_time = amazon.sp_api.reports.queue_time = timedelta()
    harness.finish_queued_reports()
    assert not await harness.run_without_faults("nightly")
    pull_invariants.check_consistent(shop)
    pull_invariants.check_complete(shop)
    business_invariants.check_complete(shop, harness.started_at)

    # Every third seed has a stalled process.
    events = (
        events_for_seed(stall_events.EVENTS, seed // 3, 1)
        if seed % 3 == 0
        else events_for_seed(seller_events.IN_REAL_TIME, seed - seed // 3, 1)
    )
    await FeedScenario(harness, driver, SMALL if seed % 4 else LARGE).run(
        events_for_seed(shop_events.IN_REAL_TIME, seed, 3), events
    )

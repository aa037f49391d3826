"""A night and rounds of feeds through the installed command and a Prefect server, in real time, with SIGKILL."""

import asyncio
import random
import re
import signal
from datetime import timedelta

from tests.campaign import invariants, seller_events, shop_events, stalls
from tests.campaign.feed_story import LARGE, SMALL, FeedStory, deal

SETTINGS = {
    "ads": {"poll_interval": 0.5, "max_wait": 4, "retries": 1, "retry_delay": 0.5, "stuck_after": 20},
    "settlements": {"history_days": 4, "max_wait": 5, "retries": 1, "retry_delay": 0.5},
    "feeds": {
        "poll_interval": 1,
        "max_wait": 4,
        "answer_timeout": 4,
        "burst_period": 5,
        "quota_limit": 0,
        "quota_period": 5,
    },
}
_CHANCES = {"kill": 0.8, "postgres": 0.35, "redis": 0.35, "twins": 0.15}
_PREFECT_RESTART = 0.2
_SECOND = timedelta(seconds=1)


class Run:
    def __init__(self, process):
        self.process = process

    def alive(self):
        return self.process.poll() is None

    def kill(self):
        self.process.kill()
        return self.process.wait() == -signal.SIGKILL


class Processes:
    def __init__(self, command, shop):
        self._command, self._shop = command, shop

    def start(self, job):
        return self.spawn(*(["feeds", "send"] if job == "send" else [job]))

    def spawn(self, *arguments):
        self._command.write_settings(self._shop.values)
        return Run(self._command.spawn(*arguments))

    async def wait(self, runs):
        try:
            outputs = await asyncio.gather(*(asyncio.to_thread(run.process.communicate) for run in runs))
        finally:
            for run in runs:
                run.process.kill()
        complaints = []
        for run, (out, err) in zip(runs, outputs, strict=True):
            print(run.process.args[1:], run.process.returncode, out, err)
            assert not re.search(r"Traceback|\bunexpected\b", out + err), f"an exception escaped: {err}"
            assert run.process.returncode in (0, 1, -signal.SIGKILL)
            complaints += [out + err] if run.process.returncode else []
        return complaints


class Pace:
    troubled_runs = (1,)
    feed_times = (_SECOND / 5, _SECOND / 5, 2 * _SECOND)

    def __init__(self, trial, prefect):
        self._trial, self._prefect = trial, prefect

    async def troubled(self, prepare=None, job="send"):
        trial, coming_back = self._trial, []

        async def restart_prefect():
            trial.struck["Prefect restart"] += trial.is_running()
            self._prefect.stop(signal.SIGKILL)
            coming_back.append(asyncio.create_task(asyncio.to_thread(self._prefect.start)))

        trial.configure(feeds={"max_wait": SETTINGS["feeds"]["max_wait"]})
        more = [restart_prefect] * (trial.dice.random() < _PREFECT_RESTART)
        try:
            await trial.troubled(job, _CHANCES, more, prepare)
        finally:
            await asyncio.gather(*coming_back)
        # A killed run's last calls can still be in the sandbox's sockets, and would count as the next run's.
        await asyncio.sleep(0.5)
        trial.servers.forget_rates()

    async def calm(self):
        self._trial.configure(feeds={"max_wait": 20})
        self._trial.servers.forget_rates()
        return await self._trial.calm("send")

    async def wait(self, _duration):
        """Starting the next run takes as long as Amazon needs here."""


async def play(trial, seed, prefect):
    dice, amazon, shop = trial.dice, trial.amazon, trial.shop
    luck = random.Random(dice.random())
    amazon.sp_api.finances.orders_per_day = 3
    invariants.freeze_settlements(shop, trial.clock.now() - timedelta(hours=1))
    # Amazon's buckets refill in minutes, which a seed does not have. Its window on feeds is scaled down.
    amazon.sp_api.quotas.lift()
    amazon.sp_api.quotas.feed_limit, amazon.sp_api.quotas.feed_period = 5, 5 * _SECOND

    def queue_time(_report):
        seconds = luck.choices([0.3, 2, 3600], [6, 3, 1])[0]
        trial.struck["slow report"] += seconds > 4
        return seconds * _SECOND

    pace = Pace(trial, prefect)
    amazon.ads.queue_time = queue_time
    await pace.troubled(job="nightly")

    shop.configure(ads={"max_wait": 120}, settlements={"max_wait": 120})
    amazon.ads.queue_time = timedelta()
    trial.end_queues()
    assert not await trial.calm("nightly")
    invariants.check_consistent(shop)
    invariants.check_complete(shop)

    # Every third seed has a stalled process.
    events = (
        deal(stalls.EVENTS, seed // 3, 1)
        if seed % 3 == 0
        else deal(seller_events.IN_REAL_TIME, seed - seed // 3, 1)
    )
    await FeedStory(trial, pace, SMALL if seed % 4 else LARGE).play(
        deal(shop_events.IN_REAL_TIME, seed, 3), events
    )

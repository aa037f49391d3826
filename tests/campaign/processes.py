"""A night and a feed hour through the installed command and a Prefect server, in real time, with SIGKILL."""

import asyncio
import random
import signal
from datetime import timedelta

from tests.campaign import books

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
        self._command.write_settings(self._shop.values)
        return Run(self._command.spawn(*(["feeds", "send"] if job == "send" else [job])))

    async def wait(self, runs):
        try:
            outputs = await asyncio.gather(*(asyncio.to_thread(run.process.communicate) for run in runs))
        finally:
            for run in runs:
                run.process.kill()
        complaints = []
        for run, (out, err) in zip(runs, outputs, strict=True):
            print(run.process.args[1:], run.process.returncode, out, err)
            assert "Traceback" not in out + err and "unexpected" not in out + err, (
                f"an exception escaped: {err}"
            )
            assert run.process.returncode in (0, 1, -signal.SIGKILL)
            complaints += [out + err] if run.process.returncode else []
        return complaints


async def play(trial, prefect):
    dice, amazon, shop = trial.dice, trial.amazon, trial.shop
    luck = random.Random(dice.random())
    amazon.sp_api.finances.orders_per_day = 3
    books.freeze_settlements(shop, trial.clock.now() - timedelta(hours=1))
    # Amazon's buckets refill in minutes, which a seed does not have. Its window on feeds is scaled down.
    amazon.sp_api.quotas.lift()
    amazon.sp_api.quotas.feed_limit, amazon.sp_api.quotas.feed_period = 5, 5 * _SECOND

    def queue_time(_report):
        seconds = luck.choices([0.3, 2, 3600], [6, 3, 1])[0]
        trial.struck["slow report"] += seconds > 4
        return seconds * _SECOND

    async def troubled(job):
        coming_back = []

        async def restart_prefect():
            trial.struck["Prefect restart"] += trial.is_running()
            prefect.stop(signal.SIGKILL)
            coming_back.append(asyncio.create_task(asyncio.to_thread(prefect.start)))

        try:
            await trial.troubled(job, _CHANCES, [restart_prefect] * (dice.random() < _PREFECT_RESTART))
        finally:
            await asyncio.gather(*coming_back)
        trial.servers.forget_rates()

    amazon.ads.queue_time = queue_time
    await troubled("nightly")

    trial.feeds_take([_SECOND / 5, _SECOND / 5, 2 * _SECOND])
    amazon.sp_api.feeds.spoil("FATAL", times=None, when=lambda _: luck.random() < 0.1)
    await trial.change()
    await troubled("send")
    await trial.change([dice.choice(["inventory", "price", "listing"])])
    await trial.record_a_latecomer()

    shop.configure(ads={"max_wait": 120}, settlements={"max_wait": 120}, feeds={"max_wait": 120})
    amazon.ads.queue_time = timedelta()
    trial.end_queues()
    assert not await trial.calm("nightly")
    books.check_consistent(shop)
    books.check_complete(shop)

    amazon.sp_api.feeds.spoilers.clear()
    amazon.sp_api.quotas.lift()
    trial.feeds_take([timedelta()])
    await trial.restate_stock()
    assert not await trial.calm("send")
    trial.wishes.check_order()
    trial.wishes.check_live()

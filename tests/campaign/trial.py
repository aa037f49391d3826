"""One seed's seller, and the steps that both kinds of campaign are made of."""

import asyncio
import random
from functools import partial

from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Warehouse
from tests.campaign import invariants
from tests.campaign.injector import FEED_CALLS, PULL_CALLS, FaultInjector
from tests.support.shop import Shop, merged

_SELLERS = [{"eu": ["DE", "GB"]}, {"eu": ["PL", "SE"]}, {"eu": ["DE"], "na": ["US"]}, {"na": ["US", "CA"]}]


def accounts_of(seed):
    return _SELLERS[seed // 2 % len(_SELLERS)]


class Trial:
    """`workers` starts a job (`nightly`, `backfill` or `send`) as a run that can be killed, and waits for runs."""

    def __init__(self, seed, amazon, clock, servers, database, folder, values, workers):
        self.dice = dice = random.Random(seed)
        self.amazon, self.clock, self.servers, self.accounts = amazon, clock, servers, accounts_of(seed)
        amazon.ads.restated_days = 4
        amazon.ads.v1.rows_per_part = 40
        self.folder = folder
        common = {
            "home": str(folder / "home"),
            "redis_url": servers.redis.url,
            "ads": {"api": "v1" if seed % 2 else "v3", "lookback_days": 4, "history_days": 7},
            "settlements": {"lookback_days": 3},
        }
        self.shop = Shop(amazon, clock, database, merged(common, values), apis=("ads", "sp_api"))
        self.injector = FaultInjector(amazon, dice)
        self.workers = workers(self.shop)
        self.struck = self.injector.struck
        self.began = clock.now()
        self._runs = []
        self.runtime = Runtime(self.shop.settings, clock, Warehouse(database))
        """For what the seller and the operator do, beside the runs."""

    async def aclose(self):
        await self.runtime.warehouse.aclose()

    def is_running(self):
        return any(run.alive() for run in self._runs)

    def configure(self, **changes):
        self.shop.configure(**changes)
        self.runtime.settings = self.shop.settings

    def tick(self):
        """A moment later than any before it, even on the injected clock."""
        if advance := getattr(self.clock, "advance", None):
            advance(milliseconds=1)
        return self.clock.now()

    def publish_all_tables(self):
        """As a replication tool asks for."""
        self.shop.query("CREATE PUBLICATION bi FOR ALL TABLES")
        self.struck["publication for all tables"] += 1

    async def troubled(self, job, chances, more=(), prepare=None):
        """Run a job under faults. `chances` gives the odds of each by name, and `more` are further actions.

        `prepare` may add faults and triggers of its own.
        """
        dice, injector = self.dice, self.injector
        calls = FEED_CALLS if job == "send" else PULL_CALLS
        sequel = dice.random()
        async with injector.at_work():
            injector.spoil_calls(calls)
            for name, action in {
                "kill": self._kill,
                "postgres": self._postgres,
                "redis": self._redis,
            }.items():
                if dice.random() < chances[name]:
                    injector.arm(calls, action)
            for action in more:
                injector.arm(["*"], action, hold=False)
            if dice.random() < 0.5:
                injector.arm(["*"], partial(asyncio.to_thread, self.amazon.expire_tokens), hold=True)
            if dice.random() < 0.5:
                injector.arm(["download"], partial(asyncio.to_thread, self.amazon.expire_links), hold=True)
            if prepare:
                prepare()
            twins = dice.random() < chances["twins"]
            self.struck["two workers at once"] += twins
            self._runs = [self.workers.start(job) for _ in range(1 + twins)]
            await self.workers.wait(self._runs)
        # Whether a trigger fired depends on real timing, which must not change the rest of the story.
        dice.seed(sequel)
        self.servers.start_redis()
        if job != "send":
            invariants.check_consistent(self.shop)

    async def calm(self, job):
        """Run a job with nothing in its way, and return what it complained of."""
        return await self.workers.wait([self.workers.start(job)])

    def end_queues(self):
        """Amazon's queue of reports recovers."""
        now = self.clock.now()
        for report in self.amazon.ads.reports.values():
            report.ready_at = min(report.ready_at or now, now)

    async def _kill(self):
        self.struck["killed run"] += self._runs[0].kill()

    async def _postgres(self):
        self.struck["Postgres restart"] += self.is_running()
        crash = self.dice.random() < 0.6
        await asyncio.to_thread(self.servers.crash_postgres if crash else self.servers.restart_postgres)

    async def _redis(self):
        self.struck["Redis restart"] += self.is_running()
        self.servers.kill_redis()
        if self.dice.random() < 0.5:
            await asyncio.to_thread(self.servers.start_redis)

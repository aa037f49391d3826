"""One seed's seller, and the steps that both kinds of campaign are made of."""

import asyncio
import random
from functools import partial

from sellerflow.feeds.record import record
from sellerflow.feeds.sources import read
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.migrate import migrate
from tests.campaign import books
from tests.campaign.saboteur import FEED_CALLS, PULL_CALLS, Saboteur
from tests.campaign.wishes import FIELDS, Wishes
from tests.support.shop import Shop, merged

_SELLERS = [{"eu": ["DE", "GB"]}, {"eu": ["PL", "SE"]}, {"eu": ["DE"], "na": ["US"]}, {"na": ["US", "CA"]}]


def accounts_of(seed):
    return _SELLERS[seed // 2 % len(_SELLERS)]


class Trial:
    """`workers` starts a job (`nightly`, `backfill` or `send`) as a run that can be killed, and waits for runs."""

    def __init__(self, seed, amazon, clock, servers, database, values, workers):
        self.dice = dice = random.Random(seed)
        self.amazon, self.clock, self.servers, self.accounts = amazon, clock, servers, accounts_of(seed)
        amazon.ads.restated_days = 4
        amazon.ads.v1.rows_per_part = 40
        amazon.sp_api.catalogue.size = 12
        common = {
            "redis_url": servers.redis.url,
            "ads": {"api": "v1" if seed % 2 else "v3", "lookback_days": 4, "history_days": 7},
            "settlements": {"lookback_days": 3},
            # Running out of attempts is a hold that a person lifts, and no run would heal it.
            "feeds": {
                "patch_below": dice.choice([0, 4, 4, 8]),
                "max_attempts": 100,
                # So is a first price that is far from the seeded one.
                "hold_price_factor": 1000,
                "daily_resend": dice.random() < 0.5,
            },
        }
        self.shop = Shop(amazon, clock, database, merged(common, values), apis=("ads", "sp_api"))
        self.saboteur, self.wishes = Saboteur(amazon, dice), Wishes(amazon, self.accounts, dice)
        self.saboteur.watchers.append(self.wishes.note_call)
        self.workers = workers(self.shop)
        self.struck = self.saboteur.struck
        self.began = clock.now()
        self._runs = []
        self._recorder = Runtime(self.shop.settings, clock, Warehouse(database))

    async def aclose(self):
        await self._recorder.warehouse.aclose()

    def is_running(self):
        return any(run.alive() for run in self._runs)

    def feeds_take(self, durations):
        dice = random.Random(self.dice.random())

        def duration(feed):
            self.wishes.note_feed(feed)
            return dice.choice(durations)

        self.amazon.sp_api.feeds.processing_time = duration

    async def change(self, kinds=tuple(FIELDS)):
        for account in self.accounts:
            for kind in kinds:
                await self._record(account, kind, self.wishes.change(account, kind, self.clock.now()))
                self.wishes.note_recorded()

    async def record_a_latecomer(self):
        account, kind = self.dice.choice(list(self.accounts)), self.dice.choice(list(FIELDS))
        if rows := self.wishes.latecomer(account, kind, self.began):
            await self._record(account, kind, rows)
            self.struck["outdated snapshot"] += 1

    async def restate_stock(self):
        """Stock that has grown old is never raised, so recovery needs the next export."""
        for account in self.accounts:
            await self._record(account, "inventory", self.wishes.stock_again(account, self.clock.now()))

    async def troubled(self, job, chances, more=()):
        """Run a job under faults. `chances` gives the odds of each by name, and `more` are further ambushes."""
        dice, saboteur = self.dice, self.saboteur
        calls = FEED_CALLS if job == "send" else PULL_CALLS
        sequel = dice.random()
        async with saboteur.at_work():
            saboteur.spoil_calls(calls)
            for name, action in {
                "kill": self._kill,
                "postgres": self._postgres,
                "redis": self._redis,
            }.items():
                if dice.random() < chances[name]:
                    saboteur.ambush(calls, action)
            for action in more:
                saboteur.ambush(["*"], action, hold=False)
            if dice.random() < 0.5:
                saboteur.ambush(["*"], partial(asyncio.to_thread, self.amazon.expire_tokens), hold=True)
            if dice.random() < 0.5:
                saboteur.ambush(["download"], partial(asyncio.to_thread, self.amazon.expire_links), hold=True)
            if job == "send" and dice.random() < 0.6:
                saboteur.ambush(
                    ["upload", "upload", "create_feed", "patch_listing"], self._overtake, hold=True
                )
            twins = dice.random() < chances["twins"]
            self.struck["two workers at once"] += twins
            self._runs = [self.workers.start(job) for _ in range(1 + twins)]
            await self.workers.wait(self._runs)
        # Whether an ambush sprang depends on real timing, which must not change the rest of the story.
        dice.seed(sequel)
        self.servers.start_redis()
        if job != "send":
            books.check_consistent(self.shop)

    async def calm(self, job):
        """Run a job with nothing in its way, and return what it complained of."""
        return await self.workers.wait([self.workers.start(job)])

    def end_queues(self):
        """Amazon's queue of reports recovers."""
        now = self.clock.now()
        for report in self.amazon.ads.reports.values():
            report.ready_at = min(report.ready_at or now, now)

    async def _record(self, account, kind, rows):
        def recording():
            return record(self._recorder, account, kind, read(self._recorder, account, kind, rows))

        await migrate(self._recorder.warehouse)
        if self.dice.random() < 0.1:
            try:
                await asyncio.wait_for(recording(), self.dice.uniform(0, 0.03))
            except TimeoutError:
                self.struck["killed recording"] += 1
        await recording()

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

    async def _overtake(self):
        self.struck["change during a submission"] += 1
        await self.change(["inventory", "price"])

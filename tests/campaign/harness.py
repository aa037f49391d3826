"""The shop of one seed, and the steps that both forms of the campaign share."""

import asyncio
import random
from datetime import timedelta
from functools import partial

import httpx

from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Warehouse
from tests.campaign import pull_invariants
from tests.campaign.faults.injector import FEED_CALLS, PULL_CALLS, FaultInjector
from tests.campaign.scheduler.loop import SHORT_WAIT
from tests.support.shop import Shop, merged

_SELLERS = [{"eu": ["DE", "GB"]}, {"eu": ["PL", "SE"]}, {"eu": ["DE"], "na": ["US"]}, {"na": ["US", "CA"]}]


def accounts_of(seed):
    return _SELLERS[seed // 2 % len(_SELLERS)]


class Harness:
    """`workers` makes an object that starts a job (`nightly`, `backfill` or `send`) as a run, and waits for runs."""

    def __init__(self, seed, amazon, clock, servers, database, folder, values, workers, hold=None):
        self.rng = rng = random.Random(seed)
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
        self.injector = FaultInjector(amazon, rng, hold)
        self.workers = workers(self.shop)
        self.counts = self.injector.counts
        self.started_at = clock.now()
        self._runs = []
        self.runtime = Runtime(self.shop.settings, clock, Warehouse(database))
        """The runtime of the simulated seller and operator. Each run opens its own."""

    async def aclose(self):
        await self.runtime.warehouse.aclose()

    def is_running(self):
        return any(run.alive() for run in self._runs)

    def configure(self, **changes):
        self.shop.configure(**changes)
        self.runtime.settings = self.shop.settings

    def pull_every_source(self):
        """Only the nightly runs need the optional sources, so a scenario of feeds leaves them off."""
        self.amazon.ecb.first_day = self.started_at.date() - timedelta(7)
        self.amazon.sp_api.fba_inventory.page_size = 25
        self.amazon.sp_api.fba_inventory.shows = {"CA": "US"}
        self.configure(
            accounts={name: {"pull": ["orders", "fba_stock", "payouts"]} for name in self.accounts},
            reporting_currency="EUR",
        )

    def tick(self):
        """Return a time later than any returned before, advancing the injected clock if there is one."""
        if advance := getattr(self.clock, "advance", None):
            advance(milliseconds=1)
        return self.clock.now()

    def publish_all_tables(self):
        """Create the publication that replication tools ask for. Postgres then updates only tables with a key."""
        self.shop.query("CREATE PUBLICATION bi FOR ALL TABLES")
        self.counts["publication for all tables"] += 1

    async def run_with_faults(self, job, chances, extra_actions=(), prepare=None):
        """Run a job with faults injected.

        `chances` gives the probability of each kind of fault. `extra_actions` are triggered too during the
        run, and `prepare` may add faults and triggers of its own.
        """
        rng, injector = self.rng, self.injector
        calls = FEED_CALLS if job == "send" else PULL_CALLS
        next_seed = rng.random()
        async with injector.active():
            injector.add_http_faults(calls)
            for name, action in {
                "kill": self._kill_run,
                "postgres": self._restart_postgres,
                "redis": self._restart_redis,
            }.items():
                if rng.random() < chances[name]:
                    injector.add_trigger(calls, action)
            for action in extra_actions:
                injector.add_trigger(["*"], action, blocking=False)
            if rng.random() < 0.5:
                injector.add_trigger(
                    ["*"], partial(asyncio.to_thread, self.amazon.expire_tokens), blocking=True
                )
            if rng.random() < 0.5:
                injector.add_trigger(
                    ["download"], partial(asyncio.to_thread, self.amazon.expire_links), blocking=True
                )
            if prepare:
                prepare()
            two_workers = rng.random() < chances["two_workers"]
            self.counts["two workers at once"] += two_workers
            self._runs = [self.workers.start(job) for _ in range(1 + two_workers)]
            await self.workers.wait(self._runs)
            left_a_call = job == "send" and bool(injector.held_calls)
        if left_a_call:
            # The checks would otherwise blame a killed run's last patches on the next run.
            await self.wait_for_calls()
        # Triggers draw random numbers. Reseeding keeps the later faults the same, whichever of them fired.
        rng.seed(next_seed)
        self.servers.start_redis()
        if job != "send":
            pull_invariants.check_consistent(self.shop)

    async def run_without_faults(self, job):
        """Run a job with no faults, and return the problems that it reported."""
        return await self.workers.wait([self.workers.start(job)])

    async def wait_for_calls(self):
        """Let the sandbox handle the calls that are on their way, such as a killed run's last."""
        async with httpx.AsyncClient(timeout=60) as client:
            await client.get(self.amazon.url)

    def finish_queued_reports(self):
        """Make every report in Amazon's queue finish now."""
        now = self.clock.now()
        for report in self.amazon.ads.reports.values():
            report.ready_at = min(report.ready_at or now, now)
        for report in self.amazon.sp_api.reports.all.values():
            report.ends_at = min(report.ends_at, now)

    async def _kill_run(self):
        self.counts["killed run"] += self._runs[0].kill()

    async def _restart_postgres(self):
        self.counts["Postgres restart"] += self.is_running()
        crash = self.rng.random() < 0.6
        await asyncio.to_thread(self.servers.crash_postgres if crash else self.servers.stop_postgres)
        try:
            await asyncio.sleep(self.rng.uniform(0, SHORT_WAIT))
        finally:
            await asyncio.to_thread(self.servers.start_postgres)

    async def _restart_redis(self):
        self.counts["Redis restart"] += self.is_running()
        self.servers.kill_redis()
        if self.rng.random() < 0.5:
            await asyncio.to_thread(self.servers.start_redis)

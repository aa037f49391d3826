"""The fault campaign. docs/faults.md gives its method and flags."""

import hashlib
import shutil
from contextlib import asynccontextmanager, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest

from sellerflow.core.clock import Clock
from sellerflow.sandbox import Sandbox
from tests.campaign import processes, pull_invariants, simulated
from tests.campaign.faults.servers import Servers
from tests.campaign.feeds import seller_events
from tests.campaign.harness import Harness, accounts_of
from tests.campaign.scheduler.simulation import Simulation
from tests.support.prefect.servers import prefect_server
from tests.support.prefect.workers import SKIP_BLOCK_TYPES
from tests.support.services import memory_folder

pytestmark = pytest.mark.slow

_STEPS_SHOWN = 60
_PREFECT_API_ONLY = SKIP_BLOCK_TYPES | {"PREFECT__SERVER_WEBSERVER_ONLY": "1"}
"""The runs start from the command, so they need none of the server's background services."""


def dump_state(shop):
    """The product's tables and the sandbox's log of calls."""
    for table in ("report_requests", "sources", "coverage", "feed_submissions", "feed_loads", "feed_items"):
        yield table
        try:
            yield from (row.line for row in shop.query(f"SELECT t::text AS line FROM sellerflow.{table} t"))
        except psycopg.Error as error:
            yield f"cannot be read: {error}"
    for call in shop.amazon.calls:
        yield f"{call.at:%d %T} {call.operation} {call.marketplace} {call.product} {call.status} {call.fault}"


@pytest.fixture(scope="module")
def servers():
    with memory_folder() as folder, Servers(folder) as servers:
        yield servers


@pytest.fixture(scope="module")
def prefect(prefect_database):
    with memory_folder() as home:
        shutil.copy(prefect_database, home / "prefect.db")
        with prefect_server(home, **_PREFECT_API_ONLY) as server:
            yield server


@pytest.fixture
def open_harness(servers):
    @asynccontextmanager
    async def open_(seed, clock, database, settings, workers, hold=None):
        servers.empty_redis()
        with (
            TemporaryDirectory(dir=servers.folder) as folder,
            Sandbox(now=clock.now, seed=seed, accounts=accounts_of(seed), campaigns=2) as amazon,
        ):
            harness = Harness(seed, amazon, clock, servers, database, Path(folder), settings, workers, hold)
            try:
                yield harness
            except BaseException:
                servers.start_postgres()
                print(*dump_state(harness.shop), sep="\n")
                raise
            finally:
                await harness.aclose()
                servers.start_redis()

    return open_


@pytest.fixture
def simulate(open_harness, servers, tmp_path_factory):
    """Runs `work(harness)` on the injected clock, and returns its steps."""

    def simulate(seed, start, work, *, migrated=True):
        simulation = Simulation(seed, start)
        steps, options = simulation.trace, (simulated.SETTINGS, simulated.TaskWorkers, simulation.hold)

        async def run(database):
            async with open_harness(seed, simulation.clock, database, *options) as harness:
                await work(harness)

        try:
            with servers.open_database(migrated=migrated) as database:
                simulation.run(run(database))
        except BaseException:
            file = tmp_path_factory.mktemp(f"seed-{seed}-") / "steps.txt"
            file.write_text("\n".join(steps))
            print(*steps[-_STEPS_SHOWN:], f"Those were the last steps. All are in {file}", sep="\n")
            raise
        finally:
            digest = hashlib.sha256("".join(steps).encode()).hexdigest()[:16]
            print(f"Seed {seed} took {len(steps):,} steps, with the digest {digest}")
        return steps

    return simulate


@pytest.fixture
def count_faults(record_property):
    """Reports what occurred in the block to `plugin.FaultCounts`, even if the block fails."""

    @contextmanager
    def count(harness, form):
        try:
            yield
        finally:
            record_property("fault_counts", (form, dict(harness.injector.count())))

    return count


def run_night_seed(simulate, seed, count_faults=lambda *_: nullcontext()):
    async def work(harness):
        with count_faults(harness, "night_seed"):
            await simulated.run_nights(harness, seed)

    start = datetime(2026, 10, 20, 6, tzinfo=UTC) + timedelta(days=seed % 14)
    # Every third seed starts with an empty database, which its first runs have to migrate.
    return simulate(seed, start, work, migrated=seed % 3 != 0)


def run_feed_seed(simulate, seed, count_faults=lambda *_: nullcontext()):
    async def work(harness):
        with count_faults(harness, "feed_seed"):
            await simulated.run_feeds(harness, seed)

    return simulate(seed, seller_events.CLOCKS_GO_BACK - timedelta(days=4, hours=seed % 24), work)


def test_nothing_is_lost_on_the_injected_clock(night_seed, simulate, count_faults):
    run_night_seed(simulate, night_seed, count_faults)


def test_only_what_was_meant_goes_out_on_the_injected_clock(feed_seed, simulate, count_faults):
    run_feed_seed(simulate, feed_seed, count_faults)


@pytest.mark.parametrize(
    ("run_seed", "seed"), [(run_night_seed, 1), pytest.param(run_feed_seed, 2, marks=pytest.mark.release)]
)
def test_a_seed_takes_the_same_steps_when_it_is_run_again(run_seed, seed, simulate):
    first, second = run_seed(simulate, seed), run_seed(simulate, seed)

    for kind in ("SELECT", "POST", "Redis", "thread"):
        assert any(f": {kind}" in step for step in first)
    for number, (step, again) in enumerate(zip_longest(first, second)):
        assert step == again, "\n".join(["the runs part after:", *first[max(0, number - 10) : number]])


def test_the_v1_queue_may_outlast_several_runs_but_must_shrink_in_each(simulate):
    async def work(harness):
        shop, ads = harness.shop, harness.amazon.ads
        shop.configure(ads={"reports": ["campaigns", "search_terms"], "history_days": 130})
        ads.campaigns, ads.queue_time = 1, None
        with pytest.raises(AssertionError, match="did not shrink"):
            await simulated.catch_up(harness)

        # A backfill then has time for one report or two.
        ads.queue_time = timedelta(minutes=25)
        harness.finish_queued_reports()
        assert await simulated.catch_up(harness) > 1

        pull_invariants.check_consistent(shop)
        assert pull_invariants.count_open_v1_requests(shop) == 0

    simulate(1, datetime(2026, 10, 20, 12, tzinfo=UTC), work)


async def test_nothing_is_lost_through_real_processes(
    process_seed, open_harness, servers, count_faults, sellerflow, prefect
):
    sellerflow.env["PREFECT_API_URL"] = prefect.url
    workers = partial(processes.ProcessWorkers, sellerflow)
    with servers.open_database(migrated=False) as database:
        async with open_harness(process_seed, Clock(), database, processes.SETTINGS, workers) as harness:
            with count_faults(harness, "process_seed"):
                await processes.run_seed(harness, process_seed, prefect)

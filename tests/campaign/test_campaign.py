"""The fault campaign. docs/faults.md gives its method and flags."""

from collections import Counter
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from sellerflow.core.clock import Clock
from sellerflow.sandbox import Sandbox
from tests.campaign import processes, pull_invariants, simulated
from tests.campaign.faults.servers import Servers
from tests.campaign.feeds import seller_events
from tests.campaign.harness import Harness, accounts_of
from tests.campaign.plugin import seeds
from tests.support.prefect.servers import PrefectServer

pytestmark = pytest.mark.slow

INJECTED_FAULTS = {
    *("429", "5xx", "dropped connection", "lost answer", "cut-off answer", "cut-off download"),
    *("expired token", "expired link", "slow report", "change during a submission", "two workers at once"),
    *("killed run", "Postgres restart", "Redis restart"),
    *("fault in orders", "fault in FBA stock", "fault in payouts", "fault in exchange rates"),
}
FEED_EVENTS = {
    *("refused field", "cleared field", "SKU with DEFAULT and FBA", "SKU with FBA only", "code 4000000"),
    *(
        "issue with no code",
        "publication for all tables",
        "SKU listed later",
        "reading refused",
        "ended sale",
    ),
    *("offer for another audience", "half-written file", "short file", "mass price move", "creeping prices"),
    *("marketplace that left and returned", "order during a run", "pause during a run", "discard", "undo"),
    *("hold released", "restore", "inventory feed", "price feed", "listing feed"),
}
ONLY_ON_THE_INJECTED_CLOCK = {
    "payout that ties",
    "repeated hour",
    "feed never finished",
    "frozen file dated in the future",
}
ONLY_IN_REAL_PROCESSES = {"Prefect restart", "stalled enqueue", "stalled sender"}


def dump_state(shop):
    """The product's tables and the call log. A seed's timing varies, so a failure may not be repeatable."""
    for table in ("report_requests", "sources", "coverage", "feed_submissions", "feed_loads", "feed_items"):
        yield table
        yield from (row.line for row in shop.query(f"SELECT t::text AS line FROM sellerflow.{table} t"))
    for call in shop.amazon.calls:
        yield f"{call.at:%d %T} {call.operation} {call.marketplace} {call.product} {call.status} {call.fault}"


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("campaign")) as servers:
        yield servers


@pytest.fixture(scope="module")
def prefect(tmp_path_factory):
    server = PrefectServer(tmp_path_factory.mktemp("prefect"))
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="module")
def counts_by_seed():
    """The faults and events that occurred, by (the seed's fixture, the seed), for each seed that has run."""
    return {}


@pytest.fixture
def open_harness(servers):
    @asynccontextmanager
    async def open_(seed, clock, folder, settings, workers, *, migrated=False):
        servers.reset_rate_limits()
        with (
            servers.open_database(migrated=migrated) as database,
            Sandbox(now=clock.now, seed=seed, accounts=accounts_of(seed), campaigns=2) as amazon,
        ):
            harness = Harness(seed, amazon, clock, servers, database, folder, settings, workers)
            try:
                yield harness
            except Exception:
                print(*dump_state(harness.shop), sep="\n")
                raise
            finally:
                await harness.aclose()
                servers.start_redis()

    return open_


@pytest.fixture
def open_simulated(open_harness, servers, tmp_path_factory):
    def open_(seed, start, **options):
        clock, folder = simulated.CampaignClock(start, servers), tmp_path_factory.mktemp("seed")
        return open_harness(seed, clock, folder, simulated.SETTINGS, simulated.TaskWorkers, **options)

    return open_


@pytest.fixture
def count_faults(counts_by_seed, record_property):
    """Adds what occurred in the block to `counts_by_seed` and to pytest's summary, even if the block fails."""

    @contextmanager
    def count(harness, *key):
        try:
            yield
        finally:
            counts_by_seed[key] = harness.injector.count()
            record_property("fault_counts", dict(counts_by_seed[key]))

    return count


@pytest.fixture
def run_night_seed(open_simulated, count_faults):
    async def run(seed):
        start = datetime(2026, 10, 20, 6, tzinfo=UTC) + timedelta(days=seed % 14)
        # Every third seed starts with an empty database, which its first runs have to migrate.
        async with open_simulated(seed, start, migrated=seed % 3 != 0) as harness:
            with count_faults(harness, "night_seed", seed):
                await simulated.run_nights(harness)

    return run


@pytest.fixture
def run_feed_seed(open_simulated, count_faults):
    async def run(seed):
        start = seller_events.CLOCKS_GO_BACK - timedelta(days=4, hours=seed % 24)
        async with open_simulated(seed, start, migrated=True) as harness:
            with count_faults(harness, "feed_seed", seed):
                await simulated.run_feeds(harness, seed)

    return run


async def test_nothing_is_lost_on_the_injected_clock(night_seed, run_night_seed):
    await run_night_seed(night_seed)


async def test_only_what_was_meant_goes_out_on_the_injected_clock(feed_seed, run_feed_seed):
    await run_feed_seed(feed_seed)


async def test_every_kind_of_fault_occurred_on_the_injected_clock(
    run_night_seed, run_feed_seed, counts_by_seed, pytestconfig
):
    if len(seeds(pytestconfig, "night_seed")) < 8:
        pytest.skip("it takes 8 seeds to expect every kind of fault")
    counts = Counter()
    for name, run in (("night_seed", run_night_seed), ("feed_seed", run_feed_seed)):
        for seed in seeds(pytestconfig, name):
            if (name, seed) not in counts_by_seed:
                await run(seed)
            counts += counts_by_seed[name, seed]
    assert not (INJECTED_FAULTS | FEED_EVENTS | ONLY_ON_THE_INJECTED_CLOCK) - counts.keys()


async def test_the_v1_queue_may_outlast_several_runs_but_must_shrink_in_each(open_simulated):
    async with open_simulated(1, datetime(2026, 10, 20, 12, tzinfo=UTC), migrated=True) as harness:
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


async def test_nothing_is_lost_through_real_processes(
    process_seed, open_harness, count_faults, sellerflow, prefect, tmp_path
):
    sellerflow.env["PREFECT_API_URL"] = prefect.url
    workers = partial(processes.ProcessWorkers, sellerflow)
    async with open_harness(process_seed, Clock(), tmp_path, processes.SETTINGS, workers) as harness:
        with count_faults(harness, "process_seed", process_seed):
            await processes.run_seed(harness, process_seed, prefect)


def test_every_kind_of_fault_occurred_through_real_processes(counts_by_seed, pytestconfig):
    """These seeds take half an hour, which is too long for one test, so it does not run missing ones itself."""
    keys = [("process_seed", seed) for seed in seeds(pytestconfig, "process_seed")]
    if len(keys) < 20 or not counts_by_seed.keys() >= set(keys):
        pytest.skip("it takes 20 whole seeds to expect every kind of fault")
    counts = sum((counts_by_seed[key] for key in keys), Counter())
    assert not (INJECTED_FAULTS | FEED_EVENTS | ONLY_IN_REAL_PROCESSES) - counts.keys()

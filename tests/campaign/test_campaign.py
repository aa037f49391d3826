"""The fault campaign. docs/faults.md gives its method and flags."""

from collections import Counter
from contextlib import asynccontextmanager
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
from tests.support.prefect_servers import PrefectServer

INJECTED_FAULTS = {
    *("429", "5xx", "dropped connection", "lost answer", "cut-off answer", "cut-off download"),
    *("expired token", "expired link", "slow report", "change during a submission", "two workers at once"),
    *("killed run", "Postgres restart", "Redis restart"),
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
ONLY_ON_THE_INJECTED_CLOCK = {"repeated hour", "feed never finished", "frozen file dated in the future"}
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
    """What struck in each seed that has run, by the kind of campaign."""
    return {simulated: [], processes: []}


@pytest.fixture
def open_harness(servers, tmp_path):
    @asynccontextmanager
    async def open_(campaign, seed, clock, workers):
        database = servers.new_database()
        servers.reset_rate_limits()
        with Sandbox(now=clock.now, seed=seed, accounts=accounts_of(seed), campaigns=2) as amazon:
            harness = Harness(seed, amazon, clock, servers, database, tmp_path, campaign.SETTINGS, workers)
            try:
                yield harness
            except Exception:
                print(*dump_state(harness.shop), sep="\n")
                raise
            finally:
                await harness.aclose()
                servers.start_redis()
                servers.drop_database(database)

    return open_


@pytest.fixture
def open_seed(open_harness, counts_by_seed, record_property):
    """A trial that counts as one of its campaign's seeds."""

    @asynccontextmanager
    async def open_(campaign, seed, clock, workers):
        async with open_harness(campaign, seed, clock, workers) as harness:
            try:
                yield harness
            finally:
                counts_by_seed[campaign].append(harness.injector.count())
                record_property("fault_counts", dict(counts_by_seed[campaign][-1]))

    return open_


async def test_nothing_is_lost_on_the_injected_clock(night_seed, open_seed, servers):
    start = datetime(2026, 10, 20, 6, tzinfo=UTC) + timedelta(days=night_seed % 14)
    clock = simulated.CampaignClock(start, servers)
    async with open_seed(simulated, night_seed, clock, simulated.TaskWorkers) as harness:
        await simulated.run_nights(harness)


async def test_only_what_was_meant_goes_out_on_the_injected_clock(feed_seed, open_seed, servers):
    start = seller_events.CLOCKS_GO_BACK - timedelta(days=4, hours=feed_seed % 24)
    clock = simulated.CampaignClock(start, servers)
    async with open_seed(simulated, feed_seed, clock, simulated.TaskWorkers) as harness:
        await simulated.run_feeds(harness, feed_seed)


async def test_the_v1_queue_may_outlast_several_runs_but_must_shrink_in_each(open_harness, servers):
    clock = simulated.CampaignClock(datetime(2026, 10, 20, 12, tzinfo=UTC), servers)
    async with open_harness(simulated, 1, clock, simulated.TaskWorkers) as harness:
        shop, ads = harness.shop, harness.amazon.ads
        shop.configure(ads={"reports": ["campaigns", "search_terms"], "history_days": 130})
        ads.queue_time = None
        with pytest.raises(AssertionError, match="did not shrink"):
            await simulated.catch_up(harness)

        # A backfill then has time for one report or two.
        ads.queue_time = timedelta(minutes=25)
        harness.finish_queued_reports()
        assert await simulated.catch_up(harness) > 1

        pull_invariants.check_consistent(shop)
        assert pull_invariants.count_open_v1_requests(shop) == 0


async def test_nothing_is_lost_through_real_processes(process_seed, open_seed, sellerflow, prefect):
    sellerflow.env["PREFECT_API_URL"] = prefect.url
    workers = partial(processes.ProcessWorkers, sellerflow)
    async with open_seed(processes, process_seed, Clock(), workers) as harness:
        await processes.run_seed(harness, process_seed, prefect)


@pytest.mark.parametrize(
    ("campaign", "seed_fixtures", "min_seeds", "expected"),
    [
        (simulated, ["night_seed", "feed_seed"], 8, ONLY_ON_THE_INJECTED_CLOCK),
        (processes, ["process_seed"], 20, ONLY_IN_REAL_PROCESSES),
    ],
    ids=["injected clock", "real processes"],
)
def test_every_kind_of_fault_occurred(
    counts_by_seed, pytestconfig, campaign, seed_fixtures, min_seeds, expected
):
    planned = [len(seeds(pytestconfig, name)) for name in seed_fixtures]
    if planned[0] < min_seeds or len(counts_by_seed[campaign]) < sum(planned):
        pytest.skip(f"it takes {min_seeds} whole seeds to expect every kind of fault")
    missing = (INJECTED_FAULTS | FEED_EVENTS | expected) - sum(counts_by_seed[campaign], Counter()).keys()
    assert not missing

"""Accounts shared between real Prefect workers, some of which are killed."""

from collections import Counter
from datetime import timedelta
from decimal import Decimal
from itertools import count

import pytest

from tests.support.commands import BIN, wait_until
from tests.support.prefect.provisioning import alerts_titled
from tests.support.prefect.workers import ENDED, Worker, process_tree

PATIENCE = 400
pytestmark = [pytest.mark.release, pytest.mark.timeout(3 * PATIENCE)]

MARKETPLACES = ("DE", "FR", "IT")


class Pool:
    """Two workers with two slots each. The one that has a parent has room for one of its three children."""

    def __init__(self, agency):
        self.agency, self.server, self._numbers = agency, agency.server, count()
        agency.values["automations"] = {"lost_after": "60s"}
        agency.values["pool"]["take_over_after"] = "10m"
        agency.deploy()
        # Prefect's heartbeats are 3 minutes apart, so this automation would take every run for lost.
        lost = self.server.named("automations")["sellerflow: a run lost its heartbeat"]
        self.server.patch(f"/automations/{lost['id']}", json={"enabled": False})
        self.workers = [self._start_worker(), self._start_worker()]

    def _start_worker(self):
        name = f"worker-{next(self._numbers)}"
        # It also has a queue of its own, by which a test can choose it.
        self.server.post("/work_pools/sellerflow/queues", json={"name": name})
        options = ("--work-queue", name, "--limit", "2")
        worker = Worker(BIN / "python", self.server.api_url, self.agency.folder / name, "default", *options)
        worker.queue = name
        self.agency.stack.callback(worker.kill)
        wait_until(lambda: "started!" in worker.log.read_text(), PATIENCE)
        return worker

    def replace(self, worker):
        worker.kill()
        self.workers[self.workers.index(worker)] = self._start_worker()

    def accounts_on(self, worker, parent):
        pids = set(map(str, process_tree(worker.process.pid)))
        children = [run for run in self.agency.children(parent) if run["infrastructure_pid"] in pids]
        return [run["parameters"]["account"] for run in children]

    def start_shared(self, deployment, **parameters):
        """Start a parent on the first worker, and wait until the workers have one child and two."""
        parent = self.server.start(deployment, self.workers[0].queue, **parameters)
        shares = lambda: [len(self.accounts_on(each, parent)) for each in self.workers]  # noqa: E731
        wait_until(lambda: shares() == [1, 2], PATIENCE, pause=1)
        return parent

    def ended(self, run):
        wait_until(lambda: self.server.run(run)["state_type"] in ENDED, PATIENCE, pause=2)
        return self.server.run(run)

    def assert_recovered(self, parent, killed):
        ended = self.ended(parent)
        assert ended["state_name"] == "Completed", ended["state"]["message"]
        ends = [(run["parameters"]["account"], run["state_name"]) for run in self.agency.children(parent)]
        expected = [(name, "Completed") for name in self.agency.accounts]
        assert sorted(ends) == sorted(expected + [(name, "Crashed") for name in killed])
        assert [title for title in self.agency.channel.titles if " ended " in title] == []


def test_a_night_is_shared_and_a_killed_workers_reports_are_collected(open_agency):
    agency = open_agency("DE")
    amazon = agency.amazon
    amazon.ads.queue_time = timedelta(seconds=60)
    pool = Pool(agency)

    night = pool.start_shared("nightly", source="ads")
    killed = pool.accounts_on(pool.workers[1], night)
    wait_until(lambda: all(amazon.count("get_report", account=name) for name in killed), PATIENCE)
    pool.replace(pool.workers[1])

    pool.assert_recovered(night, killed)
    agency.assert_spend_is_loaded()
    assert [amazon.count("create_report", account=name) for name in agency.accounts] == [1, 1, 1]
    assert len(agency.server.find("flow_runs", flows={"name": {"any_": ["freshness"]}})) == 1


def test_feeds_go_once_and_keep_to_the_quota_and_the_ceiling_whichever_worker_sends(open_agency):
    agency = open_agency(*MARKETPLACES)
    amazon, server = agency.amazon, agency.server
    feeds = amazon.sp_api.feeds
    feeds.processing_time = timedelta(seconds=12)
    # Periods so long that no slot comes back during the test.
    amazon.sp_api.quotas.feed_period = timedelta(hours=1)
    agency.values["feeds"] |= {"quota_period": "1h", "burst_period": "24h", "poll_interval": "5s"}
    agency.write_prices("20.00")
    pool = Pool(agency)
    server.patch("/v2/concurrency_limits/sellerflow-feeds-anna", json={"limit": 4})

    def sent():
        return Counter(feed.account for feed in feeds.all())

    first = pool.start_shared("feeds-price")
    killed = pool.accounts_on(pool.workers[1], first)
    wait_until(lambda: all(sent()[name] == 3 for name in killed), PATIENCE)
    pool.replace(pool.workers[1])

    pool.assert_recovered(first, killed)
    written = [(each.account, each.marketplace) for each in amazon.sp_api.catalogue.history]
    assert sorted(written) == [(name, code) for name in agency.accounts for code in MARKETPLACES]

    # Three more feeds each, from workers that have never seen these accounts.
    feeds.processing_time = timedelta()
    server.edit_block("sellerflow", feeds__max_wait="10s")
    for worker in list(pool.workers):
        pool.replace(worker)
    agency.write_prices("21.00")
    assert pool.ended(server.start("feeds-price"))["state_name"] == "Completed"
    assert sent() == {"anna": 4, "ben": 5, "cara": 5}
    assert amazon.count("*", status=429) == 0


def test_two_workers_share_one_accounts_rate(open_agency):
    agency = open_agency("DE")
    # Amazon allows 10 calls at once and then one in 2 s. Each run makes one for each day.
    agency.values["settlements"] = {"lookback_days": 15, "history_days": 15}
    pool = Pool(agency)

    runs = [
        agency.server.start("nightly-account", worker.queue, account="anna", source="settlements")
        for worker in pool.workers
    ]

    one, other = map(pool.ended, runs)
    assert one["state_name"] == other["state_name"] == "Completed"
    assert max(one["start_time"], other["start_time"]) < min(one["end_time"], other["end_time"])
    assert agency.amazon.count("list_transactions", status=200) >= 30
    assert agency.amazon.count("*", status=429) == 0


def test_the_next_run_finishes_the_work_of_a_killed_parent(open_agency):
    agency = open_agency("DE")
    amazon = agency.amazon
    amazon.sp_api.feeds.processing_time = timedelta(seconds=10)
    agency.values["pool"]["accounts_at_once"] = 1
    agency.write_prices("20.00")
    pool = Pool(agency)

    parent = agency.server.start("feeds-price", pool.workers[0].queue)
    wait_until(amazon.sp_api.feeds.all, PATIENCE)
    pool.workers[0].kill()
    # What the automation for lost runs does, which frees the deployment for its next run.
    agency.server.post(f"/flow_runs/{parent}/set_state", json={"state": {"type": "CRASHED"}})
    agency.server.edit_block("sellerflow", pool__accounts_at_once=3)

    assert pool.ended(agency.server.start("feeds-price"))["state_name"] == "Completed"
    for name in agency.accounts:
        wait_until(
            lambda name=name: amazon.sp_api.catalogue.price(name, agency.sku(name), "DE") == Decimal(20)
        )
    assert sorted(feed.account for feed in amazon.sp_api.feeds.all()) == list(agency.accounts)
    wait_until(lambda: alerts_titled(agency.channel, "feeds-price ended Crashed"))


def test_cancelling_a_parent_cancels_its_children(open_agency):
    agency = open_agency("DE")
    agency.amazon.ads.queue_time = timedelta(hours=1)
    agency.values["pool"]["accounts_at_once"] = 1
    pool = Pool(agency)

    night = agency.server.start("nightly", source="ads")
    wait_until(lambda: agency.amazon.count("get_report"), PATIENCE)
    agency.server.post(f"/flow_runs/{night}/set_state", json={"state": {"type": "CANCELLING"}})

    assert pool.ended(night)["state_name"] == "Cancelled"
    [child] = agency.children(night)
    assert pool.ended(child["id"])["state_name"] == "Cancelled"

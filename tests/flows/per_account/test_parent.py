"""A parent and its children on a real Prefect server. Threads of this process stand in for the workers."""

import asyncio
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from itertools import count

import pytest

from blocks import stored
from deployments.provision.pool import check_pool
from flows.per_account import parent as parent_module
from sellerflow.errors import SettingsError, Unreachable
from sellerflow.settings import parse_settings
from tests.support.commands import wait_until
from tests.support.prefect.provisioning import alerts_titled, seller


@contextmanager
def working(agency, parent, take):
    """Call `take` with each new child, one at a time."""
    stop, seen = threading.Event(), set()

    def work():
        while not stop.wait(0.2):
            for run in agency.children(parent):
                if run["id"] not in seen:
                    seen.add(run["id"])
                    take(run)

    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(work)
        try:
            yield
        finally:
            stop.set()
            worker.result()


def run_parent(agency, deployment, take=None, **parameters):
    server = agency.server
    parent = server.start(deployment, **parameters)
    with working(agency, parent, take or (lambda run: server.execute(run["id"]))):
        ended = server.execute(parent)
    return ended | {"children": agency.children(parent)}


def most_at_once(parent):
    spans = [
        [datetime.fromisoformat(at) for at in (run["created"], run["state"]["timestamp"])]
        for run in parent["children"]
    ]
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


def ends(parent):
    return Counter((run["parameters"]["account"], run["state_name"]) for run in parent["children"])


def set_state(agency, run, kind, message=""):
    state = {"state": {"type": kind, "message": message}, "force": True}
    agency.server.post(f"/flow_runs/{run['id']}/set_state", json=state)


def price_feeds(agency):
    return Counter(feed.account for feed in agency.amazon.sp_api.feeds.all())


@pytest.mark.parametrize(
    ("pool", "message"), [({}, "Set redis_url"), ({"free_plan": True}, "pool.free_plan has none")]
)
def test_deploy_refuses_a_run_for_each_account_without_what_it_needs(pool, message):
    settings = parse_settings(seller(pool={"run_per_account": True, **pool}))
    with pytest.raises(SettingsError, match=message):
        asyncio.run(check_pool(None, settings))


@pytest.mark.release
def test_a_night_has_one_check_and_one_alert_that_names_the_failed_accounts(open_agency):
    agency = open_agency("DE")
    agency.values |= {"reporting_currency": "USD", "pool": {"run_per_account": True, "accounts_at_once": 2}}
    agency.deploy()
    for account in ("anna", "cara"):
        agency.amazon.revoke(account)

    night = run_parent(agency, "nightly")

    assert ends(night) == {("anna", "Failed"): 1, ("ben", "Completed"): 1, ("cara", "Failed"): 1}
    assert most_at_once(night) <= 2
    assert agency.amazon.count("ecb_history") == 1
    assert len(agency.server.find("flow_runs", flows={"name": {"any_": ["freshness"]}})) == 1
    [alert] = wait_until(lambda: alerts_titled(agency.channel, "nightly ended Failed"))
    assert "2 accounts failed [anna, cara]" in alert
    # The children failed before their parent, so their alerts would have come by now.
    assert alerts_titled(agency.channel, "nightly-account") == []


def test_only_an_account_with_feed_work_gets_a_run(open_agency):
    agency = open_agency("DE")
    agency.values["pool"]["accounts_at_once"] = 1
    agency.values["feeds"]["poll_interval"] = "1h"
    del agency.values["accounts"]["ben"]["sources"]
    agency.write_prices("20.00")
    agency.deploy()

    prices = run_parent(agency, "feeds-price")

    assert prices["state_name"] == "Completed" and most_at_once(prices) == 1
    assert ends(prices) == {("anna", "Completed"): 1, ("cara", "Completed"): 1}
    assert price_feeds(agency) == {"anna": 1, "cara": 1}
    # Another account was waiting for its place, so neither waited for Amazon's result.
    assert agency.amazon.count("get_feed") == 0


@pytest.mark.release
def test_a_crashed_or_silent_child_is_replaced_and_a_cancelled_one_is_not(open_agency):
    agency = open_agency("DE")
    agency.values["automations"] = {"lost_after": "10s"}
    agency.write_prices("20.00")
    agency.deploy()
    silent = ["PENDING"]

    def take(run):
        account = run["parameters"]["account"]
        if account == "anna":
            set_state(agency, run, "CRASHED", "Out of memory")
        elif account == "ben":
            set_state(agency, run, "CANCELLED")
        elif silent:
            set_state(agency, run, silent.pop())
        else:
            agency.server.execute(run["id"])

    prices = run_parent(agency, "feeds-price", take)

    crashed = {("anna", "Crashed"): 3, ("cara", "Crashed"): 1}
    assert ends(prices) == crashed | {("ben", "Cancelled"): 1, ("cara", "Completed"): 1}
    assert prices["state"]["message"].splitlines() == [
        "1 account failed [anna]",
        "its run stopped 3 times: Out of memory [anna]",
    ]
    assert price_feeds(agency) == {"cara": 1}


@pytest.mark.release
def test_a_child_that_prefect_did_not_give_its_settings_is_replaced(open_agency, monkeypatch):
    agency = open_agency("DE")
    agency.write_prices("20.00")
    agency.deploy()
    real, reads = stored.settings_for_worker, count()

    async def busy_for_the_first_child():
        if next(reads) == 1:
            raise Unreachable("the Prefect server did not answer within 30 s")
        return await real()

    monkeypatch.setattr(stored, "settings_for_worker", busy_for_the_first_child)
    prices = run_parent(agency, "feeds-price")

    assert [run["state_name"] for run in prices["children"]] == ["ServerBusy", *["Completed"] * 3]
    assert prices["state_name"] == "Completed"
    assert price_feeds(agency) == dict.fromkeys(agency.accounts, 1)


@pytest.mark.release
def test_a_child_whose_start_was_not_answered_is_not_started_twice(open_agency, monkeypatch):
    agency = open_agency("DE")
    agency.write_prices("20.00")
    agency.deploy()
    real, starts = parent_module.arun_deployment, count()

    async def lose_the_first_answer(*args, **options):
        run = await real(*args, **options)
        if next(starts) == 0:
            raise Unreachable("the Prefect server did not answer within 30 s")
        return run

    monkeypatch.setattr(parent_module, "arun_deployment", lose_the_first_answer)
    prices = run_parent(agency, "feeds-price")

    assert ends(prices) == {(name, "Completed"): 1 for name in agency.accounts}


@pytest.mark.release
def test_feeds_do_not_wait_for_the_slot_of_a_slow_child(open_agency):
    agency = open_agency("DE")
    agency.values["pool"]["take_over_after"] = "5s"
    agency.write_prices("20.00")
    agency.deploy()
    slow = []

    def take_with_one_slot(run):
        if not slow:
            slow.append(run["parameters"]["account"])
            set_state(agency, run, "RUNNING")
            try:
                wait_until(lambda: len(price_feeds(agency)) == 2, 30)
            finally:
                set_state(agency, run, "COMPLETED")

    prices = run_parent(agency, "feeds-price", take_with_one_slot)

    others = set(agency.accounts) - set(slow)
    assert ends(prices) == {(slow[0], "Completed"): 1} | {(name, "Cancelled"): 1 for name in others}
    assert price_feeds(agency) == dict.fromkeys(others, 1)
    assert prices["state"]["message"] == "3 of 3 accounts done."


@pytest.mark.release
def test_a_parent_does_the_work_itself_when_no_child_can(open_agency):
    agency = open_agency("DE")
    agency.values["pool"] |= {"take_over_after": "1s", "accounts_at_once": 2}
    agency.deploy()
    server = agency.server

    no_worker = run_parent(agency, "nightly", lambda run: None, source="ads")
    assert no_worker["state"]["message"] == "3 of 3 accounts done."
    assert [run["state_name"] for run in no_worker["children"]] == ["Cancelled"] * 2
    agency.assert_spend_is_loaded()

    # As on a server that an older release deployed to.
    server.delete(f"/deployments/{server.deployment('feeds-account')['id']}")
    agency.write_prices("20.00")
    no_deployment = run_parent(agency, "feeds-price")
    assert no_deployment["state_name"] == "Completed"
    assert price_feeds(agency) == dict.fromkeys(agency.accounts, 1)

    server.edit_block("sellerflow", redis_url=None)
    no_redis = run_parent(agency, "nightly", source="ads")
    assert no_redis["children"] == [] and "pulls done" in no_redis["state"]["message"]


@pytest.mark.release
def test_a_command_does_every_account_itself(open_agency, sellerflow):
    agency = open_agency("DE")
    agency.deploy()
    sellerflow.write_settings(agency.values)

    result = sellerflow("nightly", "--source", "ads", PREFECT_API_URL=agency.server.api_url)

    assert result.returncode == 0, result.stderr
    assert agency.server.runs_of("nightly-account") == []
    agency.assert_spend_is_loaded()

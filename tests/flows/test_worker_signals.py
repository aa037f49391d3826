"""Stopping a run that a real worker started."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from sellerflow.sandbox import Sandbox
from sellerflow.settings.schedules import Schedules
from tests.support.commands import wait_until
from tests.support.provisioning import provisioned
from tests.support.services import create_database
from tests.support.workers import ENDED, Worker, family

DAYS_AGO = count(5)


@pytest.fixture(scope="module")
def site(prefect_api, tmp_path_factory):
    with provisioned(prefect_api) as site, ExitStack() as site.stack:
        site.post("/work_pools/", json={"name": "sellerflow", "type": "process"})
        site.worker = Worker(sys.executable, prefect_api, tmp_path_factory.mktemp("signals") / "w", "default")
        site.stack.callback(site.worker.kill)
        yield site


@pytest.fixture(scope="module")
def amazon(site, postgres):
    amazon = site.stack.enter_context(Sandbox(accounts={"eu": ["DE"]}))
    amazon.ads.queue_time = timedelta(hours=1)
    off = dict.fromkeys(Schedules.model_fields, "off")
    site.values = {**amazon.settings(), "database_url": create_database(postgres), "schedules": off}
    site.deploy(site.values)
    return amazon


def waiting_for_a_report(site, amazon):
    """A backfill's run, and its processes, the flow's own last."""
    asked, day = amazon.count("create_report"), str(datetime.now(UTC).date() - timedelta(days=next(DAYS_AGO)))
    run = site.start("backfill-dates", start=day, end=day)
    wait_until(lambda: amazon.count("create_report") > asked)
    return run, family(site.worker.process.pid)[1:]


def ends(site, run):
    wait_until(lambda: site.run(run)["state_type"] in ENDED, seconds=90, pause=0.5)
    return site.run(run)["state_name"]


def gone(processes):
    def running():
        states = subprocess.run(
            ["ps", "-o", "stat=", "-p", ",".join(map(str, processes))], capture_output=True, text=True
        )
        return [state for state in states.stdout.split() if not state.startswith("Z")]

    return wait_until(lambda: not running(), seconds=90, pause=0.5)


@pytest.mark.parametrize("place", ["callback", pytest.param("task", marks=pytest.mark.long)])
def test_a_sigterm_that_asyncio_swallows_still_ends_the_run(site, place):
    site.deploy_trial("waiting")
    run = site.start("waiting", place=place)
    assert ends(site, run) == "Crashed"
    assert "termination signal" in site.run(run)["state"]["message"]


@pytest.mark.long
def test_sigterm_to_the_flows_process_crashes_the_run(site, amazon):
    run, processes = waiting_for_a_report(site, amazon)
    os.kill(processes[-1], signal.SIGTERM)
    assert ends(site, run) == "Crashed" and gone(processes)


@pytest.mark.long
def test_cancel_in_the_ui_ends_the_process_and_is_no_crash(site, amazon):
    run, processes = waiting_for_a_report(site, amazon)
    site.post(f"/flow_runs/{run}/set_state", json={"state": {"type": "CANCELLING"}})
    assert ends(site, run) == "Cancelled" and gone(processes)
    states = site.get("/flow_run_states/", params={"flow_run_id": run}).json()
    assert "CRASHED" not in [state["type"] for state in states]


@pytest.mark.long
def test_sigterm_to_the_worker_kills_the_run_and_its_lost_heartbeat_crashes_it(site, amazon):
    site.deploy(site.values | {"automations": {"lost_after": "20s"}})
    run, processes = waiting_for_a_report(site, amazon)
    site.worker.process.terminate()
    assert gone([site.worker.process.pid, *processes])
    assert ends(site, run) == "Crashed" and "No heartbeat" in site.run(run)["state"]["message"]

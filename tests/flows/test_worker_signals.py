"""Stopping a deployment's run, in the process that a worker starts for it."""

import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from sellerflow.sandbox import Sandbox
from sellerflow.settings.schedules import Schedules
from tests.support.commands import wait_until
from tests.support.prefect.provisioning import provisioned
from tests.support.prefect.workers import ENDED, Worker, flow_process, process_tree
from tests.support.services import create_database

DAYS_AGO = count(5)


@pytest.fixture(scope="module")
def amazon():
    with Sandbox(accounts={"eu": ["DE"]}) as amazon:
        amazon.ads.queue_time = timedelta(hours=1)
        yield amazon


@pytest.fixture(scope="module")
def site(prefect_api, amazon, postgres):
    off = dict.fromkeys(Schedules.model_fields, "off")
    with provisioned(prefect_api) as site:
        site.values = {**amazon.settings(), "database_url": create_database(postgres), "schedules": off}
        site.values["accounts"]["eu"]["ads"]["skip"] = ["SB", "SD"]
        site.deploy(site.values)
        site.deploy_faulty_flow("waiting")
        yield site


def start_backfill(site):
    day = str(datetime.now(UTC).date() - timedelta(days=next(DAYS_AGO)))
    return site.start("backfill-dates", start=day, end=day)


def wait_for_request(amazon, requests_before):
    wait_until(lambda: amazon.count("create_report") > requests_before)


def final_state(site, run):
    wait_until(lambda: site.run(run)["state_type"] in ENDED, seconds=90, pause=0.5)
    return site.run(run)["state"]


def wait_for_exit(pids):
    def running():
        states = subprocess.run(
            ["ps", "-o", "stat=", "-p", ",".join(map(str, pids))], capture_output=True, text=True
        )
        return [state for state in states.stdout.split() if not state.startswith("Z")]

    wait_until(lambda: not running(), seconds=90, pause=0.5)


@pytest.mark.parametrize("place", ["callback", "task"])
def test_a_sigterm_that_asyncio_swallows_still_ends_the_run(site, tmp_path, place):
    run = site.start("waiting", place=place)
    with flow_process(site.api_url, run, tmp_path / "run.log") as process:
        process.wait(90)
    state = final_state(site, run)
    assert state["name"] == "Crashed" and "termination signal" in state["message"]


def test_sigterm_to_the_flows_process_crashes_the_run(site, amazon, tmp_path):
    before, run = amazon.count("create_report"), start_backfill(site)
    with flow_process(site.api_url, run, tmp_path / "run.log") as process:
        wait_for_request(amazon, before)
        process.send_signal(signal.SIGTERM)
        process.wait(90)
    assert final_state(site, run)["name"] == "Crashed"


def test_a_cancelled_run_is_no_crash_and_a_stopped_workers_run_is_crashed_by_its_lost_heartbeat(
    site, amazon, tmp_path, request
):
    worker = Worker(sys.executable, site.api_url, tmp_path / "worker", "default")
    request.addfinalizer(worker.kill)

    def run_that_waits_for_a_report():
        before, run = amazon.count("create_report"), start_backfill(site)
        wait_for_request(amazon, before)
        return run, process_tree(worker.process.pid)[1:]

    run, processes = run_that_waits_for_a_report()
    site.post(f"/flow_runs/{run}/set_state", json={"state": {"type": "CANCELLING"}})
    assert final_state(site, run)["name"] == "Cancelled"
    wait_for_exit(processes)
    states = site.get("/flow_run_states/", params={"flow_run_id": run}).json()
    assert "CRASHED" not in [state["type"] for state in states]

    site.deploy(site.values | {"automations": {"lost_after": "20s"}})
    run, processes = run_that_waits_for_a_report()
    worker.process.terminate()
    wait_for_exit([worker.process.pid, *processes])
    state = final_state(site, run)
    assert state["name"] == "Crashed" and "No heartbeat" in state["message"]

"""The built wheel on a real Prefect server, with a real worker and webhooks.

Each fixture carries on from the one that it takes, and returns a copy of what it saw. The tests only read those
copies, so they pass alone and in any order.
"""

import subprocess
from collections import Counter
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.support.commands import wait_until
from tests.support.prefect.provisioning import alerts_titled
from tests.support.prefect.workers import SCHEDULED, Worker, flow_process, install_wheel
from tests.support.services import query

SPEND = "SELECT marketplace, ad_product, date, sum(cost) FROM raw.ad_spend_daily WHERE date <= %s GROUP BY 1, 2, 3"
MAKE_OVERDUE = "UPDATE flow_run SET expected_start_time = now() WHERE id = %s"

pytestmark = pytest.mark.slow


def days_ago(days):
    return datetime.now(UTC).date() - timedelta(days=days)


def start_elsewhere(installation, python, deployment, **options):
    """Start a run in the process that a second worker would give it. Returns the run's id, and the process."""
    server = installation.server
    run = server.start(deployment, "nobody", **options)
    process = flow_process(server.api_url, run, installation.folder / "elsewhere.log", python=python)
    return run, installation.stack.enter_context(process)


@pytest.fixture(scope="module")
def python(installation):
    """The Python of an environment that has the wheel."""
    return install_wheel(installation.folder)


@pytest.fixture(scope="module")
def deployed(installation, python):
    server = installation.server
    installation.sellerflow.program = python.with_name("sellerflow")
    installation.values["accounts"]["eu"]["ads"]["skip"] = ["SB", "SD"]
    installation.values["automations"] = {"silent_after": {"sender": "10s"}}
    deployed = SimpleNamespace(
        output=installation.deploy().stdout,
        deployments=server.named("deployments"),
        blocks=server.named("block_documents"),
        limit=server.get("/v2/concurrency_limits/sellerflow-feeds-eu").json(),
    )
    server.pause_schedules(but={"nightly", "feeds-price"})
    return deployed


@pytest.fixture(scope="module")
def refused_check(installation, deployed):
    """A freshness run during which one channel answered 401."""
    installation.flaky.status = 401
    run = installation.server.execute(installation.server.start("freshness"))
    installation.flaky.status = 200
    return run


@pytest.fixture(scope="module")
def outage(installation, python, refused_check):
    """A worker starts after an outage and takes the overdue runs. Runs that overlap them start elsewhere."""
    server, steady = installation.server, installation.steady
    overdue = {name: server.scheduled_runs(name) for name in ("nightly", "feeds-price")}
    for run in (*overdue["nightly"], *overdue["feeds-price"]):
        server.make_due(run)
        query(installation.prefect.database, MAKE_OVERDUE, run)
    # feeds-send has never run. After this alert, only a scheduled run of it can start the timer again.
    wait_until(lambda: alerts_titled(steady, "feeds-send is silent"))
    worker = Worker(python, server.api_url, installation.folder / "worker", "default")
    installation.stack.callback(worker.kill)
    wait_until(lambda: "Beginning flow run" in worker.log.read_text())
    start, end, last = days_ago(12), days_ago(4), days_ago(2)
    sender, _ = start_elsewhere(installation, python, "feeds-send", tags=SCHEDULED, record="price")
    by_hand, _ = start_elsewhere(installation, python, "backfill-dates", start=str(start), end=str(end))

    outage = SimpleNamespace(worker_log=worker.log, start=start, end=end)
    outage.states = {
        name: Counter(server.ended(run)["state_name"] for run in runs) for name, runs in overdue.items()
    }
    outage.by_hand, outage.sender = server.ended(by_hand), server.ended(sender)
    worker.kill()
    outage.stored_spend = {tuple(row[:3]): row[3] for row in query(installation.database, SPEND, last)}
    totals = installation.amazon.ads.totals(start, last)
    outage.true_spend = {key: each.cost for key, each in totals.items() if key[1] == "SP"}
    outage.feeds = sorted(feed.marketplace for feed in installation.amazon.sp_api.feeds.all())
    outage.artifacts = {each["key"]: each["data"] for each in server.find("artifacts")}
    outage.alerts, outage.flaky_alerts = steady.bodies, installation.flaky.bodies
    return outage


@pytest.fixture(scope="module")
def power_cut(installation, python, outage):
    """With the worker gone, a run's process is killed too, while it waits for a report."""
    server, amazon, steady = installation.server, installation.amazon, installation.steady
    # Before the deploy, which restarts this timer because the schedule is paused.
    wait_until(lambda: len(alerts_titled(steady, "feeds-send is silent")) > 1)
    silence_alerts = alerts_titled(steady, "feeds-send is silent")
    installation.values["automations"]["lost_after"] = "10s"
    installation.deploy()
    amazon.ads.queue_time, requests = timedelta(hours=1), amazon.count("create_report")
    day = str(days_ago(20))
    run, process = start_elsewhere(installation, python, "backfill-dates", start=day, end=day)
    wait_until(lambda: amazon.count("create_report") > requests)
    process.kill()
    crash_alerts = wait_until(lambda: alerts_titled(steady, "backfill-dates ended Crashed"))
    return SimpleNamespace(silence_alerts=silence_alerts, crash_alerts=crash_alerts, run=server.run(run))


def test_the_commands_and_workers_run_the_wheel_and_not_the_checkout(installation, python):
    packages = ["blocks", "deployments", "flows", "sellerflow"]
    where = f"for name in {packages}: print(__import__(name).__file__)"
    files = subprocess.check_output([python, "-c", where], cwd=installation.folder, text=True).split()
    assert [file.startswith(str(installation.folder / "venv")) for file in files] == [True] * len(packages)


def test_a_deploy_provisions_schedules_limits_and_masked_blocks(deployed):
    schedules = {
        name: [(each["schedule"]["cron"], each["schedule"]["timezone"]) for each in deployment["schedules"]]
        for name, deployment in deployed.deployments.items()
    }
    assert schedules["nightly"] == [("0 6 * * *", "Europe/Berlin")]
    assert schedules["feeds-send"] == [("2-59/5 * * * *", "UTC")]
    assert schedules["backfill-dates"] == schedules["feeds-release"] == []
    assert deployed.limit["limit"] == 10
    assert "prefect worker start --pool sellerflow" in deployed.output
    assert deployed.blocks["sellerflow-warehouse"]["data"]["connection_info"]["password"] == "********"
    assert deployed.blocks["eu"]["data"]["ads__refresh_token"] == "********"


def test_a_deployments_freshness_check_fails_on_a_channel_that_answers_401(refused_check):
    assert refused_check["state_name"] == "Failed" and "401" in refused_check["state"]["message"]


def test_after_an_outage_one_run_of_each_deployment_loads_and_cancels_the_rest(outage):
    assert outage.states["nightly"] == outage.states["feeds-price"] == {"Completed": 1, "Cancelled": 2}
    assert (
        "rows read" in outage.artifacts["nightly"] and "| eu DE SP campaigns" in outage.artifacts["nightly"]
    )


def test_overlapping_runs_duplicate_nothing(outage):
    assert outage.by_hand["name"] == f"backfill {outage.start} to {outage.end}"
    assert outage.by_hand["state_name"] == outage.sender["state_name"] == "Completed"
    # The oldest days can come only from the run by hand, and the newest only from the scheduled one.
    assert outage.stored_spend == outage.true_spend
    assert outage.feeds == ["DE", "FR"]
    # Both feed runs found the account live for the first time.
    assert sum(body.count("LIVE  feeds eu") for body in outage.alerts) == 1


def test_the_check_that_ends_the_night_delivers_what_the_channel_refused(outage):
    assert any("while this channel did not deliver" in body for body in outage.flaky_alerts), (
        outage.flaky_alerts
    )


def test_a_power_cut_alerts_for_the_run_that_it_killed_and_for_those_that_stop(power_cut):
    [crash] = power_cut.crash_alerts
    assert "No heartbeat" in crash and power_cut.run["state_type"] == "CRASHED"
    assert len(power_cut.silence_alerts) == 2


def test_no_secret_reaches_a_log_parameter_state_artifact_event_or_alert(installation, outage, power_cut):
    logs = [log.read_text() for log in (outage.worker_log, installation.folder / "elsewhere.log")]
    assert all(logs) and installation.leaked_secrets(workers=logs) == []

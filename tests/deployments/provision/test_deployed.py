"""The built wheel on a real Prefect server, with real workers and webhooks.

Each fixture carries on from the one that it takes, and returns a copy of what it saw. The tests only read those
copies, so they pass alone and in any order.
"""

import subprocess
from collections import Counter
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.support.commands import wait_until
from tests.support.prefect_servers import PrefectServer
from tests.support.provisioning import alerts_titled
from tests.support.services import create_database, query
from tests.support.workers import SCHEDULED, SKIP_BLOCK_TYPES, Worker, install_wheel

SPEND = "SELECT marketplace, ad_product, date, sum(cost) FROM raw.ad_spend_daily WHERE date <= %s GROUP BY 1, 2, 3"
MAKE_OVERDUE = "UPDATE flow_run SET expected_start_time = now() WHERE id = %s"

pytestmark = pytest.mark.slow


def days_ago(days):
    return datetime.now(UTC).date() - timedelta(days=days)


@pytest.fixture(scope="module")
def prefect(tmp_path_factory, postgres):
    """A server on Postgres, as in compose.yaml. On SQLite, two busy workers lock each other's runs out."""
    database = create_database(postgres)
    server = PrefectServer(
        tmp_path_factory.mktemp("prefect"),
        PREFECT_SERVER_DATABASE_CONNECTION_URL=database.replace("postgresql://", "postgresql+asyncpg://"),
        PREFECT_SERVER_EVENTS_PROACTIVE_GRANULARITY="PT2S",
        PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL="1",
        **SKIP_BLOCK_TYPES,
    )
    server.database = database
    try:
        server.start()
        yield server
    finally:
        server.stop()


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
    """Two workers start after an outage. One takes the overdue runs, and the other takes runs that overlap them."""
    server, steady = installation.server, installation.steady
    overdue = {name: server.scheduled_runs(name) for name in ("nightly", "feeds-price")}
    for run in (*overdue["nightly"], *overdue["feeds-price"]):
        server.make_due(run)
        query(installation.prefect.database, MAKE_OVERDUE, run)
    # feeds-send has never run. After this alert, only a scheduled run of it can start the timer again.
    wait_until(lambda: alerts_titled(steady, "feeds-send is silent"))
    server.post("/work_pools/sellerflow/queues", json={"name": "second"})
    start, end, last = days_ago(12), days_ago(4), days_ago(2)
    by_hand = server.start("backfill-dates", "second", start=str(start), end=str(end))
    sender = server.start("feeds-send", "second", tags=SCHEDULED, record="price")
    workers = [
        Worker(python, server.api_url, installation.folder / queue, queue) for queue in ("default", "second")
    ]
    for worker in workers:
        installation.stack.callback(worker.kill)

    outage = SimpleNamespace(workers=workers, start=start, end=end)
    outage.states = {
        name: Counter(server.ended(run)["state_name"] for run in runs) for name, runs in overdue.items()
    }
    outage.by_hand, outage.sender = server.ended(by_hand), server.ended(sender)
    workers[0].kill()
    outage.stored_spend = {tuple(row[:3]): row[3] for row in query(installation.database, SPEND, last)}
    totals = installation.amazon.ads.totals(start, last)
    outage.true_spend = {key: each.cost for key, each in totals.items() if key[1] == "SP"}
    outage.feeds = sorted(feed.marketplace for feed in installation.amazon.sp_api.feeds.all())
    outage.artifacts = {each["key"]: each["data"] for each in server.find("artifacts")}
    outage.alerts, outage.flaky_alerts = steady.bodies, installation.flaky.bodies
    return outage


@pytest.fixture(scope="module")
def power_cut(installation, outage):
    """The last worker is killed while its run waits for a report."""
    server, amazon, steady = installation.server, installation.amazon, installation.steady
    # Before the deploy, which restarts this timer because the schedule is paused.
    wait_until(lambda: len(alerts_titled(steady, "feeds-send is silent")) > 1)
    silence_alerts = alerts_titled(steady, "feeds-send is silent")
    installation.values["automations"]["lost_after"] = "10s"
    installation.deploy()
    amazon.ads.queue_time, requests = timedelta(hours=1), amazon.count("create_report")
    run = server.start("backfill-dates", "second", start=str(days_ago(20)), end=str(days_ago(20)))
    wait_until(lambda: amazon.count("create_report") > requests)
    outage.workers[1].kill()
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


def test_two_workers_duplicate_nothing(outage):
    assert outage.by_hand["name"] == f"backfill {outage.start} to {outage.end}"
    assert outage.by_hand["state_name"] == outage.sender["state_name"] == "Completed"
    # The oldest days can come only from the run by hand, and the newest only from the scheduled one.
    assert outage.stored_spend == outage.true_spend
    assert outage.feeds == ["DE", "FR"]
    # The runs of both workers found the account live for the first time.
    assert sum(body.count("LIVE  feeds eu") for body in outage.alerts) == 1


def test_the_check_that_ends_the_night_delivers_what_the_channel_refused(outage):
    assert any("while this channel did not deliver" in body for body in outage.flaky_alerts), (
        outage.flaky_alerts
    )


def test_a_killed_worker_alerts_for_the_run_it_held_and_for_those_that_stop(power_cut):
    [crash] = power_cut.crash_alerts
    assert "No heartbeat" in crash and power_cut.run["state_type"] == "CRASHED"
    assert len(power_cut.silence_alerts) == 2


def test_no_secret_reaches_a_log_parameter_state_artifact_event_or_alert(installation, outage, power_cut):
    assert installation.leaked_secrets(workers=[each.log.read_text() for each in outage.workers]) == []

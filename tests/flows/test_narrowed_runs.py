"""Nightly runs and backfills that are narrowed to some sources, on a real Prefect server."""

import re
from datetime import timedelta

import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from flows.backfill import backfill
from flows.context import current_context
from flows.nightly import nightly
from sellerflow.core.clock import Clock
from tests.support.commands import wait_until
from tests.support.prefect.workers import Server


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def shop(open_shop, sellerflow, prefect_api, webhook):
    shop = open_shop(
        {"eu": ["GB", "DE"], "na": ["US"]},
        apis=("ads", "sp_api"),
        ads={"poll_interval": 0.2, "lookback_days": 3, "history_days": 9},
        settlements={"history_days": 4},
        alerts={"urls": [webhook.url]},
    )
    shop.amazon.ads.queue_time = timedelta(seconds=1)
    sellerflow.write_settings(shop.values)
    sellerflow.env["PREFECT_API_URL"] = prefect_api
    return shop


@pytest.fixture
def server(prefect_api):
    with Server(prefect_api) as server:
        yield server


def runs_since(server, moment):
    started = {"start_time": {"after_": moment.isoformat()}}
    return server.find("flow_runs", flow_runs=started, sort="START_TIME_ASC")


def test_a_narrowed_first_night_adds_up_logs_each_pull_and_alarms_for_nothing_else(
    shop, sellerflow, server, webhook, clock
):
    began = clock.now()
    shop.amazon.ads.ineligible["US", "SB"] = "401"

    result = sellerflow("nightly", "--account", "NA")

    assert (result.returncode, result.stderr) == (0, "")
    ((ads, events),) = shop.query(
        "SELECT (SELECT count(*) FROM raw.ad_spend_daily) AS ads, (SELECT count(*) FROM raw.settlement_events)"
    )
    total = (
        f"6 of 7 pulls done, 1 refused as not eligible; {ads + events:,} rows read, {ads + events:,} changed"
    )
    night, gaps, _ = runs_since(server, began)
    assert (night["state_name"], night["state"]["message"]) == ("Completed", f"{total}.")
    assert night["name"].startswith("nightly na 2") and gaps["name"].startswith("backfill na gaps")
    assert f"In all: {total}" in result.stdout
    pulls, profit = server.find("artifacts", flow_runs={"id": {"any_": [night["id"]]}}, sort="KEY_ASC")
    assert (pulls["key"], profit["key"]) == ("nightly", "profit")
    assert pulls["data"].startswith(f"### {total}")
    assert "Outside this run, 2 sources are stale" in result.stdout
    assert webhook.titles == ["1 warning"]

    def lines_of(task):
        found = server.find("logs", logs={"task_run_id": {"any_": [task["id"]]}}, sort="TIMESTAMP_ASC")
        return "\n".join(line["message"] for line in found)

    def tasks():
        """Seven pulls, and one for each subflow."""
        found = server.find("task_runs", flow_runs={"id": {"any_": [night["id"], gaps["id"]]}})
        return len(found) == 9 and all(task["state_name"] == "Completed" for task in found) and found

    ended = wait_until(tasks, 60)
    assert not [source for task in ended for sources in task["task_inputs"].values() for source in sources]
    logs = {task["name"]: lines_of(task) for task in ended}
    assert len(shop.amazon.ads.reports) == 4
    for report in shop.amazon.ads.reports.values():
        lines = logs[f"na US {report.product} campaigns {report.start} to {report.end}"]
        assert re.search(rf"report {report.id} is ready after a wait of \d s", lines)
        assert re.search(rf"report {report.id} is loaded: (\d+) rows read, \1 changed", lines)
    assert re.search(rf"ended after \d+ s, with {events:,} rows read", logs["na settlements"])


def test_a_dated_backfill_that_reads_no_day_is_not_green(shop, sellerflow, server, webhook, clock):
    began, day = clock.now(), clock.now().date() - timedelta(days=5)
    floor = (
        f"startDate must be equal to or after report type data retention start date ({clock.now().date()})"
    )
    shop.amazon.faults.add("create_report", "error", status=400, body={"detail": floor})
    old = day - timedelta(days=200)
    shop.amazon.sp_api.finances.stop_posting("eu")

    too_old = sellerflow("backfill", "--start", old, "--end", old, "--account", "eu")
    dropped = sellerflow("backfill", "--start", day, "--end", day, "--marketplace", "DE")

    assert (too_old.returncode, dropped.returncode) == (2, 1)
    assert f"no day of {old} could be read: {old} is beyond Amazon's retention for S" in too_old.stderr
    assert shop.amazon.count("list_transactions") == 1
    assert f"no day of {day} could be read: Amazon no longer keeps these days" in dropped.stderr
    assert [run["state_type"] for run in runs_since(server, began)] == ["FAILED", "FAILED"]
    assert webhook.accepted == []


async def test_bad_parameters_fail_the_run_plainly_and_start_nothing(
    shop, sellerflow, server, webhook, clock, prefect_api, monkeypatch
):
    began = clock.now()
    monkeypatch.chdir(sellerflow.folder)

    typed = sellerflow("nightly", "--account", "na", "--marketplace", "DE")
    with temporary_settings({PREFECT_API_URL: prefect_api}):
        await nightly(account=None, marketplace="FR", return_state=True)
        await backfill(source="reviews", return_state=True)

    # Otherwise a later flow in the same program would not read the settings file again.
    assert current_context() is None
    assert typed.returncode == 2 and "Choose from US" in typed.stderr
    night, gaps = (run["state"] for run in runs_since(server, began))
    assert (night["type"], gaps["type"]) == ("FAILED", "FAILED")
    assert night["message"] == "there is no marketplace 'FR' in the settings. Choose from GB, DE, US"
    assert gaps["message"].startswith("there is no source 'reviews'")
    assert (shop.amazon.count("token"), webhook.accepted) == (0, [])

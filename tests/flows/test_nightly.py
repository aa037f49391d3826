"""The installed command, through a real Prefect server, Postgres and HTTP."""

import json
import re
import signal
from datetime import timedelta

import httpx
import psycopg
import pytest

from sellerflow.core.clock import Clock
from tests.support.commands import converse, wait_until
from tests.support.prefect.proxy import refusing_proxy
from tests.support.prefect.workers import Server
from tests.support.servers.ports import free_port


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def shop(open_shop, sellerflow, prefect_api):
    shop = open_shop(ads={"poll_interval": 0.2, "retry_delay": 0.1, "lookback_days": 5, "history_days": 12})
    shop.amazon.ads.queue_time = timedelta(seconds=0.5)
    sellerflow.write_settings(shop.values)
    sellerflow.env["PREFECT_API_URL"] = prefect_api
    return shop


def skip_products(shop, sellerflow, *products):
    """Each pull is a task run, which costs the Prefect server time."""
    shop.configure(accounts={"eu": {"ads": {"skip": list(products)}}})
    sellerflow.write_settings(shop.values)


def runs_since(api, moment):
    """The states of the flow runs, by flow name, in the order in which they started."""
    runs = httpx.post(
        f"{api}/flow_runs/filter",
        json={"flow_runs": {"start_time": {"after_": moment.isoformat()}}, "sort": "START_TIME_ASC"},
    ).json()
    return {httpx.get(f"{api}/flows/{run['flow_id']}").json()["name"]: run["state"] for run in runs}


def events_of(api, account):
    with Server(api) as server:
        return server.events(resource={"labels": {"sellerflow.account": account}}, order="ASC")


def assert_all_days_stored(shop):
    days = sorted({day for _, _, day in shop.stored()})
    assert len(days) == 12
    assert shop.stored() == shop.truth(days[0], days[-1])


def test_the_next_night_finishes_a_killed_one_without_a_second_request_and_heals_the_source(
    shop, sellerflow, prefect_api, clock
):
    # The events are found by this name, which no other test's account has.
    shop.configure(accounts={"healed": shop.values.pop("accounts")["eu"]})
    sellerflow.write_settings(shop.values)
    assert sellerflow("freshness").returncode == 1
    shop.amazon.ads.queue_time = timedelta(hours=1)
    with sellerflow.start("nightly") as killed:
        wait_until(lambda: shop.amazon.count("create_report") == 6 and shop.amazon.count("get_report") > 12)
        killed.send_signal(signal.SIGKILL)
    for report in shop.amazon.ads.reports.values():
        report.ready_at = clock.now()
    began = clock.now()

    exit_status, screen = converse(sellerflow, ["nightly"], TERM="xterm")

    assert exit_status == 0 and "All 3 sources are healthy" in screen
    assert re.search(r"━.*0/\d", screen), "a terminal shows a bar that counts the finished pulls"
    assert "error" not in screen.lower() and "warning" not in screen.lower()
    assert_all_days_stored(shop)
    assert shop.amazon.count("create_report") == 6
    states = runs_since(prefect_api, began)
    assert [(name, state["name"]) for name, state in states.items()] == [
        ("nightly", "Completed"),
        ("backfill", "Completed"),
        ("freshness", "Completed"),
    ]
    newest = {"artifacts": {"type": {"any_": ["image"]}}, "sort": "CREATED_DESC", "limit": 3}
    images = httpx.post(f"{prefect_api}/artifacts/filter", json=newest).json()
    assert {(image["key"], image["data"][:18], image["flow_run_id"]) for image in images} == {
        (f"report-{key}", "data:image/svg+xml", states["freshness"]["state_details"]["flow_run_id"])
        for key in ("coverage", "spend", "queue")
    }
    runs = {"flow_run_id": {"any_": [state["state_details"]["flow_run_id"] for state in states.values()]}}
    artifacts = httpx.post(f"{prefect_api}/artifacts/filter", json={"artifacts": runs}).json()
    assert {each["key"] for each in artifacts} > {"nightly", "backfill", "freshness"}
    assert [each["key"] for each in artifacts if not (each["description"] and each["data"])] == []
    status = sellerflow("status", "--json", PREFECT_API_URL=f"http://127.0.0.1:{free_port()}/api")
    assert (status.returncode, json.loads(status.stdout)["healthy"]) == (0, True)
    wait_until(lambda: len(events_of(prefect_api, "healed")) >= 2, 30)
    stale, recovered = events_of(prefect_api, "healed")
    assert (stale["event"], recovered["event"]) == ("sellerflow.source.stale", "sellerflow.source.recovered")
    assert (recovered["resource"], recovered["payload"]) == (stale["resource"], stale["payload"])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_night_that_is_stopped_ends_quietly_and_alerts_nobody(shop, sellerflow, webhook, stop):
    shop.amazon.ads.queue_time = None
    skip_products(shop, sellerflow, "SB", "SD")
    with sellerflow.start("nightly", SELLERFLOW_ALERTS__URLS=webhook.url) as night:
        wait_until(lambda: shop.amazon.count("get_report") > 2)
        night.send_signal(stop)
        _, errors = night.communicate()

    assert (night.returncode, errors, webhook.accepted) == (128 + stop, "", [])


def test_only_transient_errors_are_retried_and_the_run_names_what_failed(
    shop, sellerflow, prefect_api, clock
):
    began = clock.now()
    shop.amazon.faults.add(
        "create_report", "error", product="SB", status=422, body={"detail": "[bold]bad column"}
    )
    shop.amazon.faults.add("download", "corrupt", product="SD")

    result = sellerflow("nightly", SELLERFLOW_ADS__HISTORY_DAYS="5")

    assert result.returncode == 1
    assert "eu DE SB campaigns" in result.stderr
    assert "[bold]bad column" in result.stderr
    assert "the downloaded report is damaged" in result.stderr
    assert shop.amazon.count("create_report", product="SB") == 1
    assert shop.amazon.count("download", product="SD") == 3
    assert {product for _, product, _ in shop.stored()} == {"SP"}
    states = runs_since(prefect_api, began)
    assert (states["nightly"]["name"], states["freshness"]["name"]) == ("Failed", "Completed")
    assert "eu DE SD campaigns" in states["nightly"]["message"]


def test_a_report_that_is_only_queued_gives_a_state_of_its_own(shop, sellerflow, prefect_api, clock):
    began = clock.now()
    shop.amazon.ads.queue_time = lambda report: None if report.product == "SB" else timedelta()
    skip_products(shop, sellerflow, "SD")

    result = sellerflow("nightly", SELLERFLOW_ADS__MAX_WAIT="0.5")

    assert result.returncode == 1
    state = runs_since(prefect_api, began)["nightly"]
    assert (state["type"], state["name"]) == ("FAILED", "StillQueued")
    assert state["message"].count("eu DE SB campaigns") == 2


def test_an_attempt_that_hangs_is_timed_out_and_tried_again(shop, sellerflow):
    shop.amazon.ads.queue_time = timedelta()
    skip_products(shop, sellerflow, "SB", "SD")
    assert sellerflow("status").returncode == 1
    short_waits = {
        "SELLERFLOW_ADS__MAX_WAIT": "1",
        "SELLERFLOW_ADS__LOAD_TIMEOUT": "3",
        "SELLERFLOW_ADS__RETRIES": "1",
    }
    with psycopg.connect(shop.database) as blocker:
        blocker.execute("LOCK TABLE raw.ad_spend_daily")
        result = sellerflow("backfill", **short_waits)

    assert result.returncode == 1
    assert "ran past its timeout" in result.stderr
    assert shop.amazon.count("download") == 2


def test_a_refused_token_is_a_clear_error_and_freshness_still_runs(shop, sellerflow, prefect_api, clock):
    began = clock.now()
    shop.amazon.revoke("eu")

    result = sellerflow("nightly")

    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert "accounts.eu.ads.refresh_token" in result.stderr
    assert runs_since(prefect_api, began)["freshness"]["message"] == "1 of 1 sources is stale."


def test_an_unreachable_database_is_a_clear_error_and_freshness_still_runs(
    shop, sellerflow, prefect_api, clock
):
    began = clock.now()

    result = sellerflow(
        "nightly", SELLERFLOW_DATABASE_URL=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db"
    )

    assert result.returncode == 1
    assert "the database is not available" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr
    assert list(runs_since(prefect_api, began)) == ["nightly", "freshness"]


def test_subflows_start_although_the_servers_database_is_locked_more_often_than_prefect_would_try(
    shop, sellerflow, prefect_api, clock
):
    skip_products(shop, sellerflow, "SB", "SD")
    # More than one round of quick retries, and more than httpx allows in one call.
    began, locked = clock.now(), [(503, "Service Unavailable")] * 22

    def refusal(kind):
        return locked.pop() if kind == "task_runs" and locked else None

    with Server(prefect_api) as server, refusing_proxy(server, refusal) as proxy:
        night = sellerflow("nightly", PREFECT_API_URL=proxy, PREFECT_CLIENT_MAX_RETRIES="1")

    assert night.returncode == 0 and not locked, night.stdout + night.stderr
    assert list(runs_since(prefect_api, began)) == ["nightly", "backfill", "freshness"]


def test_a_night_pulls_every_source_and_leaves_the_profit_as_an_artifact(open_shop, sellerflow, prefect_api):
    shop = open_shop(
        apis=("sp_api",),
        reporting_currency="GBP",
        orders={"poll_interval": 0.2, "history_days": 7},
    )
    shop.configure(accounts={"eu": {"pull": ["orders", "fba_stock", "payouts"]}})
    shop.amazon.sp_api.reports.queue_time = timedelta(seconds=0.5)
    sellerflow.write_settings(shop.values)

    night = sellerflow("nightly", PREFECT_API_URL=prefect_api)

    assert night.returncode == 0, night.stdout + night.stderr
    pulls = httpx.get(f"{prefect_api}/artifacts/nightly/latest").json()["data"].replace("\\", "")
    assert all(name in pulls for name in ("settlements", "orders", "fba_stock", "payouts", "exchange_rates"))
    ((sales,),) = shop.query(
        "SELECT round(sum(sales * exchange_rate), 2) FROM analytics.profit_by_sku_daily WHERE date < current_date"
    )
    artifact = httpx.get(f"{prefect_api}/artifacts/profit/latest").json()
    assert f"profit unknown without costs, on sales of {sales:,} GBP" in artifact["description"]

"""The built wheel on a real Prefect server, with real workers and webhooks.

The tests share one deployment and follow its life in order, because each server and run costs seconds.
"""

import json
import os
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from sellerflow.sandbox import Sandbox
from tests.support.commands import BIN, Command, prefect_server, wait_until
from tests.support.services import create_database, query
from tests.support.webhooks import WEBHOOK_SECRET, serve_webhook
from tests.support.workers import ENDED, ROOT, SCHEDULED, Server, Worker, install_wheel

DATABASE_PASSWORD = "warehousePassw0rd"
QUICK_SERVER = {
    "PREFECT_SERVER_EVENTS_PROACTIVE_GRANULARITY": "PT1S",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "2",
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "2",
}


def write_prices(site, price):
    rows = [f"{sku},{code},{price}" for sku in site.skus for code in ("DE", "FR")]
    (site.folder / "prices.csv").write_text("\n".join(["sku,marketplace,price", *rows]))


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("deployed")
    with ExitStack() as stack:
        site = SimpleNamespace(folder=folder, stack=stack, workers={}, outputs=[])
        site.python = install_wheel(folder)
        memory = create_database(postgres).replace("postgresql://", "postgresql+asyncpg://")
        server = prefect_server(folder, PREFECT_SERVER_DATABASE_CONNECTION_URL=memory, **QUICK_SERVER)
        site.api_url = stack.enter_context(server)
        site.server = stack.enter_context(Server(site.api_url))
        site.amazon = stack.enter_context(Sandbox(accounts={"eu": ["DE", "FR"]}))
        site.amazon.ads.queue_time = timedelta(seconds=3)
        site.amazon.sp_api.feeds.processing_time = timedelta(seconds=1)
        site.amazon.sp_api.quotas.lift()
        site.skus = site.amazon.sp_api.catalogue.skus("eu")[:3]
        site.database = create_database(postgres).replace("sellerflow@", f"sellerflow:{DATABASE_PASSWORD}@")
        site.steady, site.flaky = serve_webhook(stack), serve_webhook(stack)
        site.flaky.status = 401
        write_prices(site, "20.00")
        site.values = {
            **site.amazon.settings(sp_api=True),
            "database_url": site.database,
            "timezone": "Europe/Berlin",
            "ads": {"lookback_days": 7, "history_days": 7, "poll_interval": "1s"},
            "settlements": {"history_days": 7},
            "feeds": {"poll_interval": "1s", "patch_below": 0, "read_first": False},
            "alerts": {"urls": [site.steady.url, site.flaky.url]},
            "automations": {"resend_after": "10s", "silent_after": {"sender": "10s"}},
        }
        site.values["accounts"]["eu"]["sources"] = {"price": {"file": "prices.csv"}}
        site.values["alerts"]["heartbeat_url"] = serve_webhook(stack).http_url
        site.command = Command(folder, {"PREFECT_API_URL": site.api_url}, site.python.with_name("sellerflow"))
        site.first = deploy(site)
        site.server.pause_schedules()
        for queue in ("second", "nobody"):
            site.server.post("/work_pools/sellerflow/queues", json={"name": queue})
        yield site


def deploy(site, *flags):
    site.command.write_settings(site.values)
    result = site.command("deploy", *flags)
    assert result.returncode == 0, result.stderr
    site.outputs += [result.stdout, result.stderr]
    return result


def worker(site, queue):
    if queue not in site.workers:
        site.workers[queue] = Worker(site.python, site.api_url, site.folder / queue, queue)
        site.stack.callback(site.workers[queue].kill)
    return site.workers[queue]


def pages(hook, start):
    return [body for title, body in zip(hook.titles, hook.bodies, strict=False) if title.startswith(start)]


def come_due(site, deployment, times):
    """Give a deployment a schedule that comes due several times within seconds."""
    start = datetime.now(UTC) + timedelta(seconds=8)
    rule = f"DTSTART:{start:%Y%m%dT%H%M%S}\nRRULE:FREQ=SECONDLY;COUNT={times}"
    schedule = {"schedule": {"rrule": rule, "timezone": "UTC"}, "slug": "soon", "active": True}
    site.server.post(
        f"/deployments/{site.server.named('deployments')[deployment]['id']}/schedules", json=[schedule]
    )


def test_the_commands_and_workers_run_the_wheel_and_not_the_checkout(site):
    packages = ["blocks", "deployments", "flows", "sellerflow"]
    where = f"for name in {packages}: print(__import__(name).__file__)"
    files = subprocess.check_output([site.python, "-c", where], cwd=site.folder, text=True).split()
    assert [file.startswith(str(site.folder / "venv")) for file in files] == [True] * len(packages)


def test_a_deploy_provisions_schedules_limits_and_masked_blocks(site):
    schedules = {
        name: [(each["schedule"]["cron"], each["schedule"]["timezone"]) for each in deployment["schedules"]]
        for name, deployment in site.server.named("deployments").items()
    }
    assert schedules["nightly"] == [("0 6 * * *", "Europe/Berlin")]
    assert schedules["feeds-send"] == [("2-59/5 * * * *", "UTC")]
    assert schedules["backfill-dates"] == schedules["feeds-release"] == []
    assert site.server.get("/v2/concurrency_limits/sellerflow-feeds-eu").json()["limit"] == 10
    assert "prefect worker start --pool sellerflow" in site.first.stdout
    blocks = site.server.named("block_documents")
    assert blocks["sellerflow-warehouse"]["data"]["connection_info"]["password"] == "********"
    assert blocks["eu"]["data"]["ads__refresh_token"] == "********"


def test_a_deployment_that_never_ran_alerts_and_a_refused_alert_arrives_once_the_channel_works(site):
    wait_until(lambda: pages(site.steady, "feeds-send is silent"))
    [told] = wait_until(lambda: pages(site.steady, "an alert was refused"))
    assert "sellerflow-alerts-2" in told and "feeds-send is silent" in told
    # Once more than the first try and the news of its refusal: a resend that is refused is itself resent.
    wait_until(lambda: len(site.flaky.refused) >= 3)
    site.flaky.status = 200
    wait_until(lambda: pages(site.flaky, "runs stopped"))
    assert site.steady.titles == ["feeds-send is silent", "an alert was refused"]


def test_failing_again_and_again_pages_once_and_a_queued_report_never(site):
    site.steady.accepted.clear()
    until = time.monotonic() + 13
    while time.monotonic() < until:
        site.server.act_out("feeds-send", "FAILED", "Failed", "SKU @everyone <!channel> was refused")
        site.server.act_out("nightly", "FAILED", "StillQueued")
        time.sleep(2)
    assert site.steady.titles == ["feeds-send ended Failed"]
    assert "was refused" in site.steady.bodies[0]
    assert "@everyone" not in site.steady.bodies[0] and "<!channel" not in site.steady.bodies[0]
    assert len(pages(site.flaky, "runs stopped")) == 1


def test_runs_by_hand_do_not_hide_that_the_scheduled_ones_have_stopped(site):
    def silent():
        site.server.act_out("feeds-send", "COMPLETED", "Completed", tags=())
        return pages(site.steady, "feeds-send is silent")

    wait_until(silent, seconds=60, pause=1)


@pytest.mark.long
def test_a_second_deploy_changes_nothing_and_plain_prefect_deploy_keeps_schedules_paused(site):
    def stamps():
        kinds = ("block_documents", "automations", "variables")
        stamps = {(kind, each["name"]): each["updated"] for kind in kinds for each in site.server.find(kind)}
        return stamps, [each["schedules"] for each in site.server.find("deployments")]

    def definitions():
        fields = (
            "entrypoint",
            "description",
            "tags",
            "parameters",
            "parameter_openapi_schema",
            "pull_steps",
            "path",
        )
        fields += ("enforce_parameter_schema", "concurrency_options", "work_queue_id", "schedules")
        return {
            name: [(each["global_concurrency_limit"] or {}).get("limit"), *(each[field] for field in fields)]
            for name, each in site.server.named("deployments").items()
        }

    deploy(site)  # The watches follow the pauses.
    before = stamps()
    assert "Nothing changed" in deploy(site).stdout
    assert stamps() == before

    site.server.post(
        f"/deployments/{site.server.named('deployments')['feeds-release']['id']}/pause_deployment"
    )
    ours = definitions()
    plain = [BIN / "prefect", "--no-prompt", "deploy", "--all"]
    subprocess.run(plain, cwd=ROOT, env=os.environ | {"PREFECT_API_URL": site.api_url}, check=True)
    deployments = site.server.named("deployments")
    assert {each["work_pool_name"] for each in deployments.values()} == {"sellerflow"}
    assert {schedule["active"] for each in deployments.values() for schedule in each["schedules"]} == {False}
    assert deployments["feeds-release"]["paused"]
    assert definitions() == ours


def test_a_workers_freshness_check_fails_on_a_channel_that_answers_401(site):
    come_due(site, "nightly", 3)
    come_due(site, "feeds-price", 4)
    site.flaky.status = 401
    worker(site, "second")
    run = site.server.ended(site.server.start("freshness", "second"))
    site.flaky.status = 200
    assert run["state_name"] == "Failed" and "401" in run["state"]["message"]


def test_after_an_outage_one_run_of_each_loads_and_two_workers_duplicate_nothing(site):
    def scheduled(deployment):
        return [run for run in site.server.runs_of(deployment) if run["auto_scheduled"]]

    overdue = [*scheduled("nightly"), *scheduled("feeds-price")]
    assert len(overdue) == 7
    wait_until(
        lambda: all(datetime.fromisoformat(run["expected_start_time"]) < datetime.now(UTC) for run in overdue)
    )
    today = datetime.now(UTC).date()
    start, end = today - timedelta(days=12), today - timedelta(days=4)
    worker(site, "default")
    wait_until(lambda: any(run["state_type"] == "PENDING" for run in scheduled("nightly")), pause=0.5)
    by_hand = site.server.start("backfill-dates", "second", start=str(start), end=str(end))
    rival = site.server.start("feeds-send", "second", record="price")
    for run in (by_hand, rival, *(run["id"] for run in overdue)):
        site.server.ended(run)

    assert Counter(run["state_name"] for run in scheduled("nightly")) == {"Completed": 1, "Cancelled": 2}
    assert Counter(run["state_name"] for run in scheduled("feeds-price")) == {"Completed": 1, "Cancelled": 3}
    assert site.server.run(by_hand)["name"] == f"backfill {start} to {end}"
    assert site.server.run(by_hand)["state_name"] == site.server.run(rival)["state_name"] == "Completed"

    # The oldest days can come only from the run by hand, and the newest only from the scheduled one.
    last = today - timedelta(days=2)
    sums = "SELECT marketplace, ad_product, date, sum(cost) FROM raw.ad_spend_daily WHERE date <= %s GROUP BY 1, 2, 3"
    stored = {tuple(row[:3]): row[3] for row in query(site.database, sums, last)}
    assert stored == {key: totals.cost for key, totals in site.amazon.ads.totals(start, last).items()}
    assert sorted(feed.marketplace for feed in site.amazon.sp_api.feeds.all()) == ["DE", "FR"]
    summaries = {each["key"]: each["data"] for each in site.server.find("artifacts")}
    assert "rows read" in summaries["nightly"] and "| eu DE SP campaigns" in summaries["nightly"]


def test_the_check_that_ends_the_night_delivers_what_the_channel_refused(site):
    assert any("while this channel did not deliver" in body for body in site.flaky.bodies), site.flaky.bodies


@pytest.mark.long
def test_feed_mode_switched_in_the_ui_holds_for_the_next_run_and_through_a_deploy(site):
    site.server.edit_block("eu", feed_mode="shadow", ads__skip=None)
    site.values["accounts"]["eu"]["pilot_skus"] = site.skus
    result = deploy(site)
    assert "sellerflow-account/eu: feed_mode." in result.stderr
    assert site.server.named("block_documents")["eu"]["data"]["pilot_skus"] == site.skus

    write_prices(site, "21.00")
    run = site.server.ended(site.server.start("feeds-price"))
    assert run["state_name"] == "Completed" and "shadow" in run["state"]["message"]
    assert len(site.amazon.sp_api.feeds.all()) == 2
    # Both workers' runs found it live for the first time, and going to shadow is no news.
    assert sum(body.count("LIVE  feeds eu") for body in site.steady.bodies) == 1


@pytest.mark.long
def test_credentials_erased_in_the_ui_alarm_until_a_deploy_puts_them_back_and_live_is_announced(site):
    def lost():
        sources = json.loads(site.command("status", "--json").stdout)["sources"]
        return [each["subject"] for each in sources if each["kind"] == "settings"]

    site.steady.accepted.clear()
    keys = site.server.named("block_documents")["eu"]["data"]
    site.server.edit_block("eu", feed_mode="live", **dict.fromkeys(key for key in keys if "sp_api" in key))
    run = site.server.ended(site.server.start("feeds-price"))
    assert run["state_name"] == "Failed" and "SP-API credentials are gone" in run["state"]["message"]
    assert lost() == ["sp_api"]
    wait_until(lambda: pages(site.steady, "feeds-price ended Failed"))

    assert "Put back what was erased in sellerflow-account/eu: sp_api.client_id" in deploy(site).stdout
    assert lost() == []
    assert site.server.ended(site.server.start("feeds-send"))["state_name"] == "Completed"
    assert len(pages(site.steady, "1 account is live")) == 1
    site.server.edit_block("eu", feed_mode="shadow")


@pytest.mark.long
def test_a_bad_edit_fails_the_run_by_its_key_and_its_subflow_does_not_page_too(site):
    site.server.edit_block("eu", sp_api__refresh_token="Atzr|sandbox pasted with a space")
    site.steady.accepted.clear()
    run = site.server.ended(site.server.start("nightly"))
    assert run["state_name"] == "Failed"
    assert "accounts.eu.sp_api.refresh_token: must be one word" in run["state"]["message"]
    wait_until(lambda: pages(site.steady, "nightly ended Failed"))

    site.values["automations"]["lost_after"] = "10s"
    deploy(site, "--overwrite")
    assert site.server.named("block_documents")["eu"]["data"]["feed_mode"] == "live"
    assert [title for title in site.steady.titles if "ended" in title] == ["nightly ended Failed"]


@pytest.mark.long
def test_a_killed_worker_alerts_for_the_run_it_held_and_for_those_it_leaves(site):
    site.steady.accepted.clear()
    site.amazon.ads.queue_time = timedelta(hours=1)
    day = str(datetime.now(UTC).date() - timedelta(days=20))
    held = site.server.start("backfill-dates", "second", start=day, end=day)
    asked = site.amazon.count("create_report")
    wait_until(lambda: site.amazon.count("create_report") > asked)
    worker(site, "second").kill()
    # Let the clock that the last deploy started run out. A run that ends just as it does starts no new one.
    wait_until(lambda: pages(site.steady, "feeds-send is silent"))
    site.server.ended(site.server.start("feeds-send", tags=SCHEDULED))
    worker(site, "default").kill()
    site.steady.accepted[:] = [each for each in site.steady.accepted if "silent" not in each["title"]]

    wait_until(lambda: pages(site.steady, "feeds-send is silent"))
    [crash] = wait_until(lambda: pages(site.steady, "backfill-dates ended Crashed"))
    assert "No heartbeat" in crash
    assert site.server.run(held)["state_type"] in ENDED


@pytest.mark.long
def test_a_missing_database_url_does_not_move_the_workers_to_an_empty_database(site):
    without = {key: value for key, value in site.values.items() if key != "database_url"}
    site.command.write_settings(without)
    result = site.command("deploy", "--overwrite")
    assert result.returncode == 2 and "database_url: it is not set" in result.stderr
    assert "sellerflow-warehouse" in site.server.named("block_documents")


@pytest.mark.long
def test_a_deploy_follows_a_new_pool_and_removes_a_channel_that_left_the_file(site):
    template = {
        "job_configuration": {"image": "{{ image }}"},
        "variables": {"properties": {"image": {"type": "string"}}},
    }
    site.server.post("/work_pools/", json={"name": "boxes", "type": "docker", "base_job_template": template})
    silence = site.server.named("automations")["sellerflow: nightly is silent"]
    site.server.patch(f"/automations/{silence['id']}", json={"enabled": False})
    site.values["pool"] = {"name": "boxes", "type": "docker", "image": "sellerflow:1"}
    site.values["alerts"]["urls"].pop()
    deploy(site)

    variables = site.server.get("/work_pools/boxes").json()["base_job_template"]["variables"]
    assert variables["properties"]["image"]["default"] == "sellerflow:1"
    assert {each["work_pool_name"] for each in site.server.find("deployments")} == {"boxes"}
    automations = site.server.named("automations")
    assert [
        name for name in (*automations, *site.server.named("block_documents")) if "alerts-2" in name
    ] == []
    assert len(automations[silence["name"]]["actions"]) == 1 and not automations[silence["name"]]["enabled"]


def test_a_pause_survives_a_deploy_even_with_overwrite(site):
    def paused():
        return "PAUSED" in site.command("feeds", "status").stdout

    assert not paused()
    assert site.command("feeds", "pause").returncode == 0
    site.values["feeds"]["poll_interval"] = "2s"
    for flags in ([], ["--overwrite"]):
        assert "Updated" in deploy(site, *flags).stdout
        assert paused()


def test_no_secret_reaches_a_log_parameter_state_artifact_event_or_alert(site):
    kinds = (
        "logs",
        "flow_runs",
        "task_runs",
        "artifacts",
        "deployments",
        "automations",
        "variables",
        "block_documents",
    )
    places = {kind: site.server.find(kind) for kind in kinds}
    places["states"] = [
        site.server.get("/flow_run_states/", params={"flow_run_id": run["id"]}).json()
        for run in places["flow_runs"]
    ]
    places["events"] = site.server.events()
    places["alerts"] = site.steady.accepted + site.flaky.accepted + site.flaky.refused
    places["output"] = site.outputs
    places["workers"] = [each.log.read_text() for each in site.workers.values()]
    places["server"] = (site.folder / "server.log").read_text()
    secrets = (DATABASE_PASSWORD, WEBHOOK_SECRET, "Atzr|", "Atza|", "amzn1.oa2-cs", "X-Amz-Signature")
    assert all(places.values())
    assert [
        (place, secret) for place in places for secret in secrets if secret in json.dumps(places[place])
    ] == []

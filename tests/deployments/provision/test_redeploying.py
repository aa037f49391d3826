"""Deploying again, after edits in the Prefect UI and in the settings file.

Each fixture carries on from the one that it takes, and returns a copy of what it saw. The tests only read those
copies, so they pass alone and in any order.
"""

import json
import os
from datetime import timedelta
from types import SimpleNamespace

import pytest

from tests.support import forking
from tests.support.commands import wait_until
from tests.support.paths import ROOT
from tests.support.prefect.provisioning import alerts_titled

DEFINITION = (
    "entrypoint",
    "description",
    "tags",
    "parameters",
    "parameter_openapi_schema",
    "pull_steps",
    "path",
)
DEFINITION += ("enforce_parameter_schema", "concurrency_options", "work_queue_id", "schedules")


def run(installation, deployment):
    return installation.server.execute(installation.server.start(deployment))


def account_block(installation):
    return installation.server.named("block_documents")["eu"]["data"]


def is_paused(installation):
    return "PAUSED" in installation.sellerflow("feeds", "status").stdout


def lost_settings(installation):
    sources = json.loads(installation.sellerflow("status", "--json").stdout)["sources"]
    return [each["subject"] for each in sources if each["kind"] == "settings"]


def update_times(server):
    kinds = ("block_documents", "automations", "variables")
    times = {(kind, each["name"]): each["updated"] for kind in kinds for each in server.find(kind)}
    return times, [each["schedules"] for each in server.find("deployments")]


def definitions(deployments):
    return {
        name: [(each["global_concurrency_limit"] or {}).get("limit"), *(each[field] for field in DEFINITION)]
        for name, each in deployments.items()
    }


@pytest.fixture(scope="module")
def shadow(installation):
    """After one live run, the UI switches the account to shadow and pauses the schedules, and the file changes too."""
    installation.deploy()
    installation.server.pause_schedules()
    assert run(installation, "feeds-price")["state_name"] == "Completed"
    installation.server.edit_block("eu", feed_mode="shadow", ads__skip=None)
    installation.values["accounts"]["eu"]["pilot_skus"] = installation.skus
    warnings = installation.deploy().stderr
    installation.write_prices("21.00")
    return SimpleNamespace(
        warnings=warnings,
        block=account_block(installation),
        run=run(installation, "feeds-price"),
        feeds=len(installation.amazon.sp_api.feeds.all()),
        alerts=installation.steady.bodies,
    )


@pytest.fixture(scope="module")
def unchanged(installation, shadow):
    before = update_times(installation.server)
    return SimpleNamespace(
        before=before, output=installation.deploy().stdout, after=update_times(installation.server)
    )


@pytest.fixture(scope="module")
def plain_deploy(installation, unchanged):
    """The deployments before and after `prefect deploy --all`."""
    server = installation.server
    server.post(f"/deployments/{server.deployment('feeds-release')['id']}/pause_deployment")
    before, env = server.named("deployments"), os.environ | {"PREFECT_API_URL": server.api_url}
    with forking.start(["-m", "prefect", "--no-prompt", "deploy", "--all"], cwd=ROOT, env=env) as process:
        output = process.communicate()
    assert process.returncode == 0, output
    return SimpleNamespace(before=before, after=server.named("deployments"))


@pytest.fixture(scope="module")
def erased(installation, plain_deploy):
    """A save in the UI makes the account live again and erases its SP-API credentials. Then comes a deploy."""
    server, steady = installation.server, installation.steady
    earlier = len(alerts_titled(steady, "1 account is live"))
    credentials = [key for key in account_block(installation) if "sp_api" in key]
    server.edit_block("eu", feed_mode="live", **dict.fromkeys(credentials))
    return SimpleNamespace(
        run=run(installation, "feeds-price"),
        lost=lost_settings(installation),
        alerts=wait_until(lambda: alerts_titled(steady, "feeds-price ended Failed")),
        output=installation.deploy().stdout,
        lost_after_deploy=lost_settings(installation),
        next_run=run(installation, "feeds-send"),
        live_alerts=alerts_titled(steady, "1 account is live")[earlier:],
    )


@pytest.fixture(scope="module")
def overwritten(installation, erased):
    """The feeds are paused, a bad edit fails a night, and a deploy overwrites the edits."""
    server, steady, seen = installation.server, installation.steady, SimpleNamespace()
    seen.paused_at_first = is_paused(installation)
    assert installation.sellerflow("feeds", "pause").returncode == 0
    earlier = len(steady.titles)
    server.edit_block("eu", feed_mode="shadow", sp_api__refresh_token="Atzr|sandbox pasted with a space")
    installation.amazon.ads.queue_time = timedelta()
    seen.night = run(installation, "nightly")
    wait_until(lambda: alerts_titled(steady, "nightly ended Failed"))
    seen.output = installation.deploy("--overwrite").stdout
    seen.block, seen.paused = account_block(installation), is_paused(installation)
    seen.failure_alerts = [title for title in steady.titles[earlier:] if "ended" in title]
    return seen


@pytest.fixture(scope="module")
def moved(installation, overwritten):
    """The file names a new pool and drops a channel, while an automation is switched off in the UI."""
    server, values = installation.server, installation.values
    template = {
        "job_configuration": {"image": "{{ image }}"},
        "variables": {"properties": {"image": {"type": "string"}}},
    }
    server.post("/work_pools/", json={"name": "boxes", "type": "docker", "base_job_template": template})
    switched_off = server.named("automations")["sellerflow: nightly is silent"]
    server.patch(f"/automations/{switched_off['id']}", json={"enabled": False})
    values["pool"] = {"name": "boxes", "type": "docker", "image": "sellerflow:1"}
    values["alerts"]["urls"].pop()
    values["feeds"]["poll_interval"] = "2s"
    return SimpleNamespace(
        output=installation.deploy().stdout,
        template=server.get("/work_pools/boxes").json()["base_job_template"],
        pools={each["work_pool_name"] for each in server.find("deployments")},
        automations=server.named("automations"),
        blocks=server.named("block_documents"),
        paused=is_paused(installation),
    )


def test_feed_mode_switched_in_the_ui_holds_for_the_next_run_and_through_a_deploy(installation, shadow):
    assert "sellerflow-account/eu: feed_mode." in shadow.warnings
    assert shadow.block["pilot_skus"] == installation.skus
    assert shadow.run["state_name"] == "Completed" and "shadow" in shadow.run["state"]["message"]
    assert shadow.feeds == 2
    # The first run announced that the account is live. Going to shadow is not announced.
    assert sum(body.count("LIVE  feeds eu") for body in shadow.alerts) == 1


def test_a_second_deploy_changes_nothing(unchanged):
    assert "Nothing changed" in unchanged.output
    assert unchanged.after == unchanged.before


def test_plain_prefect_deploy_saves_the_same_definitions_and_keeps_pauses(plain_deploy):
    deployments = plain_deploy.after
    assert {each["work_pool_name"] for each in deployments.values()} == {"sellerflow"}
    assert {schedule["active"] for each in deployments.values() for schedule in each["schedules"]} == {False}
    assert deployments["feeds-release"]["paused"]
    assert definitions(deployments) == definitions(plain_deploy.before)


def test_credentials_erased_in_the_ui_alert_until_a_deploy_puts_them_back_and_live_is_announced(erased):
    assert erased.run["state_name"] == "Failed"
    assert "SP-API credentials are gone" in erased.run["state"]["message"]
    assert (erased.lost, len(erased.alerts)) == (["sp_api"], 1)
    assert "Put back what was erased in sellerflow-account/eu: sp_api.client_id" in erased.output
    assert erased.lost_after_deploy == []
    assert erased.next_run["state_name"] == "Completed"
    assert len(erased.live_alerts) == 1


def test_a_bad_edit_fails_the_run_by_its_key_and_its_subflow_does_not_alert_too(overwritten):
    assert overwritten.night["state_name"] == "Failed"
    assert "accounts.eu.sp_api.refresh_token: must be one word" in overwritten.night["state"]["message"]
    assert overwritten.failure_alerts == ["nightly ended Failed"]


def test_overwrite_replaces_the_edits(overwritten):
    assert overwritten.block["feed_mode"] == "live"


def test_a_pause_survives_a_deploy_even_with_overwrite(overwritten, moved):
    assert not overwritten.paused_at_first
    assert "Updated" in overwritten.output and overwritten.paused
    assert "Updated" in moved.output and moved.paused


def test_a_deploy_follows_a_new_pool_and_removes_a_channel_that_left_the_file(moved):
    assert moved.template["variables"]["properties"]["image"]["default"] == "sellerflow:1"
    assert moved.pools == {"boxes"}
    assert [name for name in (*moved.automations, *moved.blocks) if "alerts-2" in name] == []
    switched_off = moved.automations["sellerflow: nightly is silent"]
    assert len(switched_off["actions"]) == 1 and not switched_off["enabled"]


def test_a_missing_database_url_does_not_move_the_workers_to_an_empty_database(
    installation, moved, sellerflow
):
    values = {key: value for key, value in installation.values.items() if key not in ("database_url", "pool")}
    sellerflow.write_settings(values)

    result = sellerflow("deploy", "--overwrite", PREFECT_API_URL=installation.server.api_url)

    assert result.returncode == 2 and "database_url: it is not set" in result.stderr
    assert "sellerflow-warehouse" in installation.server.named("block_documents")


def test_no_secret_reaches_a_log_parameter_state_artifact_event_or_alert(installation, moved):
    assert installation.leaked_secrets() == []

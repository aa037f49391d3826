"""What is shipped to be deployed: prefect.yaml, the automations and the service units."""

import configparser
import plistlib

import pytest
import yaml
from prefect.flows import load_flow_from_entrypoint
from prefect.utilities.callables import parameter_schema

from deployments.provision.changes import Changes
from deployments.provision.scheduled_jobs import JOBS
from deployments.provision.silence_limits import silence_limits
from flows.support.output import markdown
from sellerflow.errors import Refused, ReportPending
from sellerflow.ingest.pulls import Outcome, PullResult
from sellerflow.ingest.totals import summarise_pulls
from sellerflow.settings import parse_settings
from tests.support.paths import ROOT
from tests.support.prefect.provisioning import CREDENTIALS

DEPLOYMENTS = {
    each["name"]: each for each in yaml.safe_load((ROOT / "prefect.yaml").read_text())["deployments"]
}


def checked_for_silence(**account):
    account |= {"region": "eu", "seller_id": "A1", "marketplaces": ["DE"]}
    settings = parse_settings({"accounts": {"eu": account}})
    return {
        each.deployment
        for each in silence_limits(settings, {job: job.schedule(settings) for job in JOBS}, Changes())
    }


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_a_deployment_has_a_form_with_help_and_no_tabs(name):
    inputs = parameter_schema(load_flow_from_entrypoint(DEPLOYMENTS[name]["entrypoint"])).properties
    assert set(DEPLOYMENTS[name].get("parameters", {})) <= set(inputs)
    assert [key for key, each in inputs.items() if "anyOf" in each or not each.get("description")] == []
    for each in (inputs[key] for key in ("record", "kind") if key in inputs):
        assert each["x-enum-varnames"] == [choice.upper() for choice in each["enum"]]


def test_no_overlap_cancels_a_run_that_may_have_other_parameters():
    cancelling = {
        each["entrypoint"]
        for each in DEPLOYMENTS.values()
        if each.get("concurrency_limit", {}).get("collision_strategy") == "CANCEL_NEW"
    }
    assert cancelling
    assert [each for each in cancelling if parameter_schema(load_flow_from_entrypoint(each)).properties] == []


def test_every_schedule_has_a_limit_and_is_checked_for_silence_once_it_has_work():
    scheduled = {job.deployment for job in JOBS}
    sources = {kind: {"file": "export.csv"} for kind in ("inventory", "price", "listing")}
    assert checked_for_silence(ads=CREDENTIALS, sp_api=CREDENTIALS, sources=sources) == scheduled
    limits = {name: DEPLOYMENTS[name]["concurrency_limit"]["limit"] for name in scheduled}
    # The sender's second slot is for the run that takes over from a stalled one.
    assert limits == dict.fromkeys(scheduled, 1) | {"feeds-send": 2}


def test_an_accounts_own_run_neither_alerts_nor_waits_for_a_slot():
    untagged = {name for name, each in DEPLOYMENTS.items() if "sellerflow" not in each["tags"]}
    assert untagged == {"nightly-account", "feeds-account"}
    assert [name for name in untagged if "concurrency_limit" in DEPLOYMENTS[name]] == []


def test_what_is_not_configured_is_not_checked_for_silence():
    assert checked_for_silence(ads=CREDENTIALS) == {"nightly", "backfill", "freshness"}
    assert checked_for_silence(sp_api=CREDENTIALS).isdisjoint(
        {"feeds-inventory", "feeds-price", "feeds-listing"}
    )


def test_a_summary_puts_failures_first_and_keeps_their_text_plain():
    outcomes = [
        Outcome("a", PullResult(rows=1200, days=7, changed=12)),
        Outcome("b", error=ReportPending("queued")),
        Outcome("c", error=Refused("![x](y) | <b>")),
    ]
    headline, _, _, _, *rows = markdown(summarise_pulls(outcomes)).splitlines()
    assert headline == "### 1 of 3 pulls done, 1 failed, 1 still queued; 1,200 rows read, 12 changed"
    assert [row.split(" | ")[1] for row in rows] == ["FAILED", "still queued", "done"]
    assert rows[0] == r"| c | FAILED | 0 | 0 | 0 | \!\[x\](y) \| \<b\> |"


def test_both_units_run_up_and_restart_it():
    units = ROOT / "deployments/local/units"
    agent = plistlib.loads((units / "sellerflow.plist").read_bytes())
    assert "exec .venv/bin/sellerflow up" in agent["ProgramArguments"][-1] and agent["KeepAlive"]
    unit = configparser.RawConfigParser()
    unit.read(units / "sellerflow.service")
    assert unit["Service"]["ExecStart"].endswith("/sellerflow up") and unit["Service"]["Restart"] == "always"

"""Prefect Cloud's free plan, played by a proxy in front of a real server."""

from contextlib import ExitStack

import pytest

from sellerflow.errors import Permanent
from sellerflow.sandbox import Sandbox
from tests.support.commands import wait_until
from tests.support.free_plan import free_plan
from tests.support.provisioning import provisioned, seller
from tests.support.webhooks import serve_webhook

FREE = {"free_plan": True}


@pytest.fixture
def site(prefect_api):
    with provisioned(prefect_api) as site:
        yield site


def scheduled_jobs(site):
    """Each scheduled job, whichever deployment runs it."""
    return sorted(
        (
            each["entrypoint"],
            (each["parameters"] | one["parameters"]).get("record", ""),
            one["schedule"]["cron"],
            one["active"],
        )
        for each in site.find("deployments")
        for one in each["schedules"]
    )


def refused(site, kind, limit):
    with free_plan(site, [kind]) as url, pytest.raises(Permanent, match=f"allows {limit}.*free_plan = true"):
        site.deploy(seller(), through=url)


def test_a_refusal_names_its_limit_and_the_setting_which_then_deploys_within_them(site):
    refused(site, "work_pools", "no work pool")
    refused(site, "deployments", "5 deployments")

    with free_plan(site) as url:
        site.deploy(seller(pool=FREE), through=url)

    assert len(scheduled_jobs(site)) == 8 and {
        each["work_pool_name"] for each in site.find("deployments")
    } == {None}
    assert (len(site.find("deployments")), len(site.find("automations"))) == (5, 4)


@pytest.mark.long
def test_a_change_of_plan_either_way_keeps_edits_and_pauses(site):
    refused(site, "automations", "5 automations")
    site.edit_schedule("feeds-price", active=False)
    site.edit_schedule("feeds-listing", schedule={"cron": "5 * * * *", "timezone": "UTC"})
    before = scheduled_jobs(site)

    with free_plan(site) as url:
        site.deploy(seller(pool=FREE), through=url)

    assert len(before) == 8 and scheduled_jobs(site) == before
    assert {each["work_pool_name"] for each in site.find("deployments")} == {None}
    assert (len(site.find("deployments")), len(site.find("automations"))) == (5, 4)

    site.deploy(seller())

    assert scheduled_jobs(site) == before and len(site.named("deployments")["feeds-send"]["schedules"]) == 1
    assert [each["work_pool_name"] for each in site.find("deployments")] == ["sellerflow"] * 16
    assert sum(name.endswith("is silent") for name in site.named("automations")) == 8


@pytest.mark.long
def test_served_runs_work_and_a_run_by_hand_hides_no_silence(site, sellerflow, database, tmp_path):
    with ExitStack() as stack:
        amazon, url = (
            stack.enter_context(Sandbox(accounts={"eu": ["DE"]})),
            stack.enter_context(free_plan(site)),
        )
        first, second = serve_webhook(stack), serve_webhook(stack)
        values = {
            **amazon.settings(sp_api=True),
            "database_url": database,
            "pool": FREE,
            "alerts": {"urls": [first.url, second.url]},
            "schedules": {"price": "* * * * *", "sender": "off", "backfill": "off", "freshness": "off"},
            "automations": {"silent_after": {"audit": "20s"}},
        }
        values["accounts"]["eu"]["sources"] = {"price": {"file": "missing.csv"}}
        sellerflow.write_settings(values)
        sellerflow.env["PREFECT_API_URL"] = url
        serving = stack.enter_context(sellerflow.start("deploy", "--serve"))
        wait_until(lambda: len(site.find("automations")) == 5 or serving.poll() is not None)

        def silent_despite_runs_by_hand():
            run = site.post(
                f"/deployments/{site.named('deployments')['feeds-audit']['id']}/create_flow_run", json={}
            )
            site.post(
                f"/flow_runs/{run.json()['id']}/set_state",
                json={"state": {"type": "COMPLETED"}, "force": True},
            )
            return "feeds-audit is silent" in second.titles

        wait_until(silent_despite_runs_by_hand, pause=3)
        run, *_ = wait_until(lambda: [run for run in site.runs_of("feeds-send") if run["end_time"]], pause=1)
        assert run["auto_scheduled"] and "record eu price" in run["state"]["message"]
        assert "the deployments are being served" in sellerflow("doctor").stdout
        serving.terminate()
        assert serving.wait(60) == 0
        assert not any(each["paused"] for each in site.find("deployments"))

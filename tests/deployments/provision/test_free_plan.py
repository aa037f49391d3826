"""Prefect Cloud's free plan, simulated by a proxy in front of a real server."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from sellerflow.errors import Permanent
from sellerflow.sandbox import Sandbox
from tests.support.commands import wait_until
from tests.support.prefect.free_plan import free_plan
from tests.support.prefect.provisioning import provisioned, seller
from tests.support.servers.webhooks import serve_webhook

FREE = {"free_plan": True}


def scheduled_jobs(deployments):
    """Each scheduled job, whichever deployment runs it."""
    return sorted(
        (
            each["entrypoint"],
            (each["parameters"] | one["parameters"]).get("record", ""),
            one["schedule"]["cron"],
            one["active"],
        )
        for each in deployments
        for one in each["schedules"]
    )


def refusal(site, kind):
    """The error of a deploy to a server that limits this kind of thing."""
    with free_plan(site, [kind]) as url, pytest.raises(Permanent) as refused:
        site.deploy(seller(), through=url)
    return str(refused.value)


def snapshot(site):
    deployments = site.named("deployments")
    return SimpleNamespace(
        jobs=scheduled_jobs(deployments.values()),
        deployments=deployments,
        pools=[each["work_pool_name"] for each in deployments.values()],
        automations=list(site.named("automations")),
    )


@pytest.fixture(scope="module")
def deploys(prefect_api):
    """What the server held after each deploy of a user who meets the limits, and then changes plan both ways."""
    with provisioned(prefect_api) as site:
        found = SimpleNamespace(
            refusals={kind: refusal(site, kind) for kind in ("work_pools", "deployments")}
        )
        with free_plan(site) as url:
            site.deploy(seller(pool=FREE), through=url)
            found.first_free = snapshot(site)

            found.refusals["automations"] = refusal(site, "automations")
            site.edit_schedule("feeds-price", active=False)
            site.edit_schedule("feeds-listing", schedule={"cron": "5 * * * *", "timezone": "UTC"})
            found.edited = snapshot(site)
            site.deploy(seller(pool=FREE), through=url)
            found.free = snapshot(site)
        site.deploy(seller())
        found.paid = snapshot(site)
    return found


def test_a_refusal_names_its_limit_and_the_setting(deploys):
    limits = {"work_pools": "no work pool", "deployments": "5 deployments", "automations": "5 automations"}
    for kind, limit in limits.items():
        assert f"allows {limit}" in deploys.refusals[kind] and "free_plan = true" in deploys.refusals[kind]


def test_the_setting_deploys_every_job_within_the_limits(deploys):
    for free in (deploys.first_free, deploys.free):
        assert (len(free.jobs), free.pools, len(free.automations)) == (8, [None] * 5, 4)


def test_a_change_of_plan_either_way_keeps_edits_and_pauses(deploys):
    paid = deploys.paid
    assert len(deploys.edited.jobs) == 8 and deploys.edited.jobs == deploys.free.jobs == paid.jobs
    assert len(paid.deployments["feeds-send"]["schedules"]) == 1
    assert paid.pools == ["sellerflow"] * 18
    assert sum(name.endswith("is silent") for name in paid.automations) == 8


def test_served_runs_work_and_a_run_by_hand_hides_no_silence(prefect_api, sellerflow, database):
    with ExitStack() as stack:
        site = stack.enter_context(provisioned(prefect_api))
        amazon = stack.enter_context(Sandbox(accounts={"eu": ["DE"]}))
        first, second = serve_webhook(stack), serve_webhook(stack)
        # The price job is the only one that this deployment runs, and it never comes due by itself.
        schedules = dict.fromkeys(("sender", "inventory", "listing", "backfill", "freshness"), "off")
        values = {
            **amazon.settings(sp_api=True),
            "database_url": database,
            "pool": FREE,
            "alerts": {"urls": [first.url, second.url]},
            "schedules": schedules | {"price": f"{datetime.now(UTC) + timedelta(hours=12):%H:%M}"},
            "automations": {"silent_after": {"audit": "10s"}},
        }
        values["accounts"]["eu"]["sources"] = {"price": {"file": "missing.csv"}}
        sellerflow.write_settings(values)
        sellerflow.env["PREFECT_API_URL"] = stack.enter_context(free_plan(site))
        serving = stack.enter_context(
            sellerflow.start("deploy", "--serve", PREFECT_RUNNER_POLL_FREQUENCY="2")
        )
        assert any("Serving" in line for line in serving.stdout), serving.stderr.read()
        assert len(site.find("automations")) == 5
        due = site.scheduled_runs("feeds-send")[0]
        site.make_due(due)

        def silent_despite_runs_by_hand():
            site.fake_run("feeds-audit", "COMPLETED", "Completed", tags=())
            return "feeds-audit is silent" in second.titles

        wait_until(silent_despite_runs_by_hand, pause=3)
        assert "record eu price" in site.ended(due)["state"]["message"]
        assert "the deployments are being served" in sellerflow("doctor").stdout
        serving.terminate()
        assert serving.wait(60) == 0
        assert not any(each["paused"] for each in site.find("deployments"))

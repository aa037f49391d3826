"""Which failed runs alert: the real flows and automations on a real server, with a real webhook."""

from contextlib import ExitStack
from uuid import uuid4

import pytest

from sellerflow.sandbox import Sandbox
from tests.support.commands import wait_until
from tests.support.prefect.provisioning import backdate, provisioned
from tests.support.servers.ports import free_port
from tests.support.servers.webhooks import serve_webhook
from tests.support.services import create_database

AUTOMATION = "sellerflow: a run failed"


@pytest.fixture(scope="module")
def site(prefect_api, postgres, tmp_path_factory):
    with ExitStack() as stack:
        amazon = stack.enter_context(Sandbox(accounts={"eu": ["DE"]}))
        hook = serve_webhook(stack)
        site = stack.enter_context(provisioned(prefect_api))
        site.hook, site.prices = hook, tmp_path_factory.mktemp("alerts") / "prices.csv"
        site.values = {
            **amazon.settings(sp_api=True),
            "database_url": create_database(postgres),
            "alerts": {"urls": [hook.url]},
            "schedules": dict.fromkeys(("nightly", "freshness", "inventory", "listing", "sender"), "off"),
        }
        site.values["accounts"]["eu"] |= {
            "feed_mode": "shadow",
            "sources": {"price": {"file": str(site.prices)}},
        }
        site.deploy(site.values)
        site.deploy_faulty_flow("failing")
        yield site


def alerts(site, at_least=0):
    """The alerts since the last call. It crashes a marker run and waits for its alert, to give extra ones time.

    The marker's alert can overtake an earlier one, so it first waits for those that the test expects.
    """
    wait_until(lambda: len(site.hook.bodies) >= at_least)
    mark = ".".join(uuid4().hex)
    site.fake_run("feeds-resume", "CRASHED", "Crashed", mark)
    wait_until(lambda: any(mark in body for body in site.hook.bodies))
    found = [each for each in zip(site.hook.titles, site.hook.bodies, strict=True) if mark not in each[1]]
    site.hook.accepted.clear()
    return found


def test_a_persons_bad_input_fails_their_run_and_alerts_nobody(site):
    runs = [
        site.execute(site.start(deployment, **parameters))
        for deployment, parameters in [
            ("backfill", {"start": "2026-13-01", "end": "2026-12-02"}),
            ("backfill", {"strat": "2026-12-01"}),
            ("backfill", {"start": "2026-12-09", "end": "2026-12-02"}),
            ("nightly", {"account": "ue"}),
            ("feeds-release", {"marketplace": "XX"}),
        ]
    ]
    assert {run["state_type"] for run in runs} == {"FAILED"}
    words = [
        "'2026-13-01' is not a date",
        "strat",
        "is after the end date",
        "no account 'ue'",
        "'XX' is not a marketplace",
    ]
    assert [word in run["state"]["message"] for word, run in zip(words, runs, strict=True)] == [True] * 5
    assert alerts(site) == []


def test_each_new_cause_alerts_and_a_repeat_with_other_figures_does_not(site):
    def record():
        run = site.execute(site.start("feeds-price"))
        return run["state_name"], run["state"]["message"]

    site.prices.unlink(missing_ok=True)
    assert site.execute(site.start("feeds-price", account="ue"))["state_name"] == "BadInput"
    missing = site.execute(site.scheduled_runs("feeds-price")[0])
    site.prices.write_text("sku,marketplace,price\nA,DE,cheap\n")
    first = record()
    site.prices.write_text("sku,marketplace,price\nB,DE,9.99\nA,DE,cheap\n")
    again = record()

    assert (missing["state_name"], first[0], again[0]) == ("Failed", "Failed", "StillFailing")
    assert first[1] != again[1]
    titles, bodies = zip(*alerts(site, 2), strict=True)
    assert titles == ("feeds-price ended Failed",) * 2
    assert "prices.csv" in bodies[0] and "cheap" not in bodies[0] and "cheap" in bodies[1]


def test_a_cause_alerts_again_after_a_day(site, shared_prefect):
    def hours_later(hours):
        backdate(shared_prefect, "automation", site.named("automations")[AUTOMATION]["id"], 48, "updated")
        backdate(shared_prefect, "flow_run", first["id"], hours, "end_time")
        site.prices.write_text(f"sku,marketplace,price\nA,DE,cheap{'!' * hours}\n")
        return site.execute(site.start("feeds-listing", record="price"))["state_name"]

    site.prices.write_text("sku,marketplace,price\nA,DE,cheap\n")
    first = site.execute(site.start("feeds-listing", record="price"))
    assert [hours_later(23), hours_later(25)] == ["StillFailing", "Failed"]
    assert len(alerts(site, 2)) == 2


def test_a_failure_that_the_automation_may_have_missed_mutes_nothing(site):
    def fail():
        return site.execute(site.start("failing", message="missed"))["state_name"]

    def save(**changes):
        fields = {key: ours[key] for key in ("name", "description", "trigger", "actions")}
        site.put(f"/automations/{ours['id']}", json=fields | changes)

    ours = site.named("automations")[AUTOMATION]
    # An older release's automation has one plain trigger, which may have dropped these failures.
    save(trigger={"type": "event", "posture": "Reactive", "expect": ["nothing"]})
    before_the_deploy = [fail(), fail()]
    save()
    # The server loads a saved automation a moment later.
    wait_until(lambda: site.fake_run("feeds-resume", "CRASHED", "Crashed") or site.hook.bodies, pause=0.5)
    alerts(site)
    assert [*before_the_deploy, fail()] == ["Failed"] * 3 and len(alerts(site, 1)) == 1


def test_bad_parameters_on_a_schedule_alert(site):
    for name in ("strat", "start"):
        site.edit_deployment("backfill", parameters={name: "yesterday"})
        assert site.execute(site.scheduled_runs("backfill")[0])["state_name"] == "Failed"
    site.edit_deployment("backfill", parameters={})
    assert [title for title, _ in alerts(site, 2)] == ["backfill ended Failed"] * 2


def test_a_bad_block_and_a_database_that_is_down_each_alert_once_whoever_starts_the_run(site):
    def twice():
        return [site.execute(site.start("feeds-explain"))["state_name"] for _ in range(2)]

    site.edit_block("sellerflow", timezone="Mars")
    assert twice() == ["Failed", "StillFailing"]
    site.edit_block("sellerflow", timezone="UTC")
    connection = site.named("block_documents")["sellerflow-warehouse"]["data"]["connection_info"]
    site.edit_block("sellerflow-warehouse", connection_info=connection | {"port": free_port()})
    assert twice() == ["Failed", "StillFailing"]
    site.edit_block("sellerflow-warehouse", connection_info=connection)
    [(_, block), (_, database)] = alerts(site, 2)
    assert "timezone" in block and "Postgres" in database


def test_a_new_cause_leads_the_alert_however_long_the_message_and_a_bug_alerts_once(site):
    def fail(message, **more):
        return site.execute(site.start("failing", message=message, **more))["state"]

    known = "\n".join(f"{letter * 200} failed" for letter in "abcdefghi")
    fail(known)
    longer = fail(f"{known}\n{'z' * 200} failed")
    rows = "a.csv cannot be used:" + "\n  row {0} is bad" * 150 + "\n  it ends early"
    long_ones = [fail(rows.format(row))["name"] for row in (1, 2)]
    bugs = [fail(secret, ours=False)["name"] for secret in ("hunter2", "hunter3")]

    assert len(longer["message"]) < 2100 and longer["message"].endswith("log has the rest.")
    assert bugs == long_ones == ["Failed", "StillFailing"]
    _, new, _, bug = [body for _, body in alerts(site, 4)]
    assert new.startswith("```\nzzz") and "KeyError at faulty_flows.py" in bug and "hunter" not in bug


def test_each_kind_of_crash_alerts_once(site):
    kinds = [
        "Process exited with status code: 1.",
        "Process exited with status code: -9.",
        "Failed to submit flow run to infrastructure: {}",
    ]
    varying = [f"no container for {uuid4()}", "<Connection at 0x7f3a2c1d90>", "<Connection at 0x7f3a2c5e10>"]
    for message in [*kinds[:2] * 2, *map(kinds[2].format, varying)]:
        site.fake_run("feeds-audit", "CRASHED", "Crashed", message)
    bodies = [body for _, body in alerts(site, 3)]
    assert [sum(kind.removesuffix("{}") in body for body in bodies) for kind in kinds] == [1, 1, 1]


def test_a_narrowed_run_cancels_no_scheduled_run_and_a_whole_one_does(site, shared_prefect):
    run = site.scheduled_runs("feeds-audit")[0]
    backdate(shared_prefect, "flow_run", run, 1, "expected_start_time")
    site.execute(site.start("feeds-audit", account="eu"))
    assert site.run(run)["state_type"] == "SCHEDULED"
    site.execute(site.start("feeds-audit", account=""))
    assert site.run(run)["state_type"] == "CANCELLED"

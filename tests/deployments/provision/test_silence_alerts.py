"""The automations that wait: for a run that never ends, and to resend an alert. Prefect waits 10 s at least."""

import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from sellerflow.settings.schedules import Schedules
from tests.support.commands import wait_until
from tests.support.prefect.provisioning import alerts_titled, provisioned, seller
from tests.support.servers.webhooks import WEBHOOK_SECRET, serve_webhook


@pytest.fixture(scope="module")
def seen(shared_prefect):
    """What two channels got, one of which refused at first, while feeds-send never ran, then failed, then stopped."""
    seen, log = SimpleNamespace(), shared_prefect.home / "server.log"
    log_start = log.stat().st_size
    with ExitStack() as stack:
        steady, flaky = serve_webhook(stack), serve_webhook(stack)
        flaky.status = 401
        site = stack.enter_context(provisioned(shared_prefect.url))
        schedules = dict.fromkeys(Schedules.model_fields.keys() - {"sender"}, "off")
        automations = {"resend_after": "10s", "silent_after": {"sender": "10s"}}
        site.deploy(
            seller(alerts={"urls": [steady.url, flaky.url]}, automations=automations, schedules=schedules)
        )

        seen.refusals = wait_until(lambda: alerts_titled(steady, "an alert was refused"))
        # The alert itself, the news of its refusal, and then a resend, which must be resent in its turn.
        wait_until(lambda: len(flaky.refused) >= 3)
        flaky.status = 200
        wait_until(lambda: alerts_titled(flaky, "runs stopped"))
        seen.before_any_run = steady.titles
        earlier, steady.accepted = steady.accepted, []

        # For longer than the silence limit and the pause before a resend.
        until = time.monotonic() + 13
        while time.monotonic() < until:
            site.fake_run("feeds-send", "FAILED", "Failed", "SKU @everyone <!channel> was refused")
            site.fake_run("nightly", "FAILED", "StillQueued")
            time.sleep(3)
        seen.while_failing = list(zip(steady.titles, steady.bodies, strict=True))
        seen.resends = alerts_titled(flaky, "runs stopped")

        def silent_despite_runs_by_hand():
            site.fake_run("feeds-send", "COMPLETED", "Completed", tags=())
            return alerts_titled(steady, "feeds-send is silent")

        seen.during_runs_by_hand = wait_until(silent_despite_runs_by_hand, seconds=60, pause=2)
        alerts = [*earlier, *steady.accepted, *flaky.accepted, *flaky.refused]
        events = site.events(event={"prefix": ["prefect.automation."]})
        seen.texts = {
            "alerts": str(alerts),
            "events": str(events),
            "log": log.read_bytes()[log_start:].decode(),
        }
    return seen


def test_a_deployment_that_never_ran_alerts_once_and_the_other_channel_hears_of_a_refusal(seen):
    assert seen.before_any_run == ["feeds-send is silent", "an alert was refused"]
    [refusal] = seen.refusals
    assert "sellerflow-alerts-2" in refusal and "feeds-send is silent" in refusal


def test_a_refused_alert_is_resent_until_the_channel_takes_it_and_no_longer(seen):
    assert len(seen.resends) == 1


def test_failing_again_and_again_alerts_once_without_mentions_and_a_queued_report_never(seen):
    [(title, body)] = seen.while_failing
    assert title == "feeds-send ended Failed" and "was refused" in body
    assert "@everyone" not in body and "<!channel" not in body


def test_runs_by_hand_do_not_hide_that_the_scheduled_ones_have_stopped(seen):
    assert len(seen.during_runs_by_hand) == 1


def test_a_refusal_puts_the_channels_url_in_no_alert_event_or_log(seen):
    assert "prefect.automation.action.failed" in seen.texts["events"]
    assert [place for place, text in seen.texts.items() if WEBHOOK_SECRET in text] == []

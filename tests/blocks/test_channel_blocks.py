"""Channel blocks as the server's automations find them, and deploys around a bad block."""

import os
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest
from prefect.blocks.notifications import SlackWebhook
from prefect.events import Event

from blocks.channels import channel_block, check_channel_url
from blocks.stored import settings_for_worker
from sellerflow.errors import BadBlock
from sellerflow.settings import parse_settings
from tests.support.commands import wait_until
from tests.support.prefect.full_settings import CREDENTIALS, FILE, TWO
from tests.support.prefect.workers import ROOT
from tests.support.shop import merged

DISCORD = "https://discord.com/api/webhooks/1234/abcd"
MISTYPED = "hooks.slack.com/services/T0/B0/mistypedsecret"


async def posted_thread(block, webhook):
    """Send through a Discord block to a local webhook, and return the thread that the request named."""
    paths = []

    class Recording(webhook.RequestHandlerClass):
        def do_POST(self):
            paths.append(self.path)
            super().do_POST()

    webhook.RequestHandlerClass = Recording
    (service,) = block._apprise_client
    service.notify_url = webhook.http_url
    await block.anotify(body := "```\nrow 3:\n# a comment\nis no price\n```", "title")
    assert webhook.accepted[-1]["embeds"][0]["description"] == body
    return parse_qs(urlsplit(paths[0]).query)["thread_id"]


@pytest.mark.parametrize(
    "url",
    [
        f"{DISCORD}?thread_id=55",
        f"{DISCORD.replace('discord.com', 'canary.discord.com')}/?wait=true&thread_id=55",
        "discord://1234/abcd?thread_id=55",
    ],
)
async def test_a_pasted_discord_webhook_posts_to_its_thread(webhook, url):
    (checked,) = parse_settings({"alerts": {"urls": [url]}}).alerts.urls
    assert await posted_thread(channel_block(checked), webhook) == ["55"]
    assert check_channel_url(checked.get_secret_value()) == (checked.get_secret_value(), "")


async def test_an_automations_block_posts_to_the_thread_from_the_file_or_the_form(blocks, webhook):
    await blocks.deploy(FILE | {"alerts": {"urls": [f"{DISCORD}?thread_id=55"]}})
    async with blocks.client():
        assert await posted_thread(await SlackWebhook.aload("sellerflow-alerts-1"), webhook) == ["55"]
        blocks.edit_block("sellerflow-alerts-1", url=f" {DISCORD}?thread_id=66 ")
        await settings_for_worker()
        assert await posted_thread(await SlackWebhook.aload("sellerflow-alerts-1"), webhook) == ["66"]


async def test_a_server_with_prefects_own_logging_leaks_no_url_that_a_run_has_seen(blocks, shared_prefect):
    await blocks.deploy(FILE)
    blocks.edit_block("sellerflow-alerts-1", url=MISTYPED)
    async with blocks.client():
        first, again = await settings_for_worker(), await settings_for_worker()
    assert first.alerts.urls == again.alerts.urls and first.origin.channels == again.origin.channels

    block = blocks.named("block_documents")["sellerflow-alerts-1"]["id"]
    automation = {
        "name": "mistyped",
        "trigger": {"type": "event", "posture": "Reactive", "expect": ["mistyped.test"], "threshold": 1},
        "actions": [{"type": "send-notification", "block_document_id": block, "body": "text"}],
    }
    automation = blocks.post("/automations/", json=automation).json()["id"]

    def refused():
        blocks.post("/events", json=[trigger_event()])
        return blocks.events(
            event={"name": ["prefect.automation.action.failed"]},
            resource={"id": [f"prefect.automation.{automation}"]},
        )

    events = wait_until(refused, pause=1)
    blocks.delete(f"/automations/{automation}")
    log = (shared_prefect.home / "server.log").read_text()
    assert "unusable://" in log and "mistypedsecret" not in f"{log} {events} {blocks.events()}"


def trigger_event():
    return Event(event="mistyped.test", resource={"prefect.resource.id": "test"}).model_dump(mode="json")


@pytest.mark.slow
def test_our_logging_for_a_server_keeps_its_warnings_and_shows_no_url():
    program = (
        "import logging; from prefect.blocks.notifications import SlackWebhook; "
        f"SlackWebhook(url={MISTYPED!r}); logging.getLogger('prefect.server.x').warning('a warning')"
    )
    environment = os.environ | {"PREFECT_LOGGING_SETTINGS_PATH": str(ROOT / "deployments/server-logging.yml")}
    log = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    ).stderr
    assert "a warning" in log and "mistypedsecret" not in log


async def test_a_deploy_goes_on_around_bad_blocks_and_never_breaks_a_good_one(blocks):
    await blocks.deploy(TWO)
    blocks.edit_block("eu", marketplaces=["DX"], feed_mode="off")
    blocks.edit_block("sellerflow-alerts-1", url=MISTYPED)
    values = merged(TWO, {"accounts": {"na_1": {"ads": {"refresh_token": "Atzr|new"}}}})
    changes = await blocks.deploy(values)
    assert [line.split()[2] for line in changes.unusable] == [
        "sellerflow-account/eu",
        "slack-webhook/sellerflow-alerts-1",
    ]
    assert blocks.data()["na--1"]["ads__refresh_token"] == "Atzr|new" and "mistypedsecret" not in str(changes)

    blocks.edit_block("na--1", without=["sp_api"])
    before = blocks.data()
    with pytest.raises(
        BadBlock, match=r"nothing was deployed.*sellerflow-account/na--1.*without lists sp_api"
    ):
        await blocks.deploy(merged(values, {"accounts": {"na_1": {"sp_api": CREDENTIALS}}}))
    assert blocks.data() == before

import re
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import SecretStr

from blocks.channels import channel_block
from sellerflow.alerts.messages import compose_message
from sellerflow.alerts.pending import PendingAlerts
from sellerflow.errors import SettingsError
from sellerflow.health.verdict import Health, State, Verdict
from sellerflow.settings import parse_settings

SLACK = "https://hooks.slack.com/services/T000/B000/s3cret"
DISCORD = "https://discord.com/api/webhooks/1234/s3cret"
HOSTILE = "@everyone @here <!channel> !here> <@U1> <@&12> @12 <https://a.test|b> \n``` *b* [a](b)"


def message_of(texts):
    verdicts = [
        Verdict(kind="feeds", subject=f"{n}{text}", state=State.STALE, reason=text, last_error=text, fix=text)
        for n, text in enumerate(texts)
    ]
    return compose_message(PendingAlerts(opened=verdicts), Health(datetime(2026, 1, 1, tzinfo=UTC), ()))


@pytest.mark.parametrize("url", [SLACK, f"{SLACK}?blocks=yes", DISCORD, f"{DISCORD}?format=markdown"])
async def test_outside_text_mentions_nobody_in_what_slack_and_discord_receive(webhook, url):
    block = channel_block(SecretStr(url))
    (service,) = block._apprise_client
    service.webhook_url = service.notify_url = webhook.http_url
    message = message_of([HOSTILE])
    await block.anotify(message.body, message.title)
    (payload,) = webhook.accepted
    assert "everyone" in str(payload)
    assert not re.search(r"@[\w&]|<|allow_mentions", str(payload))


@settings(max_examples=25)
@given(st.lists(st.tuples(st.text() | st.just(HOSTILE), st.integers(1, 400)), min_size=1, max_size=30))
def test_any_message_fits_discord_and_stays_one_code_block(parts):
    message = message_of([text * times for text, times in parts])
    assert len(message.title) + len(message.body) < 1900
    assert message.body.startswith("```\n") and message.body.endswith("\n```")
    assert message.body.count("``") == 2
    left_out = len(parts) - len(message.included)
    assert message.included and (f"And {left_out} more" in message.body) == bool(left_out)


@pytest.mark.parametrize(
    "alerts",
    [
        {"urls": ["s3cret"]},
        {"urls": ["https://hooks.slack.com/services/T000/s3cret"]},
        {"urls": ["http://127.0.0.1/s3cret"]},
        {"urls": [f"json://127.0.0.1/s3cret, {SLACK}"]},
        {"heartbeat_url": "hc.test/s3cret"},
        {"heartbeat_url": "https://hc.test:s3cret/"},
    ],
)
def test_a_url_that_cannot_work_is_refused_without_being_shown(alerts):
    with pytest.raises(SettingsError, match=rf"^alerts\.{next(iter(alerts))}: ") as refusal:
        parse_settings({"alerts": alerts})
    assert "s3cret" not in str(refusal.value)


def test_a_webhook_pasted_twice_or_from_a_test_build_of_discord_is_one_channel():
    urls = [f" {DISCORD}\n", DISCORD.replace("discord.com/api", "ptb.discord.com/api/v10")]
    assert parse_settings({"alerts": {"urls": urls}}).alerts.urls == [SecretStr(DISCORD)]

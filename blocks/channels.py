"""Alert channels as Prefect notification blocks."""

import logging
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from apprise import Apprise
from prefect.blocks.abstract import NotificationError
from prefect.blocks.notifications import SlackWebhook
from pydantic import SecretStr

from sellerflow.alerts.channels import Channel
from sellerflow.alerts.delivery import NotDelivered
from sellerflow.alerts.messages import Message
from sellerflow.errors import SettingsError
from sellerflow.settings.alerts import channel_url

MASK = "********"
"""What a form sends back for an unchanged secret. If the secret was removed meanwhile, the server stores this."""

# Apprise logs any URL that it cannot use, but hides a parameter called key. A mistyped URL is stored there.
_UNUSABLE_URL_PREFIX = "unusable://url?key="


class CheckedUrl(NamedTuple):
    url: str
    """What to store in the block. The server's automations pass it to Apprise without a check."""
    fault: str = ""


def check_channel_url(text: object) -> CheckedUrl:
    if not isinstance(text, str) or text in ("", MASK):
        return CheckedUrl("", "its URL is empty")
    typed = (
        unquote(text.removeprefix(_UNUSABLE_URL_PREFIX)) if text.startswith(_UNUSABLE_URL_PREFIX) else text
    )
    hidden = _UNUSABLE_URL_PREFIX + quote(typed, safe="")
    try:
        url = channel_url(SecretStr(typed))
    except ValueError:
        return CheckedUrl(hidden, "its URL is not one whole Slack or Discord webhook, nor one Apprise URL")
    if not _apprise_accepts(url):
        return CheckedUrl(hidden, "its URL names no service that Apprise has, or lacks a part")
    return CheckedUrl(url.get_secret_value())


def _apprise_accepts(url: SecretStr) -> bool:
    # Silence these loggers, which quote URLs. Apprise's warnings are then re-enabled, as `send` reads them.
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).propagate = False
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Apprise.instantiate(url.get_secret_value()) is not None
    except Exception:
        # Each service has its own parser, which may raise anything, and may quote the URL in the error.
        return False
    finally:
        logging.getLogger("apprise").setLevel(logging.WARNING)


def channel_block(url: SecretStr) -> SlackWebhook:
    """The block for one of `alerts.urls`.

    `SlackWebhook` passes any URL to Apprise, and is the only built-in block that reports a refused message.

    Raises:
        SettingsError: if Apprise has no service that takes the URL.
    """
    if not _apprise_accepts(url):
        raise SettingsError(
            f"alerts.urls: Apprise cannot use the URL of channel {Channel(url).label}. "
            "Check its service name and its parts against https://appriseit.com/services/"
        )
    return SlackWebhook(url=url)


async def send(channel: Channel, message: Message) -> None:
    if channel.fault:
        raise NotDelivered(channel.fault)
    block = channel_block(channel.url)
    try:
        with block.raise_on_failure():
            await block.anotify(message.body, message.title)
    except NotificationError as error:
        # Only the status is taken from Apprise's log, since the rest may quote the URL.
        status = re.search(r"error=([1-5][0-9]{2})\b", error.log)
        raise NotDelivered(
            f"it answered {status[1]}" if status else "it could not be reached, or refused the message"
        ) from None

"""Alert channels as Prefect notification blocks."""

import logging
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from apprise import Apprise
from prefect.blocks.abstract import NotificationError
from prefect.blocks.notifications import SlackWebhook
from pydantic import SecretStr

from sellerflow.alerts.channels import Channel, label_of
from sellerflow.alerts.delivery import NotDelivered
from sellerflow.alerts.messages import Message
from sellerflow.errors import SettingsError
from sellerflow.settings.alerts import channel_url

MASK = "********"
"""A form sends this back for a secret, and the server stores it if the secret has gone in the meantime."""

# Apprise logs a URL that it cannot use, but never the value of a parameter called key.
_UNUSABLE_URL_PREFIX = "unusable://url?key="


class CheckedUrl(NamedTuple):
    url: str
    """What the block should hold, since the server hands that to Apprise unchecked."""
    fault: str = ""


def check_channel_url(text: object) -> CheckedUrl:
    """Check what was typed into a channel's block."""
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
    # These logs quote the URLs that they cannot use or reach. `send` reads a status from Apprise's warnings.
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).propagate = False
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Apprise.instantiate(url.get_secret_value()) is not None
    except Exception:
        # Each service has a parser of its own, whose error may quote the URL too.
        return False
    finally:
        logging.getLogger("apprise").setLevel(logging.WARNING)


def channel_block(url: SecretStr) -> SlackWebhook:
    """The block for one of `alerts.urls`.

    `SlackWebhook` hands any URL to Apprise, and is the one built-in block that reports a refusal.

    Raises:
        SettingsError: if Apprise has no service that takes the URL.
    """
    if not _apprise_accepts(url):
        raise SettingsError(
            f"alerts.urls: Apprise cannot use the URL of channel {label_of(url)}. "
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

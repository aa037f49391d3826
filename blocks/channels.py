"""Alert channels as Prefect notification blocks."""

import logging
import re

from apprise import Apprise
from prefect.blocks.abstract import NotificationError
from prefect.blocks.notifications import SlackWebhook
from pydantic import SecretStr

from sellerflow.errors import SettingsError
from sellerflow.health.channels import Channel, label_of
from sellerflow.health.delivery import NotDelivered
from sellerflow.health.messages import Message


def channel_block(url: SecretStr) -> SlackWebhook:
    """The block for one of `alerts.urls`.

    `SlackWebhook` hands any URL to Apprise, and is the one built-in block that reports a refusal.

    Raises:
        SettingsError: if Apprise has no service that takes the URL.
    """
    # These logs quote the URLs that they cannot use or reach.
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).propagate = False
        logging.getLogger(name).setLevel(logging.WARNING)
    if not Apprise.instantiate(url.get_secret_value()):
        raise SettingsError(
            f"alerts.urls: Apprise cannot use the URL of channel {label_of(url)}. "
            "Check its service name and its parts against https://appriseit.com/services/"
        )
    return SlackWebhook(url=url)


async def send(channel: Channel, message: Message) -> None:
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

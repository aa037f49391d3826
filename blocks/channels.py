"""Alert channels as Prefect notification blocks."""

import logging

from apprise import Apprise
from prefect.blocks.notifications import SlackWebhook
from pydantic import SecretStr

from sellerflow.errors import SettingsError


def channel_block(url: SecretStr) -> SlackWebhook:
    """The block for one of `alerts.urls`.

    `SlackWebhook` hands any URL to Apprise, and is the one built-in block that reports a refusal.

    Raises:
        SettingsError: if Apprise has no service that takes the URL.
    """
    # Apprise's log quotes the URLs that it cannot use or reach.
    logging.getLogger("apprise").propagate = False
    if not Apprise.instantiate(url.get_secret_value()):
        raise SettingsError(
            "alerts.urls: Apprise cannot use one of the URLs. Check its service name and its parts "
            "against https://appriseit.com/services/"
        )
    return SlackWebhook(url=url)

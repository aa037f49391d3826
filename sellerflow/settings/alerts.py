"""The `[alerts]` table."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, field_validator

from sellerflow.settings.fields import Table

_PASTED = re.compile(
    r"https://(hooks\.slack(-gov)?\.com/services(/[a-z0-9]+){3}"
    r"|hooks\.slack\.com/(workflows|triggers)(/[\w-]+){3,}"
    r"|discord(app)?\.com/api/webhooks/[0-9]+/[\w-]+)/?(\?\S+)?",
    re.IGNORECASE | re.ASCII,
)
_APPRISE = re.compile(r"(?!https?:)[a-z0-9]+://[^\r\n]*", re.IGNORECASE)
_DISCORD_VARIANT = re.compile(r"^https://(?:(?:ptb|canary)\.)?discord\.com/api/(?:v[0-9]+/)?")
_DISCORD_THREAD = re.compile(
    r"^((?:https://discord(?:app)?\.com/|discord://)\S*[?&])thread_id=", re.IGNORECASE
)


def channel_url(secret: SecretStr) -> SecretStr:
    """Check a channel's URL, and return it in the form that Apprise expects."""
    # Only the shape is checked: loading Apprise's services takes most of a second, which `status` cannot spare.
    url = _DISCORD_VARIANT.sub("https://discord.com/api/", secret.get_secret_value().strip())
    if not (_PASTED.fullmatch(url) or _APPRISE.fullmatch(url)) or re.search(r"[\s,]\w+://", url):
        raise ValueError(
            "each must be one whole Slack or Discord webhook, or one Apprise URL. "
            "For a webhook of your own, write jsons://HOST/PATH (json:// without TLS)"
        )
    # Apprise calls Discord's thread_id `thread`. Without fields=no, it splits a thread's message at each line with a #.
    return SecretStr(_DISCORD_THREAD.sub(r"\1fields=no&thread=", url))


def _heartbeat_url(secret: SecretStr) -> SecretStr:
    url = secret.get_secret_value().strip()
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or " " in url or not url.isprintable():
        raise ValueError("must be an http or https URL")
    return SecretStr(url)


class AlertsSettings(Table):
    urls: list[Annotated[SecretStr, AfterValidator(channel_url)]] = Field(default=[])
    """Where alerts go: Slack or Discord webhooks as pasted, or any Apprise URL."""
    heartbeat_url: Annotated[SecretStr, AfterValidator(_heartbeat_url)] | None = None
    """Pinged after each freshness check that finished and delivered its alerts."""

    @field_validator("urls", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("urls")
    @classmethod
    def _each_once(cls, urls: list[SecretStr]) -> list[SecretStr]:
        return list(dict.fromkeys(urls))

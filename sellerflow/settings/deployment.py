"""The `[pool]`, `[automations]` and `[server]` tables, which `sellerflow deploy` and `sellerflow up` read."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from sellerflow.settings.fields import Duration, Interval, Table

LOOPBACK = ["127.0.0.1", "localhost"]


def _at_least_ten_seconds(duration: timedelta) -> timedelta:
    if duration < timedelta(seconds=10):
        raise ValueError("must be at least 10 seconds, the shortest silence that Prefect can watch for")
    return duration


AutomationDelay = Annotated[Duration, AfterValidator(_at_least_ten_seconds)]


class PoolSettings(Table):
    name: str = Field(default="sellerflow", pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=100)
    """The work pool that the deployments run on. Read by sellerflow deploy."""
    type: str = Field(default="process", pattern=r"^[a-z0-9][a-z0-9:-]*$")
    """Its type, such as process, docker or kubernetes. Read by sellerflow deploy."""
    image: str | None = Field(default=None, pattern=r"^\S+$")
    """For a pool that starts containers, an image with sellerflow installed. Read by sellerflow deploy."""
    free_plan: bool = False
    """Keep to Prefect Cloud's free plan: no pool, five deployments and five automations. Read by sellerflow deploy."""
    run_per_account: bool = False
    """Give each account a run of its own, for the night and for feeds, so that workers share them. Needs redis_url."""
    accounts_at_once: int = Field(default=10, ge=1, le=1000)
    """With run_per_account, how many accounts' runs one night or feed run has going at a time."""
    take_over_after: Interval = timedelta(minutes=1)
    """With run_per_account, how long a run waits for a worker to take its accounts, before it does them itself."""

    @property
    def needs_worker(self) -> bool:
        return not self.type.endswith((":push", ":managed"))


class SilentAfter(Table):
    nightly: AutomationDelay = timedelta(hours=30)
    """Alert when no nightly run has ended for this long. Read by sellerflow deploy."""
    backfill: AutomationDelay = timedelta(hours=5)
    """The same for the backfill, whose runs may wait hours for a report."""
    freshness: AutomationDelay = timedelta(hours=2, minutes=30)
    """The same for the freshness check."""
    sources: AutomationDelay = timedelta(hours=2, minutes=30)
    """The same for each recording of stock, prices or listings."""
    sender: AutomationDelay = timedelta(minutes=45)
    """The same for the feed sender."""
    audit: AutomationDelay = timedelta(hours=36)
    """The same for the audit."""


class AutomationSettings(Table):
    silent_after: SilentAfter = SilentAfter()
    lost_after: AutomationDelay = timedelta(minutes=10)
    """Crash a run after this long without its 3-minute heartbeat. Read by sellerflow deploy."""
    resend_after: AutomationDelay = timedelta(minutes=15)
    """The pause before an automation's refused alert is sent again. Read by sellerflow deploy."""


def _password(secret: SecretStr) -> SecretStr:
    # Prefect's server fails on any other character when it compares passwords.
    if not re.fullmatch(r"[ -~]+", password := secret.get_secret_value().strip()):
        raise ValueError("must be ASCII letters, digits or punctuation, and not empty")
    return SecretStr(password)


def _host(name: str) -> str:
    if not re.fullmatch(r"\*|(\*\.)?[a-z0-9._-]+", name := name.lower()):
        raise ValueError('must be names such as "localhost" or "*.example.com", with no http:// and no port')
    return name


class ServerSettings(Table):
    # It concerns this machine alone, so no block holds it.
    password: Annotated[SecretStr, AfterValidator(_password)] | None = None
    """The password of the user admin on the server that sellerflow up starts. Absent: none is asked for."""
    allowed_hosts: list[Annotated[str, AfterValidator(_host)]] | None = None
    """The names under which that server answers, besides 127.0.0.1. Absent: any name."""
    keep_days: int = Field(default=30, ge=1, le=36500)
    """How long that server keeps a finished run, with its logs and artifacts."""

"""The alert channels, and the record of whether each delivers."""

import hashlib
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from pydantic import SecretStr

from sellerflow.health.verdict import ALERTS, Health, State, Verdict
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)

NO_CHANNEL = Verdict(
    kind=ALERTS,
    subject="channels",
    state=State.NOTICE,
    reason="no alert channel is set, so nobody hears of a problem",
    fix="Add a webhook to alerts.urls, and run `sellerflow alerts test`.",
)


@dataclass(frozen=True)
class Channel:
    url: SecretStr
    position: int = 1
    """Its place in `alerts.urls`, from 1."""
    block: str = ""
    """The block that it was read from, on a worker."""
    fault: str = ""
    """Why that block cannot be used. Empty if it can."""

    @property
    def place(self) -> str:
        return f"the block {self.block}" if self.block else f"entry {self.position} of alerts.urls"

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.url.get_secret_value().encode()).hexdigest()[:12]

    @property
    def label(self) -> str:
        """Such as `slack 3fa2c1`. The host is left out, because many Apprise URLs have a token there."""
        service, _, rest = (self.url.get_secret_value() or "unusable").lower().partition("://")
        if service == "https":
            service = "discord" if rest.startswith("discord") else "slack"
        return f"{service} {self.fingerprint[:6]}"

    def __str__(self) -> str:
        return f"channel {self.label} ({self.place})"


@dataclass(frozen=True)
class ChannelRecord:
    channel: Channel
    first_seen_at: datetime | None = None
    last_delivered_at: datetime | None = None
    failing_since: datetime | None = None
    last_error: str = ""

    @property
    def verdict(self) -> Verdict:
        channel = self.channel
        verdict = partial(
            Verdict, kind=ALERTS, subject=f"channel {channel.label}", last_good=self.last_delivered_at
        )
        if channel.fault:
            reason = f"{channel.place} cannot be used: {channel.fault}"
            return verdict(state=State.STALE, reason=reason, fix="Correct it under Blocks in the Prefect UI.")
        if self.failing_since:
            return verdict(
                state=State.STALE,
                reason="it does not deliver",
                since=self.failing_since,
                last_error=self.last_error,
                fix=f"Correct {channel.place}"
                + (" in the Prefect UI." if channel.block else ", and run `sellerflow alerts test`."),
            )
        if self.last_delivered_at:
            return verdict(state=State.HEALTHY)
        return verdict(
            state=State.NOTICE, reason="nothing was sent to it yet", fix="Run `sellerflow alerts test`."
        )


def configured_channels(settings: Settings) -> list[Channel]:
    blocks = settings.origin.channels
    return [
        Channel(url, position, *(blocks[position - 1] if blocks else ()))
        for position, url in enumerate(settings.alerts.urls, 1)
    ]


async def read_channels(runtime: Runtime) -> list[ChannelRecord]:
    """Each channel of the settings, with when it last delivered and whether it is failing."""
    stored = {row.fingerprint: row[1:] for row in await runtime.warehouse.fetch(_SQL["read"])}
    channels = configured_channels(runtime.settings)
    return [ChannelRecord(channel, *stored.get(channel.fingerprint, ())) for channel in channels]


async def with_channels(runtime: Runtime, health: Health) -> Health:
    """`health` with a verdict on each channel, or a notice that there is none."""
    verdicts = [record.verdict for record in await read_channels(runtime)] or [NO_CHANNEL]
    return replace(health, verdicts=(*health.verdicts, *verdicts))


async def register_channel(db: Session | Warehouse, channel: Channel, now: datetime) -> None:
    await db.execute(_SQL["register"], fingerprint=channel.fingerprint, label=channel.label, now=now)


async def record_delivery(db: Session | Warehouse, channel: Channel, error: str, now: datetime) -> None:
    """Record an attempt to deliver. An empty `error` means that it succeeded."""
    await register_channel(db, channel, now)
    statement = _SQL["failed" if error else "delivered"]
    await db.execute(statement, fingerprint=channel.fingerprint, error=error, now=now)

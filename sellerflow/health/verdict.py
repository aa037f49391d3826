"""What a freshness check says about one source, and about all of them."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from typing import Self

import msgspec

ALERTS = "alerts"
"""The kind of a verdict on an alert channel."""


class State(StrEnum):
    HEALTHY = "healthy"
    NOTICE = "notice"
    """Worth knowing, and no alarm: the exit status stays 0."""
    STALE = "stale"


@dataclass(frozen=True, kw_only=True)
class Verdict:
    kind: str
    """A connector's name, or `feeds`, `stock`, `credentials`, `settings`, `database` or `alerts`."""
    account: str = ""
    marketplace: str = ""
    subject: str
    """What is judged, such as `SP campaigns` or `price`. It is part of `name`, so it must not vary between checks."""
    state: State
    reason: str = ""
    """What is wrong or worth knowing."""
    fix: str = ""
    """What to run or change."""
    since: datetime | None = None
    """When the trouble began."""
    last_good: datetime | None = None
    last_error: str = ""
    never_loaded: bool = False
    """The source has had no good pull yet. A scheduled check waits for the first night before it alerts."""
    loss: tuple[int, date] | None = None
    """For a notice of days that can no longer be loaded: the source's id and the last of them. Reporting it ends it."""
    dedup_key: str = ""
    """A notice with a key is sent as a warning, once for each key. Any other only goes with the weekly message."""

    @property
    def name(self) -> str:
        """Names the source to people, and identifies it from one check to the next."""
        return " ".join(filter(None, (self.kind, self.account, self.marketplace, self.subject)))

    def to_json(self) -> str:
        """The form that the warehouse stores. It names `dedup_key` as earlier releases did, `occasion`."""
        fields = msgspec.to_builtins(self)
        fields["occasion"] = fields.pop("dedup_key")
        return msgspec.json.encode(fields).decode()

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = msgspec.json.decode(text)
        # Earlier releases stored no `never_loaded`, and said it only in the reason.
        fields.setdefault("never_loaded", fields.get("reason", "").startswith("never loaded"))
        return msgspec.convert(fields | {"dedup_key": fields.get("occasion", "")}, cls)


@dataclass(frozen=True)
class Health:
    checked_at: datetime
    verdicts: tuple[Verdict, ...]

    def with_state(self, state: State) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.state is state]

    @property
    def healthy(self) -> bool:
        return not self.with_state(State.STALE)

    @property
    def headline(self) -> str:
        states = [verdict.state for verdict in self.verdicts if verdict.kind != ALERTS]
        stale, healthy = states.count(State.STALE), states.count(State.HEALTHY)
        if stale:
            return f"{stale} of {stale + healthy} sources {'is' if stale == 1 else 'are'} stale"
        if not self.healthy:
            return "No source is stale, but an alert channel does not deliver"
        return f"All {healthy} sources are healthy" if healthy > 1 else "Nothing is stale"

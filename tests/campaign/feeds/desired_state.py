"""The test's own record of the values that the seller wants, and of which of them may be sent."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

FIELDS = {"inventory": "quantity", "price": "price", "listing": "item_name"}
HELD = "held"
UNLISTED = "unlisted"
FBA_ONLY = "FBA only"


class Key(NamedTuple):
    account: str
    kind: str
    marketplace: str
    """Empty for stock."""
    sku: str


@dataclass
class DesiredValue:
    """One value that the seller asked for.

    Its times are the sandbox's sequence numbers, because the injected clock may stand still between steps.
    """

    value: object
    blocked_by: str | None
    wanted_at: int
    allowed_at: float
    recorded_at: float = inf
    """When the product finished recording it. From then on, every earlier value is outdated."""


class DesiredState:
    def __init__(self, catalogue):
        self._sequence_numbers = catalogue.sequence_numbers
        self.history = defaultdict(list)
        """Every value wanted, oldest first, by key."""

    def now(self):
        return next(self._sequence_numbers)

    def want(self, values, blocked_by=None):
        """Add values. Call this before the product records them, and pass the result to `confirm` afterwards."""
        now = self.now()
        added = {
            key: DesiredValue(value, blocked_by, now, inf if blocked_by else now)
            for key, value in values.items()
        }
        for key, wanted in added.items():
            self.history[key].append(wanted)
        return added.values()

    def confirm(self, added):
        now = self.now()
        for wanted in added:
            wanted.recorded_at = now

    def allow(self, keys):
        now = self.now()
        for key in keys:
            self.history[key][-1].allowed_at = now

    def is_allowed(self, key):
        return self.history[key][-1].allowed_at < inf

    def newest(self, key):
        return self.history[key][-1].value

    def keys(self, account, kind):
        return [key for key in self.history if key[:2] == (account, kind)]

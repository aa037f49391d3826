"""Amazon's rate limits: a token bucket for each account and operation, and the listings feed's own window."""

from collections import defaultdict
from datetime import datetime, timedelta

from ..world import World

_RATES = {
    "marketplace_participations": (0.016, 15),
    "create_feed_document": (0.5, 15),
    "create_feed": (0.0083, 15),
    "get_feed": (2.0, 15),
    "get_feeds": (0.0222, 10),
    "cancel_feed": (2.0, 15),
    "get_feed_document": (0.0222, 10),
    "create_order_report": (0.0167, 15),
    "get_order_report": (2.0, 15),
    "get_order_reports": (0.0222, 10),
    "cancel_order_report": (0.0222, 10),
    "get_order_document": (0.0167, 15),
    "patch_listing": (5.0, 5),
    "get_inventory_summaries": (2.0, 2),
    "get_listing": (5.0, 5),
    "search_listings": (5.0, 5),
    "list_transactions": (0.5, 10),
    "list_payouts": (0.5, 30),
}
# A clock counts whole microseconds, so a caller that waits exactly long enough may be just short of a token.
_ROUNDING = 1e-5


class Quotas:
    def __init__(self, world: World) -> None:
        self._world = world
        self._buckets: dict[tuple[str, str], tuple[float, datetime]] = {}
        self._feeds: defaultdict[str, list[datetime]] = defaultdict(list)
        self.rates: dict[str, tuple[float, int] | None] = dict(_RATES)
        """Calls a second and burst, by operation. None is no limit."""
        self.feed_limit: int | None = 5
        self.feed_period = timedelta(minutes=5)

    def lift(self) -> None:
        """Remove every limit."""
        self.rates = dict.fromkeys(self.rates)
        self.feed_limit = None

    def take_token(self, account: str, operation: str) -> bool:
        """Take a token if the limits allow the call, and return whether they do. A refused call takes none."""
        now = self._world.now()
        if operation == "create_feed" and not self._window_has_room(account, now):
            return False
        if (limit := self.rates[operation]) is None:
            return True
        rate, burst = limit
        tokens, counted_at = self._buckets.get((account, operation), (burst, now))
        tokens = min(burst, tokens + rate * max(0, (now - counted_at).total_seconds()))
        if tokens < 1 - _ROUNDING:
            return False
        self._buckets[account, operation] = tokens - 1, now
        return True

    def count_feed(self, account: str) -> None:
        self._feeds[account].append(self._world.now())

    def _window_has_room(self, account: str, now: datetime) -> bool:
        self._feeds[account] = [at for at in self._feeds[account] if now - at < self.feed_period]
        return self.feed_limit is None or len(self._feeds[account]) < self.feed_limit

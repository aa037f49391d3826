"""Why a row does not go. The SQL function `sellerflow.feed_reason` gives the code, and this gives its meaning."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reason:
    label: str
    """Follows a count: `3 held`."""
    advice: str
    counts_as_pending: bool = False
    """Whether the row counts as pending, and so alarms if it waits too long."""


REASONS = {
    "held": Reason("held", "`sellerflow feeds release` passes them, and `feeds discard` drops them"),
    "failed": Reason(
        "out of attempts", "`sellerflow feeds release` tries them again", counts_as_pending=True
    ),
    "unlisted": Reason("not listed on Amazon", "they go once the SKU is listed"),
    "restored": Reason(
        "from a restored database",
        "Amazon may have newer values, so they wait for a newer snapshot or for `sellerflow feeds release`",
    ),
    "pilot": Reason("outside the pilot", "only the account's pilot_skus are sent"),
    "ended": Reason("with only a sale that has ended", "there is nothing to send"),
    "snapshot": Reason(
        "awaiting newer stock",
        "orders may have come since their as_of, so record a fresh snapshot",
        counts_as_pending=True,
    ),
    "unread": Reason(
        "awaiting a reading from Amazon",
        "a sender reads the SKU first, so that the guards can judge",
        counts_as_pending=True,
    ),
    "old": Reason(
        "too old to send",
        "their as_of, or else the file's time, is unknown or older than feeds.max_stock_age",
        counts_as_pending=True,
    ),
    "price": Reason(
        "awaiting their prices",
        "a restock goes once Amazon has answered the SKU's prices",
        counts_as_pending=True,
    ),
    "paused": Reason("paused", "`sellerflow feeds resume` ends the pause", counts_as_pending=True),
    "shadow": Reason("in shadow mode", 'they go once feed_mode is "live"', counts_as_pending=True),
    "off": Reason("with feeds off", 'they go once feed_mode is "live"', counts_as_pending=True),
    "sender": Reason("ready", "the next sender takes them, as Amazon's quota allows", counts_as_pending=True),
    # The rows below have nothing left to send.
    "fba": Reason("fulfilled by Amazon", "such a SKU gets no quantity"),
    "rejected": Reason(
        "rejected", "they go again when they change, or after `sellerflow feeds release --rejected`"
    ),
    "unanswered": Reason("with Amazon", "a later run collects the answer"),
}

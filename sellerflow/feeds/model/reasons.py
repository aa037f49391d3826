"""Why a row is not sent. The SQL function `sellerflow.feed_reason` gives the code, and this gives its text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reason:
    label: str
    """Follows a count: `3 held`."""
    advice: str
    alarms: bool = False
    """Whether `status` counts the row as pending, and so alarms if it waits too long."""


REASONS = {
    "held": Reason("held", "`sellerflow feeds release` passes them, and `feeds discard` drops them"),
    "failed": Reason("out of attempts", "`sellerflow feeds release` tries them again", alarms=True),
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
        alarms=True,
    ),
    "unread": Reason(
        "awaiting a reading from Amazon",
        "a sender reads the SKU first, so that the guards can judge",
        alarms=True,
    ),
    "old": Reason(
        "too old to send",
        "their as_of, or else the file's time, is unknown or older than feeds.max_stock_age",
        alarms=True,
    ),
    "price": Reason(
        "awaiting their prices", "a restock goes once Amazon has answered the SKU's prices", alarms=True
    ),
    "paused": Reason("paused", "`sellerflow feeds resume` ends the pause", alarms=True),
    "shadow": Reason("in shadow mode", 'they go once feed_mode is "live"', alarms=True),
    "off": Reason("with feeds off", 'they go once feed_mode is "live"', alarms=True),
    "sender": Reason("ready", "the next sender takes them, as Amazon's quota allows", alarms=True),
    # The rows below have nothing left to send.
    "fba": Reason("fulfilled by Amazon", "such a SKU gets no quantity"),
    "rejected": Reason(
        "rejected", "they go again when they change, or after `sellerflow feeds release --rejected`"
    ),
    "unanswered": Reason("with Amazon", "a later run collects the answer"),
}


def counts_as_pending(code: str | None) -> bool:
    """None is the code of a row that nothing blocks."""
    return REASONS[code or "sender"].alarms

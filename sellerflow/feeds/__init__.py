"""Stock, prices and listings: record what is wanted, and send what differs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sellerflow.feeds.model.outcome import Recorded
    from sellerflow.feeds.record.sources import enqueue

__all__ = ["Recorded", "enqueue"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Loaded on first use, because `status` needs this package and none of its file readers.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("sellerflow.feeds.record.sources"), name)

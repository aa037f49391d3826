"""Stock, prices and listings: record what the seller wants on Amazon, and send what differs.

A value is parsed by `inputs`, stored by `record` and sent by `send`. `readback` reads what Amazon shows, `status`
reports, and `controls` serves the operator. They share the tables in `store` and the types in `model`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sellerflow.feeds.model.outcome import Recorded
    from sellerflow.feeds.record.sources import enqueue

__all__ = ["Recorded", "enqueue"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Imported on first use, so that `status`, which needs this package, does not load the file readers.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("sellerflow.feeds.record.sources"), name)

"""Stock, prices and listings: record what is wanted, and send what differs."""

from sellerflow.feeds.record import Recorded
from sellerflow.feeds.sources import enqueue

__all__ = ["Recorded", "enqueue"]

"""Parsing a seller's file or rows into changes. Start at `reading.py`."""

from sellerflow.feeds.model.change import Kind

__all__ = ["Kind"]

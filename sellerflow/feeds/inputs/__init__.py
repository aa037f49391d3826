"""Wanted stock, prices and listings, read from a seller's file or from rows."""

from sellerflow.feeds.change import Change, Kind
from sellerflow.feeds.inputs.reading import Options, read_file, read_rows

__all__ = ["Change", "Kind", "Options", "read_file", "read_rows"]

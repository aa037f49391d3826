"""Wanted stock, prices and listings, read from a seller's file or from rows."""

from sellerflow.feeds.inputs.reading import Options, read_file, read_rows
from sellerflow.feeds.model.change import Change, Kind

__all__ = ["Change", "Kind", "Options", "read_file", "read_rows"]

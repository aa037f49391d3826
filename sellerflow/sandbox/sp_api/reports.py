"""The reports that were requested, and the switches that decide how they end."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from ..trade import Trade
from ..world import MARKETPLACES, Account
from .catalogue import Catalogue
from .listings_file import ListingsFile
from .orders_file import COLUMNS, Row, order_rows

ORDERS_ROLE = "Inventory and Order Tracking"
BY_ORDER_DATE = "GET_FLAT_FILE_ALL_ORDERS_DATA_BY_ORDER_DATE_GENERAL"
BY_LAST_UPDATE = "GET_FLAT_FILE_ALL_ORDERS_DATA_BY_LAST_UPDATE_GENERAL"
LISTINGS = "GET_MERCHANT_LISTINGS_ALL_DATA"
_MAX_SPAN, _HISTORY = timedelta(days=30), timedelta(days=730)
_TOO_LONG = "Date range exceeded. Report can be requested only upto 30 days"
_CHARSETS = {"JP": "Windows-31J", "AU": "UTF-8", "SG": "UTF-8"}

Ending = Literal["DONE", "CANCELLED", "FATAL"]


@dataclass
class Report:
    id: str
    account: str
    type: str
    marketplace_ids: list[str]
    start: datetime
    end: datetime
    created_at: datetime
    locale: str | None = None
    ends_at: datetime = field(init=False)
    ending: Ending = "DONE"
    file: bytes = field(default=b"", repr=False)
    charset: str = ""
    marked_gzip: bool = False

    def status(self, now: datetime) -> str:
        if now >= self.ends_at:
            return self.ending
        return "IN_PROGRESS" if self.ends_at - now <= timedelta(seconds=10) else "IN_QUEUE"


class Reports:
    """Each switch applies to the reports that are requested after it is set."""

    def __init__(self, trade: Trade, catalogue: Catalogue) -> None:
        self._trade = trade
        self.listings = ListingsFile(catalogue)
        self.all: dict[str, Report] = {}
        self.queue_time: timedelta | Callable[[Report], timedelta] = timedelta(seconds=20)
        self.as_of: Callable[[datetime], datetime] = lambda requested_at: requested_at
        """The time at which a report shows the orders."""
        self.no_data: Literal["CANCELLED", "DONE"] = "CANCELLED"
        self.ending: Callable[[Report], Ending | None] = lambda _: None
        self.fatal_text = "The report could not be generated."
        self.columns = list(COLUMNS)
        self.charset: str | None = None
        """None is the one of the account's first marketplace."""
        self.compression: Literal["gzip", "none", "only marked"] = "gzip"
        self.edit_rows: Callable[[Report, list[Row]], list[Row]] = lambda _, rows: rows
        self.edit_file: Callable[[Report, bytes], bytes] = lambda _, file: file
        """It gets the file before compression."""

    def add(self, report: Report, account: Account) -> None:
        wait = self.queue_time
        report.ends_at = report.created_at + (wait(report) if callable(wait) else wait)
        report.ending, text = self._produce(report)
        report.charset = self.charset or _CHARSETS.get(account.marketplaces[0], "Cp1252")
        # A letter that the charset lacks becomes a question mark, as at Amazon.
        file = self.edit_file(report, text.encode(report.charset.replace("Windows-31J", "cp932"), "replace"))
        report.file = gzip.compress(file, 1, mtime=0) if self.compression == "gzip" else file
        report.marked_gzip = self.compression != "none"
        self.all[report.id] = report

    def _produce(self, report: Report) -> tuple[Ending, str]:
        ending = "FATAL" if report.start < report.created_at - _HISTORY else self.ending(report)
        if ending in ("FATAL", "CANCELLED"):
            return ending, self.fatal_text
        if report.type == LISTINGS:
            store = next(code for code, each in MARKETPLACES.items() if each.id == report.marketplace_ids[0])
            return "DONE", self.listings.text(report.account, store, report.created_at, report.locale)
        if report.end - report.start > _MAX_SPAN:
            return "DONE", _TOO_LONG
        at, by_update = self.as_of(report.created_at), report.type == BY_LAST_UPDATE
        rows = order_rows(self._trade, report.account, report.start, report.end, at, by_update=by_update)
        rows = self.edit_rows(report, rows)
        lines = [self.columns, *([row.get(name, "") for name in self.columns] for row in rows)]
        return "DONE" if rows else ending or self.no_data, "".join("\t".join(line) + "\r\n" for line in lines)

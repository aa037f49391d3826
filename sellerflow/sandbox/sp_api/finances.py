"""The transactions that Amazon shows at a given time, and their true totals."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal

from ..trade import Trade
from ..trade.stores import each_day
from ..trade.transactions import Transaction
from ..world import World

Page = dict[str, Any]
_VIEWS: dict[str, Callable[[Transaction], bool]] = {
    "all": lambda row: True,
    "cash": lambda row: row.status == "RELEASED",
    "accrual": lambda row: row.deferred_id is None,
}


class Finances:
    def __init__(self, world: World, trade: Trade) -> None:
        self._world = world
        self._trade = trade
        self.stop_posting = trade.stop_posting
        self.posting_stops = trade.posting_stops
        self.links = True
        self.lag = timedelta(hours=48)
        self.other_lag = timedelta(hours=1)
        self.kept_days: int | None = None
        self.empty_after_days: int | None = None
        self.page_size = 500
        self.empty_pages = 0
        self.token_life = timedelta(minutes=5)
        self.edit_page: Callable[[str, Page], Page] | None = None
        self.queries: list[tuple[str, Mapping[str, str]]] = []

    @property
    def orders_per_day(self) -> int:
        return self._trade.orders_per_day

    @orders_per_day.setter
    def orders_per_day(self, count: int) -> None:
        self._trade.orders_per_day = count

    @property
    def deferred_share(self) -> float:
        return self._trade.deferred_share

    @deferred_share.setter
    def deferred_share(self, share: float) -> None:
        self._trade.deferred_share = share

    def transactions(
        self, account: str, start: date, end: date, at: datetime | None = None
    ) -> list[Transaction]:
        """The rows posted on these UTC days, both included, as Amazon shows them at `at`."""
        at = at or self._world.now()
        days = each_day(start, min(end, at.astimezone(UTC).date()))
        codes = self._world.accounts[account].marketplaces
        rows = (row for code in codes for row in self._visible_rows(account, code, days, at))
        return sorted(rows, key=lambda row: row.posted_at)

    def totals(
        self,
        start: date,
        end: date,
        view: Literal["all", "cash", "accrual"] = "all",
        at: datetime | None = None,
        transfers: bool = True,
    ) -> dict[tuple[str, str, str, date], Decimal]:
        """Sums by account, marketplace, currency and UTC day."""
        if view not in _VIEWS:
            raise ValueError(f"No view {view!r}. Use one of {list(_VIEWS)}.")
        totals: defaultdict[tuple[str, str, str, date], Decimal] = defaultdict(Decimal)
        for account in self._world.accounts:
            for row in self.transactions(account, start, end, at):
                if _VIEWS[view](row) and (transfers or row.type != "Transfer"):
                    totals[account, row.marketplace, row.currency, row.posted_at.date()] += row.amount
        return dict(totals)

    def _visible_rows(self, account: str, code: str, days: list[date], at: datetime) -> Iterator[Transaction]:
        ledger = self._trade.ledger(account, code)
        for row in (row for day in days for row in ledger.posted_on(day)):
            if at < row.posted_at + (self.lag if row.items else self.other_lag):
                continue
            released = row.matures_at and row.matures_at <= at and row.matures_at < ledger.quiet_from
            yield replace(row, status="DEFERRED_RELEASED", release_id=row.release().id) if released else row

"""The transactions that Amazon shows at a given time, and their true totals."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal

from ..world import MARKETPLACES, World
from .transactions import SalesSettings, Transaction, posted_on

Page = dict[str, Any]
_NEVER = datetime.max.replace(tzinfo=UTC)
_VIEWS: dict[str, Callable[[Transaction], bool]] = {
    "all": lambda row: True,
    "cash": lambda row: row.status == "RELEASED",
    "accrual": lambda row: row.deferred_id is None,
}


class Finances:
    def __init__(self, world: World) -> None:
        self._world = world
        self.orders_per_day = 4
        self.daily_sales = 5000
        self.deferred_share = 0.25
        self.links = True
        self.lag = timedelta(hours=48)
        self.other_lag = timedelta(hours=1)
        self.page_size = 500
        self.empty_pages = 0
        self.token_life = timedelta(minutes=5)
        self.edit_page: Callable[[str, Page], Page] | None = None
        self.posting_stops: dict[tuple[str, str | None], datetime] = {}
        self.queries: list[tuple[str, Mapping[str, str]]] = []

    def stop_posting(
        self, account: str, marketplace: str | None = None, since: datetime | None = None
    ) -> None:
        """Post no transactions from `since`, or none at all. Sales due for release after that stay deferred."""
        if marketplace not in (None, *self._world.accounts[account].marketplaces):
            raise ValueError(
                f"Account {account} does not sell in {marketplace!r}. Use one of its country codes."
            )
        earlier = self.posting_stops.get((account, marketplace), _NEVER)
        self.posting_stops[account, marketplace] = min(earlier, since or datetime.min.replace(tzinfo=UTC))

    def transactions(
        self, account: str, start: date, end: date, at: datetime | None = None
    ) -> list[Transaction]:
        """The rows posted on these UTC days, both included, as Amazon shows them at `at`."""
        at = at or self._world.now()
        last = min(end, at.astimezone(UTC).date())
        days = [start + timedelta(offset) for offset in range((last - start).days + 1)]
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
        volume = self.orders_per_day, self.daily_sales, self.deferred_share
        settings = SalesSettings(self._world.seed, account, MARKETPLACES[code], *volume)
        quiet_from = min(self.posting_stops.get((account, scope), _NEVER) for scope in (code, None))
        for row in (row for day in days for row in posted_on(settings, day)):
            lag = self.lag if row.order_id else self.other_lag
            if row.posted_at >= quiet_from or at < row.posted_at + lag:
                continue
            released = row.matures_at and row.matures_at <= at and row.matures_at < quiet_from
            yield replace(row, status="DEFERRED_RELEASED", release_id=row.release().id) if released else row

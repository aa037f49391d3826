"""An account's pending work, read afresh at every question."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sellerflow.feeds.change import Kind
from sellerflow.feeds.messages import Item, decode
from sellerflow.feeds.pacing import OVERDUE, Lane, in_order
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_READING_LASTS = timedelta(minutes=10)


def scope(kind: Kind, marketplace: str) -> str:
    """The marketplace under which rows sent through `marketplace` are stored. Stock has none."""
    return "" if kind == "inventory" else marketplace


@dataclass(frozen=True)
class Queue:
    runtime: Runtime
    account: str
    sellouts_apart: bool = False
    """Whether sell-outs form lanes of their own."""
    pilot_only: bool = True

    async def lanes(self) -> list[Lane]:
        """What can go now, in the order in which it should."""
        rows = await self._fetch("lanes")
        lanes = (Lane(row.kind, row.route, row.changes, row.since, row.sellouts, row.unread) for row in rows)
        return in_order(lanes, self.runtime.clock.now())

    async def items(self, lane: Lane, most: int | None) -> list[Item]:
        """A lane's rows, the longest-waiting first."""
        rows = await self._fetch("items", **_where(lane), sellouts=lane.sellouts, most=most)
        return [Item(row.sku, row.revision, row.since, decode(row.wanted), decode(row.known)) for row in rows]

    async def still_current(self, session: Session, lane: Lane, items: list[Item]) -> list[Item]:
        """Those of `items` that have not changed since they were read, and that nothing keeps back."""
        rows = await self._fetch("still_current", session, **_where(lane), skus=[item.sku for item in items])
        revisions = dict(rows)
        return [item for item in items if revisions.get(item.sku) == item.revision]

    async def unread(self, lane: Lane, most: int) -> list[tuple[str, str]]:
        """The marketplace and SKU of first values: a lane's prices, or any of the account's stock."""
        return await self._fetch("unread", **_where(lane), most=most)

    async def worth_reading(self, most: int) -> list[tuple[str, str]]:
        """The marketplace and SKU of old stock that a reading might show to be no raise."""
        return await self._fetch("worth_reading", most=most)

    async def waiting(self) -> list[Any]:
        """Counts of pending rows by kind, marketplace and what keeps them back."""
        return await self._fetch("waiting")

    async def _fetch(self, name: str, session: Session | None = None, /, **values: object) -> list[Any]:
        settings, now = self.runtime.settings, self.runtime.clock.now()
        account = settings.accounts[self.account]
        return await (session or self.runtime.warehouse).fetch(
            _SQL["queue"] + _SQL[name],
            account=self.account,
            marketplaces=account.marketplaces,
            pilot=(self.pilot_only and account.pilot_skus) or None,
            fresh_since=now - settings.feeds.max_stock_age,
            read_since=now - _READING_LASTS,
            overdue=now - OVERDUE,
            sellouts_apart=self.sellouts_apart,
            **values,
        )


def _where(lane: Lane) -> dict[str, str]:
    return {"kind": lane.kind, "marketplace": scope(lane.kind, lane.marketplace), "route": lane.marketplace}

"""An account's pending work, read afresh at every question."""

from dataclasses import dataclass
from typing import Any

from psycopg.sql import SQL

from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.messages import Item, decode
from sellerflow.feeds.model.pacing import Lane, Unread, in_order
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


def scope(kind: Kind, marketplace: str) -> str:
    """The marketplace under which rows sent through `marketplace` are stored. Stock has none."""
    return "" if kind == "inventory" else marketplace


@dataclass(frozen=True)
class Queue:
    runtime: Runtime
    account: str
    sellouts_apart: bool = False
    """Whether sell-outs form lanes of their own."""
    unread_zeros_go: bool = False
    """Amazon cannot be read, which must not keep a zero back."""
    preview: bool = False
    """What would go if the account were live, had no pilot and read nothing first."""

    async def work(self) -> tuple[list[Lane], list[Unread]]:
        """What can go now, in the order in which it should, and what must be read before it can."""
        rows = await self.fetch(_SQL["work"])
        lanes = (
            Lane(row.kind, row.route, row.changes, row.since, row.sellouts) for row in rows if not row.unread
        )
        unread = [Unread(row.kind, row.route, row.to_read, row.zeros) for row in rows if row.unread]
        return in_order(lanes, self.runtime.clock.now()), unread

    async def lanes(self) -> list[Lane]:
        return (await self.work())[0]

    async def items(self, lane: Lane, most: int | None) -> list[Item]:
        """A lane's rows, the longest-waiting first."""
        rows = await self.fetch(_SQL["items"], **_where(lane), sellouts=lane.sellouts, most=most)
        return [
            Item(row.sku, row.revision, row.since, decode(row.wanted), decode(row.known), row.shown)
            for row in rows
        ]

    async def still_current(self, session: Session, lane: Lane, items: list[Item]) -> list[Item]:
        """Those of `items` that have not changed since they were read, and that nothing keeps back."""
        skus = [item.sku for item in items]
        revisions = dict(await self.fetch(_SQL["still_current"], session, **_where(lane), skus=skus))
        return [item for item in items if revisions.get(item.sku) == item.revision]

    async def waiting(self) -> list[Any]:
        """Counts of pending rows by kind, marketplace and what keeps them back."""
        return await self.fetch(_SQL["waiting"])

    async def fetch(self, statement: SQL, session: Session | None = None, /, **values: object) -> list[Any]:
        """Run a statement that selects from `queue`, the pending rows, or from `items`, all of them."""
        settings = self.runtime.settings
        account = settings.accounts[self.account]
        return await (session or self.runtime.warehouse).fetch(
            _SQL["queue"] + SQL("\n") + statement,
            account=self.account,
            marketplaces=account.marketplaces,
            mode="live" if self.preview else account.feed_mode,
            pilot=(not self.preview and account.pilot_skus) or None,
            read_first=settings.feeds.read_first and not self.preview,
            max_stock_age=settings.feeds.max_stock_age,
            now=self.runtime.clock.now(),
            sellouts_apart=self.sellouts_apart,
            unread_zeros_go=self.unread_zeros_go,
            **values,
        )


def _where(lane: Lane) -> dict[str, str]:
    return {"kind": lane.kind, "marketplace": scope(lane.kind, lane.marketplace), "route": lane.marketplace}

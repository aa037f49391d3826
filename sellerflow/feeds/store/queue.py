"""An account's pending work, read afresh at every question."""

from dataclasses import dataclass
from typing import Any

from psycopg.sql import SQL

from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.messages import Item, decode
from sellerflow.feeds.model.outcome import Hold
from sellerflow.feeds.model.pacing import PendingBatch, PendingRead, by_priority
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


def stored_marketplace(kind: Kind, marketplace: str) -> str:
    """The marketplace under which rows sent through `marketplace` are stored. Stock has none."""
    return "" if kind == "inventory" else marketplace


@dataclass(frozen=True)
class Queue:
    runtime: Runtime
    account: str
    separate_sellouts: bool = False
    """Whether sell-outs form lanes of their own."""
    send_unread_zeros: bool = False
    """Amazon cannot be read, which must not keep a zero back."""
    preview: bool = False
    """What would go if the account were live, had no pilot and read nothing first."""

    async def pending_work(self) -> tuple[list[PendingBatch], list[PendingRead]]:
        """What can go now, in the order in which it should, and what must be read before it can."""
        rows = await self.fetch(_SQL["pending_work"])
        batches = (
            PendingBatch(row.kind, row.via, row.changes, row.since, row.sellouts)
            for row in rows
            if not row.unread
        )
        unread = [
            PendingRead(row.kind, row.via, row.to_read, row.sellouts_to_read) for row in rows if row.unread
        ]
        return by_priority(batches, self.runtime.clock.now()), unread

    async def batches(self) -> list[PendingBatch]:
        return (await self.pending_work())[0]

    async def items(self, batch: PendingBatch, limit: int | None) -> list[Item]:
        """A lane's rows, the longest-waiting first."""
        rows = await self.fetch(_SQL["items"], **_where(batch), sellouts=batch.sellouts, limit=limit)
        return [
            Item(row.sku, row.revision, row.since, decode(row.wanted), decode(row.known), row.shown)
            for row in rows
        ]

    async def still_current(self, session: Session, batch: PendingBatch, items: list[Item]) -> list[Item]:
        """Those of `items` that have not changed since they were read, and that nothing keeps back."""
        skus = [item.sku for item in items]
        revisions = dict(await self.fetch(_SQL["still_current"], session, **_where(batch), skus=skus))
        return [item for item in items if revisions.get(item.sku) == item.revision]

    async def pending_counts(self) -> list[Any]:
        """Counts of pending rows by kind, marketplace and what keeps them back."""
        return await self.fetch(_SQL["pending_counts"])

    async def holds(self, limit: int) -> tuple[Hold, ...]:
        return tuple(Hold(*row) for row in await self.fetch(_SQL["holds"], limit=limit)) if limit else ()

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
            separate_sellouts=self.separate_sellouts,
            send_unread_zeros=self.send_unread_zeros,
            **values,
        )


def _where(batch: PendingBatch) -> dict[str, str]:
    return {
        "kind": batch.kind,
        "marketplace": stored_marketplace(batch.kind, batch.marketplace),
        "via": batch.marketplace,
    }

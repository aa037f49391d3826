"""The changes that an account has yet to send.

There is no queue table. A row of `feed_items` is pending while its wanted values differ from those last sent, and the
SQL function `sellerflow.feed_reason` says what blocks it, if anything. Every method queries that afresh.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from psycopg.sql import SQL, Composed

from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.messages import Item, decode
from sellerflow.feeds.model.outcome import Hold
from sellerflow.feeds.model.pacing import PendingBatch, PendingRead, by_priority
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


def row_key(kind: Kind, marketplace: str) -> dict[str, Any]:
    """The parameters that select the rows sent through a marketplace. Stock rows are stored under none."""
    return {"kind": kind, "marketplace": "" if kind == "inventory" else marketplace}


@dataclass(frozen=True)
class Queue:
    runtime: Runtime
    account: str
    separate_sellouts: bool = False
    """Whether sell-outs form batches of their own."""
    send_unread_zeros: bool = False
    """Set when reading from Amazon fails, so that zeros go without their first reading."""
    preview: bool = False
    """Answer as if the account were live, with no pilot SKUs and no first readings."""

    async def pending_work(self) -> tuple[list[PendingBatch], list[PendingRead]]:
        """The batches that can be sent now, most urgent first, and the changes that wait for a reading."""
        batches, unread = [], []
        for row in await self.fetch(_SQL["pending_work"]):
            if row.unread:
                unread.append(PendingRead(row.kind, row.via, row.to_read, row.sellouts_to_read))
            else:
                batches.append(PendingBatch(row.kind, row.via, row.changes, row.since, row.sellouts))
        return by_priority(batches, self.runtime.clock.now()), unread

    async def batches(self) -> list[PendingBatch]:
        return (await self.pending_work())[0]

    async def last_events(self) -> object:
        """A value that changes with each snapshot, undo and release, and when stock must go again."""
        return await self.runtime.warehouse.fetch_one(
            _SQL["last_events"], account=self.account, now=self.runtime.clock.now()
        )

    async def unread(self, unread: PendingRead, limit: int, skipped: Sequence[str] = ()) -> list[Any]:
        """The SKUs that wait for a reading, sell-outs first, each with the marketplace to read it in."""
        where = {"kind": unread.kind, "marketplace": unread.marketplace}
        return await self.fetch(_SQL["unread"], **where, limit=limit, skipped=list(skipped))

    async def order(self, batch: PendingBatch, limit: int) -> list[Any]:
        """The SKUs of `items`, and when each began to wait."""
        return await self._fetch_batch("order", batch, limit, None)

    async def items(
        self, batch: PendingBatch, limit: int | None, skus: list[str] | None = None
    ) -> list[Item]:
        """A batch's rows, or those among `skus`, the longest wait first."""
        rows = await self._fetch_batch("items", batch, limit, skus)
        return [
            Item(row.sku, row.revision, row.since, decode(row.wanted), decode(row.known), row.shown)
            for row in rows
        ]

    async def still_current(self, session: Session, batch: PendingBatch, items: Sequence[Item]) -> list[Item]:
        """Those of `items` that have not changed since they were fetched, and that nothing blocks."""
        key, skus = row_key(batch.kind, batch.marketplace), [item.sku for item in items]
        revisions = dict(await self.fetch(_SQL["still_current"], session, **key, skus=skus))
        return [item for item in items if revisions.get(item.sku) == item.revision]

    async def pending_counts(self) -> list[Any]:
        """Counts of pending rows by kind, marketplace and what blocks them."""
        return await self.fetch(_SQL["pending_counts"])

    async def holds(self, limit: int) -> tuple[Hold, ...]:
        return tuple(Hold(*row) for row in await self.fetch(_SQL["holds"], limit=limit)) if limit else ()

    async def _fetch_batch(
        self, columns: str, batch: PendingBatch, limit: int | None, skus: list[str] | None
    ) -> list[Any]:
        key = row_key(batch.kind, batch.marketplace) | {"via": batch.marketplace, "sellouts": batch.sellouts}
        parts = [columns, "of_batch", *([] if skus is None else ["among"]), "in_order"]
        return await self.fetch(SQL("\n").join(_SQL[part] for part in parts), **key, limit=limit, skus=skus)

    async def fetch(
        self, statement: SQL | Composed, session: Session | None = None, /, **values: object
    ) -> list[Any]:
        """Run a statement that selects from `queue`, the pending rows, or from `items`, all of them."""
        settings = self.runtime.settings
        account = settings.accounts[self.account]
        return await (session or self.runtime.warehouse).fetch(
            _SQL["queue"] + statement,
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

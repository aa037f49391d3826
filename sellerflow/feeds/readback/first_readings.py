"""Read a SKU from Amazon before its first value is sent.

The reading tells us whether the SKU is listed, and gives the guards a live price or quantity to compare with. It does
not set `live_at`, so it never blocks a later stock increase. An audit does.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sellerflow.amazon.listings import SKUS_PER_SEARCH, Listing
from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.errors import Refused
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.messages import encode
from sellerflow.feeds.model.outcome import SendOutcome, name_skus
from sellerflow.feeds.model.pacing import SKUS_PER_READING, PendingRead
from sellerflow.feeds.readback.readings import as_row, read, search_groups
from sellerflow.feeds.store import guards
from sellerflow.feeds.store.backlog import Backlog
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_CALLS_PER_READING = SKUS_PER_READING // SKUS_PER_SEARCH
_SKUS_PER_CHUNK = 200
"""Stock that its own marketplace does not list is looked for in the others, this many SKUs at a time."""

Found = dict[str, tuple[str, Listing]]
"""For each listed SKU, a marketplace that lists it and the listing there."""


@dataclass
class FirstReadings:
    runtime: Runtime
    api: SpApi
    outcome: SendOutcome
    backlog: Backlog
    refused: dict[str, str] = field(default_factory=dict)
    """The SKUs that Amazon refuses to read, with its message. They are not tried again in this run."""
    _calls: int = 0

    async def read(self, queue: Queue, unread: PendingRead) -> None:
        """Read the next SKUs. The guards run only after the last, because they check a snapshot as a whole."""
        rows = await self.backlog.next_to_read(queue, unread, list(self.refused))
        self._calls = 0
        done = await self._read_rows(unread.kind, unread.marketplace, rows)
        if done == len(rows) < SKUS_PER_READING:
            await guards.check_after_reading(self.runtime, queue.account, [unread.kind], unread.marketplace)
            left = await queue.unread(unread, SKUS_PER_READING) if self.refused else []
            if skus := [row.sku for row in left if row.sku in self.refused]:
                raise Refused(f"Amazon refuses to read [{name_skus(skus)}]: {self.refused[skus[0]]}")
        elif unread.kind == "inventory" and 0 < unread.sellouts_to_read <= done:
            await guards.pass_zeros_below_limit(self.runtime, queue.account)
        else:
            self.backlog.count_read(unread, done)

    async def read_unlisted_again(self, queue: Queue) -> None:
        """See whether the unlisted SKUs that were read longest ago have been listed since."""
        groups: defaultdict[tuple[Kind, str], list[Any]] = defaultdict(list)
        for row in await queue.fetch(_SQL["unlisted"], limit=SKUS_PER_READING):
            groups[row.kind, row.marketplace].append(row)
        self._calls = 0
        for (kind, marketplace), rows in groups.items():
            await self._read_rows(kind, marketplace, rows)

    async def _read_rows(self, kind: Kind, marketplace: str, rows: Sequence[Any]) -> int:
        """Read and store rows until `_CALLS_PER_READING` calls are spent. Returns how many were read."""
        stores = self.runtime.settings.accounts[self.api.account].marketplaces if kind == "inventory" else []
        for start in range(0, len(rows), _SKUS_PER_CHUNK):
            if self._calls >= _CALLS_PER_READING:
                return start
            via = {row.sku: row.via for row in rows[start : start + _SKUS_PER_CHUNK]}
            found: Found = {}
            for store in dict.fromkeys(via.values()):
                for group in search_groups([sku for sku in via if via[sku] == store]):
                    found |= await self._search_or_split(store, group)
            skus = [sku for sku in via if sku not in self.refused]
            for store in stores:
                missing = [sku for sku in skus if via[sku] != store and sku not in found]
                # Skip a marketplace that the account may not read. Stock could not be sent through it either.
                with suppress(Refused, AccessDenied):
                    found |= await self._search(store, missing)
            await self._store_readings(kind, marketplace, skus, found)
        return len(rows)

    async def _search_or_split(self, store: str, group: Sequence[str]) -> Found:
        """One odd SKU can make Amazon refuse a whole search. In that case, search for each SKU alone."""
        with suppress(Refused):
            return await self._search(store, group)
        found: Found = {}
        for sku in group:
            try:
                found |= await self._search(store, [sku])
            except Refused as refusal:
                self.refused[sku] = refusal.detail
                if len(self.refused) > SKUS_PER_SEARCH:
                    raise
        return found

    async def _search(self, store: str, skus: Sequence[str]) -> Found:
        found: Found = {}
        for group in search_groups(skus):
            self._calls += 1
            _, listings = await read(self.runtime, self.api, store, group)
            found |= {sku: (store, listing) for sku, listing in listings.items() if listing}
        return found

    async def _store_readings(self, kind: Kind, marketplace: str, skus: list[str], found: Found) -> None:
        rows = [
            as_row(sku, found[sku][1]) | {"store": found[sku][0]} if sku in found else as_row(sku, None)
            for sku in skus
        ]
        async with account_transaction(self.runtime, self.api.account) as session:
            await session.execute(
                _SQL["store_readings"],
                account=self.api.account,
                kind=kind,
                marketplace=marketplace,
                skus=skus,
                readings=encode(rows).decode(),
                now=self.runtime.clock.now(),
            )
        if kind == "inventory":
            self.outcome.fba += [sku for sku, (_, listing) in found.items() if listing.fba]

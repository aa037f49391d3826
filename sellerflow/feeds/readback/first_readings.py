"""Read a SKU from Amazon before its first value goes, to learn whether it is listed and what the guards compare with.

These readings do not set `live_at`, so they never block a later stock increase. An audit's do.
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
from sellerflow.feeds.readback.readings import as_row, read_with_retries, search_groups
from sellerflow.feeds.store import guards
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_CALLS_PER_READING = SKUS_PER_READING // SKUS_PER_SEARCH
_SKUS_PER_CHUNK = 200
"""Stock that its own store does not list is looked for in the others, this many SKUs at a time."""

Found = dict[str, tuple[str, Listing]]
"""For each listed SKU, a marketplace that lists it and what that shows."""


@dataclass
class FirstReadings:
    """One run's readings."""

    api: SpApi
    outcome: SendOutcome
    refused: dict[str, str] = field(default_factory=dict)
    """The SKUs that Amazon refuses to read, with its words. They are not tried again in this run."""
    _calls: int = 0

    async def read(self, queue: Queue, unread: PendingRead) -> None:
        """Read some new SKUs. The guards judge once all are read, since they weigh a snapshot as a whole."""
        where = {"kind": unread.kind, "marketplace": unread.marketplace}
        rows = await queue.fetch(_SQL["unread"], **where, skipped=list(self.refused), limit=SKUS_PER_READING)
        self._calls = 0
        left = len(rows) - await self._read_rows(queue, unread.kind, unread.marketplace, rows)
        if not left and len(rows) < SKUS_PER_READING:
            await self.run_guards(queue, unread.kind, unread.marketplace)
            if refused := await queue.fetch(_SQL["unread"], **where, skipped=[], limit=SKUS_PER_READING):
                self._raise_for([row.sku for row in refused])
        elif (
            unread.kind == "inventory"
            and unread.sellouts_to_read
            and unread.sellouts_to_read <= len(rows) - left
        ):
            async with account_transaction(queue.runtime, queue.account) as session:
                await guards.pass_zeros_below_limit(queue.runtime, session, queue.account)

    async def run_guards(self, queue: Queue, kind: Kind, marketplace: str) -> None:
        async with account_transaction(queue.runtime, queue.account) as session:
            await guards.check_after_reading(queue.runtime, session, queue.account, kind, marketplace)

    async def read_unlisted_again(self, queue: Queue) -> None:
        """See whether the SKUs that have gone longest without a reading are listed by now."""
        places: defaultdict[tuple[Kind, str], list[Any]] = defaultdict(list)
        for row in await queue.fetch(_SQL["unlisted"], limit=SKUS_PER_READING):
            places[row.kind, row.marketplace].append(row)
        self._calls = 0
        for place, rows in places.items():
            await self._read_rows(queue, *place, rows)

    def _raise_for(self, unread: Sequence[str]) -> None:
        if skus := [sku for sku in unread if sku in self.refused]:
            raise Refused(f"Amazon refuses to read [{name_skus(skus)}]: {self.refused[skus[0]]}")

    async def _read_rows(self, queue: Queue, kind: Kind, marketplace: str, rows: Sequence[Any]) -> int:
        """Read and store rows until this turn's calls are spent, and count those that were."""
        stores = queue.runtime.settings.accounts[queue.account].marketplaces if kind == "inventory" else []
        for start in range(0, len(rows), _SKUS_PER_CHUNK):
            if self._calls >= _CALLS_PER_READING:
                return start
            via = {row.sku: row.via for row in rows[start : start + _SKUS_PER_CHUNK]}
            found: Found = {}
            for store in dict.fromkeys(via.values()):
                for group in search_groups([sku for sku in via if via[sku] == store]):
                    found |= await self._search_or_split(queue, store, group)
            for store in stores:
                missing = [
                    sku for sku in via if via[sku] != store and sku not in found and sku not in self.refused
                ]
                # A store that the account cannot read is no place to send stock through.
                with suppress(Refused, AccessDenied):
                    found |= await self._search(queue, store, missing)
            await self._store_readings(
                queue, kind, marketplace, [sku for sku in via if sku not in self.refused], found
            )
        return len(rows)

    async def _search_or_split(self, queue: Queue, store: str, group: Sequence[str]) -> Found:
        """One odd SKU can make Amazon refuse a search, which is no reason to leave the others unread."""
        with suppress(Refused):
            return await self._search(queue, store, group)
        found: Found = {}
        for sku in group:
            try:
                found |= await self._search(queue, store, [sku])
            except Refused as refusal:
                self.refused[sku] = refusal.detail
                if len(self.refused) > SKUS_PER_SEARCH:
                    raise
        return found

    async def _search(self, queue: Queue, store: str, skus: Sequence[str]) -> Found:
        found: Found = {}
        for group in search_groups(skus):
            self._calls += 1
            reading = await read_with_retries(queue.runtime, self.api, store, group)
            found |= {sku: (store, listing) for sku, listing in reading.listings.items() if listing}
        return found

    async def _store_readings(
        self, queue: Queue, kind: Kind, marketplace: str, skus: list[str], found: Found
    ) -> None:
        rows = [
            as_row(sku, found[sku][1]) | {"store": found[sku][0]} if sku in found else as_row(sku, None)
            for sku in skus
        ]
        async with account_transaction(queue.runtime, queue.account) as session:
            await session.execute(
                _SQL["store_readings"],
                account=queue.account,
                kind=kind,
                marketplace=marketplace,
                skus=skus,
                readings=encode(rows).decode(),
                now=queue.runtime.clock.now(),
            )
        if kind == "inventory":
            self.outcome.fba += [sku for sku, (_, listing) in found.items() if listing.fba]

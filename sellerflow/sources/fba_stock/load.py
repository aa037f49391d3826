"""Read one pool's stock from each of its marketplaces, and store each SKU once."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec

from sellerflow.amazon.fba_inventory import Details, Reserved, Summary, Unfulfillable
from sellerflow.core.days import Window
from sellerflow.errors import MalformedReport
from sellerflow.ingest.snapshot.pull import suspect_empty
from sellerflow.ingest.snapshot.source import Stream
from sellerflow.runtime import Runtime
from sellerflow.sources.fba_stock.pools import pools_of
from sellerflow.sources.fba_stock.reader import Reader
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


@dataclass
class _Sku:
    best: Summary
    """The summary with the most stock. A marketplace that does not sell the SKU may list it with none."""
    by_marketplace: dict[str, int | None] = field(default_factory=dict)


Stock = dict[str, _Sku]


class StockLoader:
    def __init__(self, runtime: Runtime, stream: Stream) -> None:
        self._warehouse = runtime.warehouse
        self._reader = Reader(runtime, stream.account)
        self._codes = pools_of(runtime.settings.accounts[stream.account])[stream.report]
        self._pool = {"account": stream.account, "pool": stream.report, "codes": self._codes}

    async def fetch(self, asked: Window | None) -> Stock:
        """Every marketplace is read, because each lists only the SKUs that are offered in it."""
        stock: Stock = {}
        for code in self._codes:
            _add(stock, code, await self._reader.read_all(code))
        known = await self._warehouse.fetch(_SQL["last_reading"], **self._pool) if stock else []
        for code in self._codes:
            had_stock = [row.sku for row in known if row.marketplaces.get(code, 0) != 0]
            await self._find_skipped(stock, code, [row.sku for row in known if code in row.marketplaces])
            if not asked:
                _distrust_losses(stock, code, had_stock)
        return stock

    async def _find_skipped(self, stock: Stock, code: str, expected: list[str]) -> None:
        """Amazon's pages sometimes skip a SKU, so those of the last reading that are missing are asked for by name."""
        if missing := [sku for sku in expected if sku not in stock or code not in stock[sku].by_marketplace]:
            _add(stock, code, await self._reader.look_up(code, missing))

    async def has_rows(self, session: Session) -> bool:
        return bool(await session.fetch_one(_SQL["last_reading"], **self._pool))

    async def replace(self, session: Session, rows: Stock, requested_at: datetime) -> int:
        day = requested_at.astimezone(UTC).date()
        # Postgres cannot store a NUL character.
        skus = [sku for sku in rows if "\0" not in sku]
        records = msgspec.json.encode([_record(sku, rows[sku]) for sku in skus])
        await session.lock(f"sellerflow FBA pools {self._pool['account']}")
        await session.execute(_SQL["record_pool"], read_at=requested_at, **self._pool)
        row = await session.fetch_one(
            _SQL["replace"], day=day, skus=skus, rows=records.decode(), **self._pool
        )
        return int(row.changed)


def _add(stock: Stock, code: str, summaries: list[Summary]) -> None:
    if summaries and not any(each.seller_sku and _fulfillable(each) is not None for each in summaries):
        raise MalformedReport(f"Amazon's stock of {code} has no SKU with a quantity, so it was not loaded")
    for summary in summaries:
        if summary.seller_sku:
            sku = stock.setdefault(summary.seller_sku, _Sku(summary))
            sku.best = max(sku.best, summary, key=_size)
            sku.by_marketplace[code] = _fulfillable(summary)


def _distrust_losses(stock: Stock, code: str, had_stock: list[str]) -> None:
    """If the marketplace that had a SKU's stock leaves it out, another's zero does not show that it is gone."""
    lost = [
        sku
        for sku in had_stock
        if sku not in stock or not (code in stock[sku].by_marketplace or _fulfillable(stock[sku].best))
    ]
    if lost and not any(each.by_marketplace.get(code) is not None for each in stock.values()):
        raise suspect_empty("fba_stock", f"the answer for {code}")
    for sku in stock.keys() & lost:
        stock[sku].best, stock[sku].by_marketplace[code] = Summary(), None


def _fulfillable(summary: Summary) -> int | None:
    return (summary.inventory_details or Details()).fulfillable_quantity


def _size(summary: Summary) -> tuple[int, bool, int]:
    """An unknown quantity beats zero, because it may be more."""
    units = _fulfillable(summary)
    return units or 0, units is None, summary.total_quantity or 0


def _record(sku: str, each: _Sku) -> dict[str, object]:
    details = each.best.inventory_details or Details()
    inbound = (
        details.inbound_working_quantity,
        details.inbound_shipped_quantity,
        details.inbound_receiving_quantity,
    )
    return {
        "sku": sku,
        "asin": each.best.asin,
        "fnsku": each.best.fn_sku,
        "fulfillable": details.fulfillable_quantity,
        "inbound": sum(filter(None, inbound)) if any(part is not None for part in inbound) else None,
        "reserved": (details.reserved_quantity or Reserved()).total_reserved_quantity,
        "unfulfillable": (details.unfulfillable_quantity or Unfulfillable()).total_unfulfillable_quantity,
        "total": each.best.total_quantity,
        "fulfillable_by_marketplace": each.by_marketplace,
    }

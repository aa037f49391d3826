"""Read the stock of marketplaces that may share it, and store each SKU once for each pool."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec

from sellerflow.amazon.fba_inventory import MAX_SKUS, Details, Reserved, Summary, Unfulfillable, get_summaries
from sellerflow.core.days import Window
from sellerflow.errors import MalformedReport
from sellerflow.ingest.pages import Pager
from sellerflow.ingest.snapshot.pull import suspect_empty
from sellerflow.ingest.snapshot.source import Stream
from sellerflow.runtime import Runtime
from sellerflow.sources.fba_stock.pools import NORTH_AMERICA, north_american_pools, pool_names
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_MAX_PAGES = 4000
# The pause grows to twenty times this, which stays inside a page token's 30 seconds.
_FIRST_PAUSE = timedelta(seconds=1)
_MAX_WAIT = timedelta(minutes=5)


@dataclass
class _Sku:
    best: Summary
    """The summary with the most stock. A marketplace that does not sell the SKU may list it with none."""
    by_marketplace: dict[str, int | None] = field(default_factory=dict)


Stock = dict[tuple[str, str], _Sku]
"""By pool and SKU."""


class StockLoader:
    def __init__(self, runtime: Runtime, stream: Stream) -> None:
        account = runtime.settings.accounts[stream.account]
        self._warehouse = runtime.warehouse
        self._api = runtime.sp_api(stream.account)
        self._pager = Pager(runtime.clock, first_pause=_FIRST_PAUSE, max_wait=_MAX_WAIT, max_pages=_MAX_PAGES)
        self._stream = stream
        self._names = pool_names(account)
        self._pools = {code: pool for code, pool in self._names.items() if pool == stream.report}
        self._codes = [code for code in account.marketplaces if code in self._pools]
        self._places = {"account": stream.account, "codes": self._codes}

    async def fetch(self, asked: Window | None) -> Stock:
        """Every marketplace is read, because each lists only the SKUs that are offered in it."""
        last = await self._warehouse.fetch(_SQL["last_reading"], **self._places)
        answers = {
            code: await self._read(code, [row.sku for row in last if code in row.marketplaces])
            for code in self._codes
        }
        if self._stream.report == NORTH_AMERICA:
            units = {
                code: {sku: _fulfillable(each) or 0 for sku, each in answer.items()}
                for code, answer in answers.items()
            }
            self._pools = north_american_pools(units, {row.pool for row in last})
        stock: Stock = {}
        for code, answer in answers.items():
            for sku, summary in answer.items():
                each = stock.setdefault((self._pools[code], sku), _Sku(summary))
                each.best = max(each.best, summary, key=_size)
                each.by_marketplace[code] = _fulfillable(summary)
        for code in () if asked else self._codes:
            had_stock = {row.sku for row in last if row.marketplaces.get(code, 0) != 0}
            self._distrust_losses(stock, code, had_stock - answers[code].keys(), not answers[code])
        return stock

    def _distrust_losses(self, stock: Stock, code: str, left_out: set[str], is_empty: bool) -> None:
        """If the marketplace that had a SKU's stock leaves it out, another's zero does not show that it is gone."""
        for sku in left_out:
            if (other := stock.get((self._pools[code], sku))) and _fulfillable(other.best):
                continue
            if is_empty:
                raise suspect_empty("fba_stock", f"the answer for {code}")
            if other:
                other.best, other.by_marketplace[code] = Summary(), None

    async def _read(self, code: str, expected: list[str]) -> dict[str, Summary]:
        """One marketplace's stock by SKU. Pages sometimes skip a SKU, so an expected one is then asked for by name."""
        summaries = await self._list(code, {})
        if summaries and not any(each.seller_sku and _fulfillable(each) is not None for each in summaries):
            raise MalformedReport(
                f"Amazon's stock of {code} has no SKU with a quantity, so it was not loaded"
            )
        skipped = set(expected) - {each.seller_sku for each in summaries}
        plain = sorted(sku for sku in skipped if "," not in sku)
        for at in range(0, len(plain), MAX_SKUS):
            summaries += await self._list(code, {"sellerSkus": ",".join(plain[at : at + MAX_SKUS])})
        # A SKU with a comma cannot be part of a list.
        for sku in skipped.difference(plain):
            summaries += await self._list(code, {"sellerSku": sku})
        # Of two summaries of one SKU, the larger is kept. Postgres cannot store a NUL character.
        by_sku = {each.seller_sku: each for each in sorted(summaries, key=_size)}
        return {sku: each for sku, each in by_sku.items() if sku and "\0" not in sku}

    async def _list(self, code: str, query: dict[str, str]) -> list[Summary]:
        pages = await self._pager.read(partial(get_summaries, self._api, code, query))
        return [summary for page in pages for summary in page]

    async def has_rows(self, session: Session) -> bool:
        return bool(await session.fetch_one(_SQL["last_reading"], **self._places))

    async def replace(self, session: Session, rows: Stock, requested_at: datetime) -> int:
        values = {
            "account": self._stream.account,
            "codes": list(self._pools),
            "pools": list(self._pools.values()),
        }
        records = msgspec.json.encode([_record(*key, each) for key, each in rows.items()]).decode()
        await session.lock(f"sellerflow FBA pools {self._stream.account}")
        await session.execute(_SQL["record_pools"], read_at=requested_at, in_use=list(self._names), **values)
        day = requested_at.astimezone(UTC).date()
        return int((await session.fetch_one(_SQL["replace"], day=day, rows=records, **values)).changed)


def _fulfillable(summary: Summary) -> int | None:
    return (summary.inventory_details or Details()).fulfillable_quantity


def _size(summary: Summary) -> tuple[int, bool, int]:
    """An unknown quantity beats zero, because it may be more."""
    units = _fulfillable(summary)
    return units or 0, units is None, summary.total_quantity or 0


def _record(pool: str, sku: str, each: _Sku) -> dict[str, object]:
    details = each.best.inventory_details or Details()
    inbound = (
        details.inbound_working_quantity,
        details.inbound_shipped_quantity,
        details.inbound_receiving_quantity,
    )
    return {
        "pool": pool,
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

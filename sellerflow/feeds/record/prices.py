"""Stage a snapshot of prices for the merge, and spare the merge most rows of a large one.

Most rows only repeat what is stored, and would get nothing but a newer `as_of`. So that is stored once, in
`feed_accounts.prices_as_of`, and counts for each row that has `repeated` set. `sellerflow.feed_as_of` gives a row's
true `as_of`. Two rules keep it right:

- Before `prices_as_of` moves on, each row that the snapshot does not repeat takes its true `as_of` and loses the mark.
- So does each row before the merge sees it. The merge therefore knows nothing of the mark.
"""

import asyncio
import sys
from collections import Counter
from datetime import datetime
from typing import TYPE_CHECKING, Any

from sellerflow.feeds.model.change import Prices, Snapshot
from sellerflow.feeds.record.staging import copy_lines
from sellerflow.warehouse.connection import Session, copy_chunks
from sellerflow.warehouse.statements import statements

if TYPE_CHECKING:
    from sellerflow.feeds.record.large_prices import LargePrices

_SQL = statements(__file__)

LARGE = 25_000
"""A snapshot with fewer prices goes to the merge as it is."""


def read_prices(snapshot: Snapshot) -> Prices:
    """Read the input to its end. This blocks."""
    by_column = next(snapshot.by_column, None)
    marketplaces: list[Any] = []
    skus, values, as_ofs = list[str](), list[str](), list[str]()
    last, time = None, ""
    for _, sku, marketplace, as_of, given, _ in snapshot.changes:
        if as_of is not last:
            last, time = as_of, sys.intern(Prices.time(as_of))
        marketplaces.append(marketplace)
        skus.append(sku)
        values.append(sys.intern(Prices.json(given)))
        as_ofs.append(time)
    return by_column or Prices(marketplaces, skus, values, as_ofs)


class PriceStager:
    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self.newest_as_of: datetime | None = None
        """Known if `stage` may have kept rows out of `incoming`."""

    async def stage(self, session: Session, values: dict[str, Any]) -> Counter[str]:
        """Fill `incoming`, under the account's lock. Returns, by outcome, the rows that were recorded without it."""
        prices = self._prices
        if len(prices.skus) < LARGE:
            # `str` is for Arrow's cells: most rows of a large file may have been without a value.
            lines = ["\t".join(map(str, row)) + "\n" for row in zip(*prices, strict=True)]
            await copy_lines(session, _SQL["copy_incoming"], iter([lines]))
            return await _leave_to_merge(session, values)
        # Imported here, because Arrow is slow to import.
        from sellerflow.feeds.record.large_prices import LargePrices

        large = await asyncio.to_thread(LargePrices, prices)
        self.newest_as_of, as_of = large.newest_as_of, large.usual_as_of
        values = values | {"as_of": as_of}
        if not (values["any_stored"] or values["confirms_after"]):
            await session.execute(_SQL["store_as_of"], **values)
            return Counter(changed=await large.copy_first(session, values))
        if as_of >= (values["prices_as_of"] or as_of) and await _most(session, values, large.usual_count):
            return await _stage_differences(session, large, values)
        await copy_chunks(session, _SQL["copy_incoming"], large.lines())
        return await _leave_to_merge(session, values)


async def _most(session: Session, values: dict[str, Any], rows: int) -> bool:
    """Whether so many rows could repeat most of the account's prices."""
    return bool((await session.fetch_one(_SQL["fewer_stored"], **values, limit=2 * rows)).fewer)


async def _stage_differences(session: Session, prices: "LargePrices", values: dict[str, Any]) -> Counter[str]:
    stored = await session.fetch(_SQL["stored"], **values)
    others: list[str] = []
    staged = await copy_chunks(session, _SQL["copy_incoming"], prices.differences(stored, others))
    repeats, values = prices.count - staged, values | {"others": "\n".join(others)}
    if repeats <= len(others):
        # It would take more writes to unmark the other rows than to merge these.
        await session.execute(_SQL["stage_repeats"], **values)
        await session.execute(_SQL["unmark_incoming"], **values)
        return Counter()
    await session.execute(_SQL["unmark_others"], **values)
    resent = (await session.fetch_one(_SQL["mark_repeats"], **values)).resent
    await session.execute(_SQL["store_as_of"], **values)
    return Counter(resent=resent, unchanged=repeats - resent)


async def _leave_to_merge(session: Session, values: dict[str, Any]) -> Counter[str]:
    if values["prices_as_of"]:
        await session.execute(_SQL["unmark_incoming"], **values)
    return Counter()

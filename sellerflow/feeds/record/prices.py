"""Stage a snapshot of prices for the merge, and spare the merge most rows of a large one.

Most rows only repeat what is stored, and would get nothing but a newer `as_of`. So that is stored once, in
`feed_accounts.prices_as_of`, and counts for each row that has `repeated` set. `sellerflow.feed_as_of` gives a row's
true `as_of`. Two rules keep it right:

- Before `prices_as_of` moves on, each row that the snapshot does not repeat takes its true `as_of` and loses the mark.
- So does each row before the merge sees it. The merge therefore knows nothing of the mark.
"""

import asyncio
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache
from itertools import chain, filterfalse
from typing import Any

from psycopg.sql import SQL

from sellerflow.core.threads import run_in_own_thread
from sellerflow.feeds.model.change import Change, Prices, Snapshot
from sellerflow.feeds.record.first_prices import copy_first_prices
from sellerflow.feeds.record.staging import copy_lines, in_chunks
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)

LARGE = 25_000
"""A snapshot with fewer prices goes to the merge as it is."""


class PriceStager:
    def __init__(self, snapshot: Snapshot) -> None:
        self._unread = chain(snapshot.plain_prices, map(_as_prices, in_chunks(snapshot.changes)))
        self._waiting: deque[Prices] = deque()
        self._count = 0
        self._times: set[datetime] = set()

    @property
    def newest_as_of(self) -> datetime | None:
        return max(self._times, default=None)

    async def read_ahead(self, *, to_end: bool) -> None:
        """Read enough to tell whether the snapshot is large. This needs no lock."""
        await run_in_own_thread(lambda: self._read_while(lambda: to_end or self._count < LARGE))

    async def stage(self, session: Session, values: dict[str, Any]) -> Counter[str]:
        """Fill `incoming`, under the account's lock. Returns, by outcome, the rows that were recorded without it."""
        values = values | {"as_of": self.newest_as_of}
        if self._count >= LARGE:
            if not (values["any_stored"] or values["confirms_after"]):
                await session.execute(_SQL["store_as_of"], **values)
                return Counter(changed=await copy_first_prices(session, self._rest(), values))
            if await self._may_repeat_most(session, values):
                return await self._stage_differences(session, values)
        await copy_lines(session, _SQL["copy_incoming"], map(_lines, self._rest()))
        if values["prices_as_of"]:
            await session.execute(_SQL["unmark_incoming"], **values)
        return Counter()

    async def _may_repeat_most(self, session: Session, values: dict[str, Any]) -> bool:
        if len(self._times) > 1 or values["as_of"] < (values["prices_as_of"] or values["as_of"]):
            return False
        (stored,) = await self._fetch(session, _SQL["count"], values)
        await asyncio.to_thread(self._read_while, lambda: 2 * self._count <= stored.items)
        return bool(2 * self._count > stored.items)

    async def _stage_differences(self, session: Session, values: dict[str, Any]) -> Counter[str]:
        others: set[str] = set()
        stored = await self._fetch(session, _SQL["stored"], values)
        while stored:
            others.update(stored.pop().lines.split("\n"))
        chunks = (_differences(each, others, values["as_of"]) for each in self._rest())
        staged = await copy_lines(session, _SQL["copy_incoming"], chunks)
        repeats, values = self._count - staged, values | {"others": "\n".join(others)}
        if repeats <= len(others):
            # It would take more writes to unmark the other rows than to merge these.
            await session.execute(_SQL["stage_repeats"], **values)
            await session.execute(_SQL["unmark_incoming"], **values)
            return Counter()
        await session.execute(_SQL["unmark_others"], **values)
        resent = (await session.fetch_one(_SQL["mark_repeats"], **values)).resent
        await session.execute(_SQL["store_as_of"], **values)
        return Counter(resent=resent, unchanged=repeats - resent)

    async def _fetch(self, session: Session, statement: SQL, values: dict[str, Any]) -> list[Any]:
        """The input is read on while Postgres works."""
        fetched = threading.Event()
        reading = asyncio.create_task(asyncio.to_thread(self._read_while, lambda: not fetched.is_set()))
        try:
            return await session.fetch(statement, **values)
        finally:
            fetched.set()
            await reading

    def _read_while(self, wanted: Callable[[], bool]) -> None:
        while wanted() and (prices := next(self._unread, None)):
            self._count += len(prices.skus)
            self._times.update(prices.as_ofs)
            self._waiting.append(prices)

    def _rest(self) -> Iterator[Prices]:
        while True:
            self._read_while(lambda: not self._waiting)
            if not self._waiting:
                return
            yield self._waiting.popleft()


def _as_prices(changes: list[Change]) -> Prices:
    _, skus, marketplaces, as_ofs, values, _ = zip(*changes, strict=True)
    return Prices(marketplaces, skus, [sys.intern(Prices.json(each)) for each in values], as_ofs)


def _lines(prices: Prices) -> list[str]:
    cells = map(cache("{}\n".format), prices.as_ofs)
    return list(map("\t".join, zip(prices.marketplaces, prices.skus, prices.values, cells, strict=True)))


def _differences(prices: Prices, stored: set[str], as_of: datetime) -> list[str]:
    """The lines that the merge must see. Those that repeat a row at `as_of` are taken out of `stored` instead."""
    if {*prices.as_ofs} != {as_of}:
        return _lines(prices)
    lines = list(map("\t".join, zip(prices.marketplaces, prices.skus, prices.values, strict=True)))
    different = [f"{line}\t{as_of}\n" for line in filterfalse(stored.__contains__, lines)]
    stored.difference_update(lines)
    return different

"""Stage a snapshot of prices for the merge, and spare the merge most rows of a large one.

An account's first prices are copied straight into `feed_items`. After that, most rows only repeat what is stored, and
would get nothing but a newer `as_of`. So that is stored once, in `feed_accounts.prices_as_of`, and counts for each row
that has `repeated` set. `sellerflow.feed_as_of` gives a row's true `as_of`. Two rules keep it right:

- Before `prices_as_of` moves on, each row that the snapshot does not repeat takes its true `as_of` and loses the mark.
- So does each row before the merge sees it. The merge therefore knows nothing of the mark.
"""

import asyncio
import sys
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cache
from itertools import chain
from typing import Any

from sellerflow.feeds.model.change import Change, Prices, Snapshot
from sellerflow.feeds.model.messages import decode
from sellerflow.feeds.record.staging import copy_lines, in_chunks
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)

LARGE = 25_000
"""From this many prices on, it pays to read all of the account's rows in place of looking each one up."""

_Stored = defaultdict[str, dict[str, str | None]]
"""By marketplace and SKU, the JSON that would repeat a row. It is empty if none would, and None once it is repeated."""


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
        await asyncio.to_thread(self._read_while, lambda: to_end or self._count < LARGE)

    async def stage(self, session: Session, values: dict[str, Any]) -> Counter[str]:
        """Fill `incoming`, under the account's lock. Returns, by outcome, the rows that were recorded without it."""
        shared = values["prices_as_of"]
        if self._count >= LARGE:
            as_of = max(self._times)
            if not (values["any_stored"] or values["confirms_after"]):
                return await self._copy_first(session, values | {"as_of": as_of})
            if len(self._times) == 1 and as_of >= (shared or as_of):
                return await self._stage_differences(session, values | {"as_of": as_of})
        await copy_lines(
            session, _SQL["copy_incoming"], (_lines(zip(*each, strict=True)) for each in self._rest())
        )
        if shared:
            await session.execute(_SQL["unmark_incoming"], **values)
        return Counter()

    async def _copy_first(self, session: Session, values: dict[str, Any]) -> Counter[str]:
        load = "{account}\tprice\t{load_id}\t{load_id}\t{now}".format(**values)
        cells = cache(lambda as_of: f"{as_of}\t{as_of == values['as_of']}\t{load}\n")
        chunks = (_lines(zip(*each, strict=True), cells) for each in self._rest())
        count = await copy_lines(session, _SQL["copy_first"], chunks)
        await session.execute(_SQL["store_as_of"], **values)
        return Counter(changed=count)

    async def _stage_differences(self, session: Session, values: dict[str, Any]) -> Counter[str]:
        stored = await self._fetch_stored(session, values)
        chunks = (_lines(_differences(each, stored, values["as_of"])) for each in self._rest())
        staged = await copy_lines(session, _SQL["copy_incoming"], chunks)
        repeats = self._count - staged
        if 2 * repeats <= sum(map(len, stored.values())):
            # It would take more writes to unmark the other rows than to merge these.
            await session.execute(_SQL["stage_repeats"], **values, keys=_keys(stored, repeated=True))
            await session.execute(_SQL["unmark_incoming"], **values)
            return Counter()
        others = _keys(stored, repeated=False)
        await session.execute(_SQL["unmark_others"], **values, keys=others)
        resent = (await session.fetch_one(_SQL["mark_repeats"], **values, keys=others)).resent
        await session.execute(_SQL["store_as_of"], **values)
        return Counter(resent=resent, unchanged=repeats - resent)

    async def _fetch_stored(self, session: Session, values: dict[str, Any]) -> _Stored:
        """The input is read on while Postgres works."""
        fetched = threading.Event()
        reading = asyncio.create_task(asyncio.to_thread(self._read_while, lambda: not fetched.is_set()))
        try:
            rows = await session.fetch(_SQL["stored"], **values)
        finally:
            fetched.set()
            await reading
        return await asyncio.to_thread(_by_key, rows)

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


_Row = tuple[str, str, str, datetime]


def _lines(rows: Iterable[_Row], last_cells: Callable[[datetime], str] | None = None) -> list[str]:
    cells = last_cells or cache("{}\n".format)
    return [f"{marketplace}\t{sku}\t{given}\t{cells(as_of)}" for marketplace, sku, given, as_of in rows]


def _by_key(rows: list[Any]) -> _Stored:
    @cache
    def as_we_write(wanted: str) -> str:
        return wanted and Prices.json(decode(wanted))

    stored: _Stored = defaultdict(dict)
    while rows:
        marketplace, skus, wanted = rows.pop()
        keys, texts = map(sys.intern, skus.split("\n")), map(as_we_write, wanted.split("\n"))
        stored[marketplace].update(zip(keys, texts, strict=True))
    return stored


def _differences(prices: Prices, stored: _Stored, shared_as_of: datetime) -> Iterator[_Row]:
    """The rows that the merge must see. The others are noted in `stored` as repeated."""
    for marketplace, sku, given, as_of in zip(*prices, strict=True):
        own = stored[marketplace]
        if own.get(sku) == given and as_of == shared_as_of:
            own[sku] = None
        else:
            yield marketplace, sku, given, as_of


def _keys(stored: _Stored, *, repeated: bool) -> str:
    return "\n".join(
        f"{marketplace}\t{sku}"
        for marketplace, own in stored.items()
        for sku, wanted in own.items()
        if (wanted is None) is repeated
    )

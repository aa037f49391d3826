"""Copy an account's first prices straight into `feed_items`, since there is nothing to merge them with.

They go in COPY's binary format, which spares Postgres the parsing of two times in each row.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import cache, lru_cache
from itertools import chain
from typing import Any

from psycopg.adapt import PyFormat, Transformer
from psycopg.types.numeric import Int8

from sellerflow.feeds.model.change import Prices
from sellerflow.feeds.record.staging import copy_chunks
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_HEADER, _TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_TEN_FIELDS, _JSONB_VERSION = b"\0\x0a", b"\x01"


async def copy_first_prices(session: Session, prices: Iterator[Prices], values: dict[str, Any]) -> int:
    """Returns their number. Those from `values["as_of"]` are marked as repeated, for the next snapshot."""
    load = (values["account"], "price", Int8(values["load_id"]), Int8(values["load_id"]), values["now"])
    start = cache(lambda marketplace: _TEN_FIELDS + _field(marketplace.encode()))
    text = lru_cache(10_000)(lambda sku: _field(sku.encode()))
    json = lru_cache(100_000)(lambda given: _field(_JSONB_VERSION + given.encode()))
    dump = Transformer().dump_sequence

    @lru_cache(10_000)
    def end(as_of: datetime) -> bytes:
        cells = (as_of, as_of == values["as_of"], *load)
        return b"".join(_field(bytes(each or b"")) for each in dump(cells, [PyFormat.BINARY] * len(cells)))

    def rows(some: Prices) -> bytes:
        columns = (
            map(start, some.marketplaces),
            map(text, some.skus),
            map(json, some.values),
            map(end, some.as_ofs),
        )
        return b"".join(chain.from_iterable(zip(*columns, strict=True)))

    return await copy_chunks(session, _SQL["copy"], chain([_HEADER], map(rows, prices), [_TRAILER]))


def _field(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data

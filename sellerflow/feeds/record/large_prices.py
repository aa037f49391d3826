"""A large snapshot of prices in Arrow's columns, and the data for COPY that is made from them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from psycopg.adapt import PyFormat, Transformer
from psycopg.types.numeric import Int8

from sellerflow.feeds.model.change import Prices
from sellerflow.files.columns import Column, as_column, distinct, equal, joined, map_distinct
from sellerflow.warehouse.connection import Session, copy_chunks
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_HEADER, _TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_TEN_FIELDS, _JSONB_VERSION = b"\0\x0a", b"\x01"
_CHUNK_ROWS = 10_000


class LargePrices:
    def __init__(self, prices: Prices) -> None:
        self._rows = pa.record_batch(list(map(as_column, prices)), names=Prices._fields)
        times = self._rows["as_ofs"]
        (usual,) = pc.mode(times.indices).to_pylist()
        self._usual_time: str = times.dictionary[usual["mode"]].as_py()
        self.count: int = len(times)
        self.usual_count: int = usual["count"]
        """The number of rows that have the commonest `as_of`, which is `usual_as_of`."""
        self.usual_as_of = datetime.fromisoformat(self._usual_time)
        self.newest_as_of = datetime.fromisoformat(pc.max(times.dictionary).as_py())

    def lines(self) -> Iterator[bytes]:
        return _lines(self._rows)

    def differences(self, stored: list[Any], others: list[str]) -> Iterator[bytes]:
        """The lines that the merge must see: all but those that repeat a stored line at `usual_as_of`.

        `stored` has each marketplace's lines. Those that are not repeated are added to `others`.
        """
        lines = {each.marketplace: each.lines for each in stored}

        def compare(code: str) -> tuple[Any, list[str]]:
            rows = self._rows.filter(equal(self._rows["marketplaces"], code))
            if code not in lines:
                return rows, []
            old = pc.split_pattern(pa.array([lines[code]]), "\n").flatten()
            new = joined([rows["skus"], rows["values"]], "\t")
            found = pc.index_in(pc.if_else(equal(rows["as_ofs"], self._usual_time), new, None), old)
            left = old.filter(pc.inverse_permutation(found, max_index=len(old) - 1).is_null())
            return rows.filter(found.is_null()), [f"{code}\t{line}" for line in left.to_pylist()]

        # Arrow releases the GIL.
        with ThreadPoolExecutor(2) as pool:
            compared = list(pool.map(compare, sorted({*lines, *distinct(self._rows["marketplaces"])})))
        for rows, left in compared:
            others += left
            yield from _lines(rows)

    async def copy_first(self, session: Session, values: dict[str, Any]) -> int:
        """Copy an account's first prices straight into `feed_items`, and return their number.

        Those from `usual_as_of` are marked as repeated, for the next snapshot.
        """
        return await copy_chunks(session, _SQL["copy"], chain([_HEADER], self._items(values), [_TRAILER]))

    def _items(self, values: dict[str, Any]) -> Iterator[bytes]:
        """COPY's binary format spares Postgres the parsing of two times in each row."""
        load = (values["account"], "price", Int8(values["load_id"]), Int8(values["load_id"]), values["now"])
        dump = Transformer().dump_sequence

        def end(time: str) -> bytes:
            cells = (datetime.fromisoformat(time), time == self._usual_time, *load)
            return b"".join(
                _field(bytes(each or b"")) for each in dump(cells, [PyFormat.BINARY] * len(cells))
            )

        marketplaces, skus, given, times = self._rows.columns
        fields = [
            map_distinct(lambda code: _TEN_FIELDS + _field(code.encode()), marketplaces),
            _as_fields(skus, b""),
            _as_fields(given, _JSONB_VERSION),
            map_distinct(end, times),
        ]
        # In the order of the primary key, Postgres finds each row's place in that index without a search.
        ranks = {"sku": skus, "marketplace": marketplaces}
        order = pc.sort_indices(
            pa.record_batch(
                {name: pc.rank(each.dictionary).take(each.indices) for name, each in ranks.items()}
            ),
            [(name, "ascending") for name in ranks],
        )
        for start in range(0, self.count, _CHUNK_ROWS):
            some = order.slice(start, _CHUNK_ROWS)
            yield _end_to_end(joined([each.take(some) for each in fields], b""), b"")


def _lines(rows: Any) -> Iterator[bytes]:
    """In COPY's text format. Neither a SKU nor compact JSON can hold a tab or a line break."""
    for start in range(0, rows.num_rows, _CHUNK_ROWS):
        lines = joined(rows.slice(start, _CHUNK_ROWS).columns, "\t").cast(pa.binary())
        yield _end_to_end(lines, b"\n").replace(b"\\", b"\\\\") + b"\n"


def _end_to_end(cells: Any, separator: bytes) -> bytes:
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), separator)[0].as_py())


def _as_fields(column: Column, prefix: bytes) -> Column:
    """`_field` of each cell with a prefix."""
    cells = column.dictionary.cast(pa.binary())
    lengths = as_column(pc.binary_length(cells))
    starts = [(size + len(prefix)).to_bytes(4) + prefix for size in lengths.dictionary.to_pylist()]
    fields = pc.binary_join_element_wise(pa.array(starts).take(lengths.indices), cells, b"")
    return pa.DictionaryArray.from_arrays(column.indices, fields)


def _field(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data

"""A large text file by column, in Arrow. Arrow is slow to import, so import this only for such a file.

A column is a dictionary array of text: each distinct cell once, and for each row the number of its cell.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sellerflow.files.layout import ABSENT

Column: TypeAlias = Any
"""Arrow has no type annotations."""


def read_columns(
    body: memoryview, separator: str, width: int, positions: Sequence[int], key_name: str
) -> list[Column | None] | None:
    """The columns at `positions`, without empty rows. None if a row has another width, or may be a second header."""
    read = {str(at): pa.string() for at in positions if at != ABSENT}
    # One of Arrow's threads may free its input late. If that is Python's memory, an exiting process aborts.
    copy = pa.allocate_buffer(len(body))
    memoryview(copy).cast("B")[:] = body
    try:
        table = csv.read_csv(
            copy,
            csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(column_types=read, include_columns=list(read)),
        )
    except pa.ArrowInvalid:
        return None
    filled = reduce(pc.or_, (pc.not_equal(each, "") for each in table.columns))
    if not pc.all(filled).as_py():
        table = table.filter(filled)
    columns = [None if at == ABSENT else as_column(table[str(at)]) for at in positions]
    if not table.num_rows or key_name in map(str.strip, distinct(columns[0])):
        return None
    return columns


def as_column(cells: Any) -> Column:
    """From a list of texts, or any Arrow array."""
    column = (pa.array(cells) if isinstance(cells, list) else cells).dictionary_encode()
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def same_cell(text: str, rows: int) -> Column:
    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), rows), [text])


def distinct(column: Column) -> list[str]:
    """These may include cells whose rows were filtered out."""
    return list(column.dictionary.to_pylist())


def map_distinct(function: Callable[[str], str | bytes], column: Column) -> Column:
    """The function's result for each row. It is called once for each distinct cell."""
    return as_column(list(map(function, distinct(column)))).take(column.indices)


def equal(column: Column, text: str) -> Any:
    return pc.equal(column.dictionary, text).take(column.indices)


def joined(columns: Sequence[Column], separator: str | bytes) -> Any:
    """Each row's cells as one, in a plain array."""
    return pc.binary_join_element_wise(*(each.dictionary_decode() for each in columns), separator)

"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from sellerflow.files import limits
from sellerflow.files.layout import Layout, RawRow
from sellerflow.files.problems import Problems

_SEPARATORS = ",;\t|"
_DECLARED = re.compile(rb'"?sep=([^\w\r\n"])', re.IGNORECASE)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def delimited_rows(utf8: bytes, layout: Layout, problems: Problems) -> Iterator[RawRow]:
    """Every row, split at the separator that brings out the most of the layout's columns."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    declared = _DECLARED.match(utf8)
    separator, header = max(
        (
            (separator, cells)
            for separator in (declared[1].decode("latin-1") if declared else "") + _SEPARATORS
            for cells in _top(utf8, separator)
        ),
        key=lambda candidate: (len(layout.found(candidate[1])), len(candidate[1])),
    )
    number = length = 0

    def bounded() -> Iterator[str]:
        nonlocal length
        for line in _lines(utf8):
            length += len(line)
            if length > limits.ROW_CHARACTERS:
                problems.stop(number + 1, f"{limits.ROW_TOO_LONG}; is a quote left open?")
            yield line

    lines = bounded()
    if separator == "\t" and "item-name" in header:
        # Seller Central's reports do not escape quotes, so a title that opens one would swallow the rows below.
        rows: Iterator[list[str]] = (list(map(_unquoted, line.rstrip("\r\n").split("\t"))) for line in lines)
    else:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for number, cells in enumerate(rows, 1):
            length = 0
            yield number, cells
    except csv.Error as error:
        problems.stop(
            number + 1, f"a quoted cell is not closed, or has text after its closing quote ({error})"
        )


def _top(utf8: bytes, separator: str) -> Iterator[list[str]]:
    yield []
    for line in islice(_lines(utf8), limits.TITLE_ROWS + 1):
        with suppress(csv.Error):
            yield from csv.reader([line], delimiter=separator, skipinitialspace=True)


def _lines(utf8: bytes) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(utf8), encoding="utf-8", newline="")
    return iter(partial(text.readline, limits.ROW_CHARACTERS + 1), "")


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell

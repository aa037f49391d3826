"""CSV, TSV and other delimited text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from sellerflow.files import limits
from sellerflow.files.cells import ROWS_IN_CELL, holds_rows
from sellerflow.files.layout import Layout, RawRow
from sellerflow.files.problems import Problems

_SEPARATORS = ",;\t|"
_DECLARED = re.compile(rb'"?sep=([^\w\r\n"])', re.IGNORECASE)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_NUMBER = re.compile(r'"?\d[\d.,]*"?')


@dataclass(frozen=True)
class _Shape:
    """What a row of this file looks like, as its header tells."""

    separator: str
    width: int
    positions: Sequence[int]
    """The positions of the columns that are read. The first is the key's."""

    def hides_rows(self, cells: Sequence[str], lines: Sequence[str]) -> bool:
        """Whether the lines that were read as one row are rows themselves, joined by a stray quote."""
        rows = 0
        for index, line in enumerate(lines):
            parts = line.rstrip("\r\n").split(self.separator)
            if not any(key.strip() for key in parts[self.positions[0] :][:1]):
                continue
            figures = any(_NUMBER.fullmatch(parts[at]) for at in self.positions if at < len(parts))
            if len(parts) in (self.width, len(cells)):
                # Prose has a space after its commas.
                rows += figures or self.separator == "\t" or f"{self.separator} " not in line
            else:
                rows += figures and not index
        return rows > 1

    def is_unquoted(self, line: str) -> bool:
        """Whether a line with a stray quote can be a row of a file that does not quote, as Amazon's do not."""
        if self.separator != "\t":
            return False
        parts = _split(line)
        read = [parts[at] for at in self.positions if at < len(parts)]
        return len(read) > 1 and not any(cell.startswith('"') for cell in read)


@dataclass(frozen=True)
class Dialect:
    separator: str
    each_line_is_a_row: bool


def find_dialect(utf8: bytes, layout: Layout) -> Dialect:
    """The separator is whichever reveals the most of the layout's columns."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_LENGTH))
    separator = _separator(utf8, layout)
    return Dialect(separator, _each_line_is_a_row(utf8, separator))


def delimited_rows(utf8: bytes, dialect: Dialect, layout: Layout, problems: Problems) -> Iterator[RawRow]:
    if dialect.each_line_is_a_row:
        # The checks that slow a large file are not needed.
        return enumerate(csv.reader(_text(utf8), delimiter=dialect.separator, skipinitialspace=True), 1)
    return _checked_rows(utf8, dialect.separator, layout, problems)


def is_plain(utf8: bytes, dialect: Dialect) -> bool:
    """Whether a CSV reader that does not skip the spaces before a cell finds the same cells, but for those spaces."""
    if not (dialect.each_line_is_a_row and dialect.separator in _SEPARATORS):
        return False
    return not (b' "' in utf8 and re.search(rb'[%s\r\n] +"' % dialect.separator.encode(), utf8))


def size_of_lines(utf8: bytes, count: int) -> int:
    """The bytes that the first lines take."""
    return len("".join(islice(_text(utf8), count)).encode())


def _each_line_is_a_row(utf8: bytes, separator: str) -> bool:
    """Whether the lines are short, and each quote is closed on its own line and holds no tab."""
    half = limits.MAX_ROW_LENGTH // 2
    if any(utf8.find(b"\n", at - half, at) < 0 for at in range(half, len(utf8), half)):
        return False
    quoted = (line for line in _text(utf8) if '"' in line) if b'"' in utf8 else ()
    rows = csv.reader(quoted, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return all(rows.line_num == count and "\t" not in "".join(row) for count, row in enumerate(rows, 1))
    except csv.Error:
        return False


def _checked_rows(utf8: bytes, separator: str, layout: Layout, problems: Problems) -> Iterator[RawRow]:
    source = _lines(utf8)
    lines: list[str] = []
    number = length = 0
    shape: _Shape | None = None

    def bounded_lines() -> Iterator[str]:
        nonlocal length
        for line in source:
            lines.append(line)
            length += len(line)
            if length > limits.MAX_ROW_LENGTH:
                raise csv.Error
            yield line

    try:
        for cells in csv.reader(bounded_lines(), delimiter=separator, skipinitialspace=True, strict=True):
            if shape is None:
                if number <= limits.MAX_TITLE_ROWS and layout.is_header(cells):
                    names = list(map(layout.column, cells))
                    read = [names.index(column) for column in layout.columns if column in names]
                    shape = _Shape(separator, len(cells), read)
            elif len(lines) > 1:
                if shape.hides_rows(cells, lines):
                    cause = f"a quote joins this line to the next {len(lines) - 1:,}, which look like rows"
                    cause += "; remove the quote, or save the file from a spreadsheet"
                    break
                if any(holds_rows(cell, shape.width) for cell in cells):
                    problems.stop(number + 1, ROWS_IN_CELL)
            elif separator == "\t" and len(cells) < shape.width == lines[0].count("\t") + 1:
                cause = "a quote joins several of its cells; remove the quote"
                break
            number += 1
            length = 0
            lines.clear()
            yield number, cells
        else:
            return
    except csv.Error as error:
        cause = f"a quoted cell is not closed, or has text after its closing quote ({error})"
        if length > limits.MAX_ROW_LENGTH:
            cause = f"{limits.ROW_TOO_LONG}; is a quote left open?"
    if not (shape and shape.is_unquoted(lines[0])):
        problems.stop(number + 1, cause)
    # The program that wrote this file does not escape quotes, so from here on each line is read as one row.
    for row, line in enumerate(chain(lines, source), number + 1):
        if len(line) > limits.MAX_ROW_LENGTH:
            problems.stop(row, limits.ROW_TOO_LONG)
        yield row, _split(line)


def _separator(utf8: bytes, layout: Layout) -> str:
    declared = _DECLARED.match(utf8)
    return max(
        (
            (separator, cells)
            for separator in (declared[1].decode("latin-1") if declared else "") + _SEPARATORS
            for cells in _top_rows(utf8, separator)
        ),
        key=lambda candidate: (len(layout.columns_in(candidate[1])), len(candidate[1])),
    )[0]


def _top_rows(utf8: bytes, separator: str) -> Iterator[list[str]]:
    yield []
    for line in islice(_lines(utf8), limits.MAX_TITLE_ROWS + 1):
        with suppress(csv.Error):
            yield from csv.reader([line], delimiter=separator, skipinitialspace=True)


def _text(utf8: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(utf8), encoding="utf-8", newline="")


def _lines(utf8: bytes) -> Iterator[str]:
    return iter(partial(_text(utf8).readline, limits.MAX_ROW_LENGTH + 1), "")


def _split(line: str) -> list[str]:
    return list(map(_unquote, line.rstrip("\r\n").split("\t")))


def _unquote(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell

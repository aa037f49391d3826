"""Read a file of any supported format, find its header, and yield the rows below it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import tzinfo
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from sellerflow.files import limits
from sellerflow.files.cells import ROWS_IN_CELL, holds_rows, is_blank, quote_cell
from sellerflow.files.counting import count_lines, count_objects, open_text
from sellerflow.files.dates import Calendar, proven_day_first
from sellerflow.files.delimited import Dialect, delimited_rows, find_dialect, is_plain, size_of_lines
from sellerflow.files.layout import CURRENCY, STORE, Header, Layout, Qualifier, RawRow, Row
from sellerflow.files.numbers import split_currency
from sellerflow.files.problems import InputError, Problems
from sellerflow.files.records import json_records, read_records
from sellerflow.files.saved import SavedFile
from sellerflow.files.templates import example_rows
from sellerflow.files.workbook import workbook_rows

_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
COLUMNS_FROM = 25_000
"""The rows of a file with fewer lines take less time to read than Arrow takes to import."""


class _Opened(NamedTuple):
    rows: Iterator[RawRow]
    """The rows below the header."""
    top: RawRow
    header: Header
    dialect: Dialect | None
    """None for a workbook."""
    rows_above: int


class Table:
    """A file's rows. Its bytes are read once, so every pass over them sees the same file.

    Use the rows inside `file.unchanged()`.
    """

    def __init__(self, path: Path, layout: Layout, problems: Problems, *, json: bool) -> None:
        self.file = SavedFile(path)
        self.notes: list[str] = []
        """What the user should know about rows that were not read."""
        self.columns: set[str] | None = None
        """The layout's columns that the header has. None for JSON, in which each row names its own."""
        self._layout, self._problems = layout, problems
        # If the file cannot be opened, the read below reports why.
        with suppress(OSError):
            if _has_too_many_rows(path, layout, problems, json=json):
                problems.stop(None, limits.TOO_MANY_ROWS)
        with self.file.unchanged():
            self._content = _content(self.file.read(problems), problems, json=json)
            self._unread = None if isinstance(self._content, str) else self._open(self._content, problems)

    def __iter__(self) -> Iterator[Row]:
        return self._read(self._problems)

    def plain_columns(self) -> list[Any] | None:
        """The rows of a large, plain text file as Arrow's columns, with None for one that the header lacks.

        Cells may begin with spaces. None for any other file, or if a row needs judgement: reading the rows tells
        whether it is wrong.
        """
        content, opened = self._content, self._unread
        if isinstance(content, str) or not (opened and opened.dialect) or opened.header.qualifiers:
            return None
        lines = content.count(b"\n")
        if b"\r" in content:
            lines += content.count(b"\r") - content.count(b"\r\n")
        if not (COLUMNS_FROM <= lines <= limits.MAX_ROWS and is_plain(content, opened.dialect)):
            return None
        # Imported here, because Arrow is slow to import.
        from sellerflow.files.columns import read_columns

        names, positions = opened.top[1], opened.header.positions
        # From the line break before the first row, since Arrow would drop a byte order mark at the very start.
        body = memoryview(content)[size_of_lines(content, opened.rows_above) - 1 :]
        key_name = str(names[positions[0]]).strip()
        return read_columns(body, opened.dialect.separator, _width(names), positions, key_name)

    def calendar(self, zone: tzinfo) -> Calendar:
        """A calendar that resolves 01/02/2027 from the file's other dates. That takes a second pass over the rows."""
        layout = self._layout

        def dates() -> Iterator[object]:
            positions = [at for at, column in enumerate(layout.columns) if column in layout.dates]
            for _, cells in self._read(Problems("")):
                if not layout.skips(cells):
                    yield from (cells[at] for at in positions)
                    for qualifiers in cells[len(layout.columns) :]:
                        yield from (
                            each.cell for each in qualifiers if layout.column(each.name) in layout.dates
                        )

        @cache
        def day_first() -> bool | None:
            # The first pass reports the file's problems.
            with suppress(InputError):
                return proven_day_first(dates())
            return None

        return Calendar(zone, day_first)

    def _read(self, problems: Problems) -> Iterator[Row]:
        content, layout = self._content, self._layout
        if isinstance(content, str):
            return read_records(json_records(content, problems), layout, problems)
        # The first reader takes the rows that were opened to find the header.
        if problems is self._problems and self._unread:
            opened, self._unread = self._unread, None
        else:
            opened = self._open(content, problems)
        return _body(opened, layout, problems)

    def _open(self, content: bytes, problems: Problems) -> _Opened:
        layout = self._layout
        if dialect := None if content.startswith(_ZIP) else find_dialect(content, layout):
            rows = delimited_rows(content, dialect, layout, problems)
        else:
            rows = workbook_rows(content, layout, problems)
        top = list(islice(rows, limits.MAX_TITLE_ROWS + 1))
        index = _header_index([cells for _, cells in top], layout, problems)
        number, names = top[index]
        header = layout.locate(names, number, problems)
        self.columns = layout.columns_in(names)
        if layout.displayed_currency and "currency" not in self.columns:
            header = _with_title_currency(header, top[:index], layout)
        examples = example_rows([cells for _, cells in top], index)
        self.notes = [
            f"Row {row} ({quote_cell(key)}) was not read: Amazon's template keeps its example there."
            for row, cells in top[examples.start : examples.stop]
            for key in cells[header.positions[0] : header.positions[0] + 1]
            if not is_blank(key)
        ]
        above = max(examples.start, examples.stop)
        return _Opened(chain(top[above:], rows), (number, names), header, dialect, above)


def read_table(path: Path, layout: Layout, problems: Problems, *, json: bool = False) -> Table:
    """The rows of a CSV, TSV, xlsx or xlsm file, or of JSON or JSON Lines if `json` or the file's name says so."""
    return Table(path, layout, problems, json=json or path.suffix.lower() in (".json", ".jsonl", ".ndjson"))


def _has_too_many_rows(path: Path, layout: Layout, problems: Problems, *, json: bool) -> bool:
    if not (path.is_file() and limits.MAX_ROWS < path.stat().st_size <= limits.MAX_FILE_BYTES):
        return False
    with path.open("rb") as file:
        start = file.read(len(_ZIP))
    if start in (_ZIP, _OLD_EXCEL):
        return False
    with open_text(path, start) as text:
        count = (count_objects if json else count_lines)(text)
        if json or not 0 < count - limits.MAX_ROWS <= limits.MAX_TITLE_ROWS + 1:
            return count > limits.MAX_ROWS
        text.seek(0)
        start = text.read(2 * limits.MAX_ROW_LENGTH).encode()
        rows = delimited_rows(start, find_dialect(start, layout), layout, problems)
        top = [cells for _, cells in islice(rows, limits.MAX_TITLE_ROWS + 1)]
    return count - 1 - _header_index(top, layout, problems) > limits.MAX_ROWS


def _content(data: bytes, problems: Problems, *, json: bool) -> bytes | str:
    """JSON as text, a workbook as it is, and anything else in UTF-8."""
    if json and data.startswith((_ZIP, _OLD_EXCEL)):
        problems.stop(None, "it must be JSON or JSON Lines, not a workbook")
    if data.startswith(_OLD_EXCEL):
        problems.stop(None, "it is an xls workbook, or has a password; save it as plain xlsx or CSV")
    if data.startswith(_ZIP):
        return data
    if not data:
        problems.stop(None, "the file is empty")
    # Imported here, so that `status` does not pay for it.
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        problems.stop(None, "it is not a text file in a known encoding; save it as UTF-8")
    return text if json else text.encode(errors="replace")


def _header_index(top: Sequence[Sequence[object]], layout: Layout, problems: Problems) -> int:
    """The index of the header among the first rows, or else of the row that is most like a header."""
    for index, cells in enumerate(top):
        # Seller Central's templates have a row of labels, then a row of field names.
        if layout.is_header(cells) and not any(map(layout.is_header, top[index + 1 : index + 2])):
            return index
    filled = [sum(not is_blank(cell) for cell in cells) for cells in top]
    if not any(filled):
        problems.stop(None, "the file is empty")
    return max(range(len(top)), key=lambda index: (len(layout.columns_in(top[index])), filled[index]))


def _with_title_currency(header: Header, titles: Sequence[RawRow], layout: Layout) -> Header:
    """The header, with a title such as `Currency: USD` applied to every row."""
    texts = (" ".join(str(cell) for cell in cells if not is_blank(cell)) for _, cells in titles)
    at = header.positions[list(layout.columns).index(layout.money[0])]
    title_currencies = [(CURRENCY, text, at) for text in texts if _states_currency(text)]
    return Header(header.positions, [*header.qualifiers, *title_currencies])


def _states_currency(title: str) -> bool:
    """Whether it has a currency's sign, or its code in capitals. `try` and `Euro` are also ordinary words."""
    split = split_currency(title)
    return split is not None and split[1] == split[1].upper()


def _body(opened: _Opened, layout: Layout, problems: Problems) -> Iterator[Row]:
    rows, (header_number, names), header, delimited, _ = opened
    pick = header.picker()
    width, count = _width(names), len(layout.columns)
    essential = {
        *layout.required,
        *(layout.alternatives.get(each) for each in set(layout.required) - layout.columns_in(names)),
    }
    needed = 1 + max(
        at for at, column in zip(header.positions, layout.columns, strict=True) if column in essential
    )
    key_name = str(names[header.positions[0]]).strip()
    last = header_number + limits.MAX_ROWS
    for number, cells in rows:
        if number > last and _width(cells):
            problems.stop(None, limits.TOO_MANY_ROWS)
        if not delimited and any(holds_rows(cell, width) for cell in cells):
            problems.stop(number, ROWS_IN_CELL)
        if len(cells) != width:
            filled, length, cause = _width(cells), len(cells), None
            if delimited and filled > width:
                cause = f"has {filled} cells under a header of {width}; "
                cause += "a value that holds the separator, such as 12,50, needs quotes around it"
            elif delimited and filled and length < needed:
                cause = f"ends after {length} of the header's {width} columns"
            cells = [*cells, *[None] * (width - length)]
            if cause and not layout.skips(pick([*cells, None])):
                problems.add(number, None, cause)
                continue
        cells.append(None)
        picked = pick(cells)
        key = picked[0] and str(picked[0]).strip()
        # Files that were joined end to end repeat their header.
        if (key and key != key_name) or (
            (_width(picked[:count]) or _has_store_value(picked[count:])) and not layout.is_header(cells)
        ):
            yield number, picked


def _has_store_value(qualifiers: Sequence[Sequence[Qualifier]]) -> bool:
    return any(qualifier.meaning == STORE for each in qualifiers for qualifier in each)


def _width(cells: Sequence[object]) -> int:
    """The number of cells up to the last that is not blank."""
    width = len(cells)
    while width and is_blank(cells[width - 1]):
        width -= 1
    return width

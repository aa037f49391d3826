"""From a path to the rows under its header."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import cache
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

from sellerflow.files import limits
from sellerflow.files.cells import is_blank
from sellerflow.files.dates import Calendar, proven_day_first
from sellerflow.files.delimited import delimited_rows
from sellerflow.files.layout import Layout, RawRow, Row
from sellerflow.files.problems import InputError, Problems
from sellerflow.files.records import json_records, read_records
from sellerflow.files.workbook import workbook_rows

_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def modified_at(path: Path, problems: Problems) -> datetime:
    try:
        return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    except OSError as error:
        problems.stop(None, f"it cannot be read: {error.strerror}")


def calendar_of(path: Path, layout: Layout, zone: tzinfo) -> Calendar:
    """A calendar that settles 01/02/2027 by the file's other dates, at the cost of reading it again."""

    @cache
    def day_first() -> bool | None:
        positions = [at for at, column in enumerate(layout.columns) if column in layout.dates]
        # The first reading reports the file's problems.
        with suppress(InputError):
            rows = read_table(path, layout, Problems(str(path))) if path.is_file() else iter(())
            return proven_day_first(cells[at] for _, cells in rows for at in positions)
        return None

    return Calendar(zone, day_first)


def read_table(path: Path, layout: Layout, problems: Problems) -> Iterator[Row]:
    """The rows of a CSV, TSV or xlsx file, or of one that is named as JSON."""
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return read_json(path, layout, problems)
    data = _bytes(path, problems)
    if data.startswith(_ZIP):
        return _body(workbook_rows(data, layout, problems), layout, problems, delimited=False)
    if data.startswith(_OLD_EXCEL):
        problems.stop(None, "it is an xls workbook, or has a password; save it as plain xlsx or CSV")
    data = _text(data, problems).encode(errors="replace")
    if max(data.count(b"\n"), data.count(b"\r")) > limits.ROWS + limits.TITLE_ROWS + 1:
        problems.stop(None, limits.TOO_MANY_ROWS)
    return _body(delimited_rows(data, layout, problems), layout, problems, delimited=True)


def read_json(path: Path, layout: Layout, problems: Problems) -> Iterator[Row]:
    """The rows of a JSON or JSON Lines file, whatever its name."""
    data = _bytes(path, problems)
    if data.startswith((_ZIP, _OLD_EXCEL)):
        problems.stop(None, "it must be JSON or JSON Lines, not a workbook")
    return read_records(json_records(_text(data, problems), problems), layout, problems)


def _bytes(path: Path, problems: Problems) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size, so the read is bounded too.
            data = file.read(limits.FILE_BYTES + 1) if path.stat().st_size <= limits.FILE_BYTES else None
    except OSError as error:
        problems.stop(None, f"it cannot be read: {error.strerror}")
    if data is None or len(data) > limits.FILE_BYTES:
        problems.stop(None, f"the file is larger than {limits.FILE_BYTES // limits.MB} MB; split it")
    return data


def _text(data: bytes, problems: Problems) -> str:
    if not data:
        problems.stop(None, "the file is empty")
    # Imported here, so that `status` does not pay for it.
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        problems.stop(None, "it is not a text file in a known encoding; save it as UTF-8")
    return text


def _header(rows: Iterator[RawRow], layout: Layout, problems: Problems) -> tuple[RawRow, Iterator[RawRow]]:
    """The header, and the rows below it."""
    top = list(islice(rows, limits.TITLE_ROWS + 1))
    for index, (_, cells) in enumerate(top):
        # Seller Central's templates have a row of labels, then a row of field names.
        if layout.is_header(cells) and not any(
            layout.is_header(row[1]) for row in top[index + 1 : index + 2]
        ):
            return top[index], chain(top[index + 1 :], rows)
    if not (filled := [row for row in top if _width(row[1])]):
        problems.stop(None, "the file is empty")
    return max(filled, key=lambda row: len(layout.found(row[1]))), rows


def _body(rows: Iterator[RawRow], layout: Layout, problems: Problems, *, delimited: bool) -> Iterator[Row]:
    (header_number, header), rows = _header(rows, layout, problems)
    positions = layout.locate(header, header_number, problems)
    pick = itemgetter(*positions)
    width = _width(header)
    needed = 1 + max(
        at for at, column in zip(positions, layout.columns, strict=True) if column in layout.required
    )
    key_name = str(header[positions[0]]).strip()
    last = header_number + limits.ROWS
    for number, cells in rows:
        if number > last:
            problems.stop(None, limits.TOO_MANY_ROWS)
        if len(cells) != width:
            filled = _width(cells)
            if delimited and filled > width:
                cause = "a value that holds the separator, such as 12,50, needs quotes around it"
                problems.add(number, None, f"has {filled} cells under a header of {width}; {cause}")
                continue
            if delimited and filled and len(cells) < needed:
                problems.add(number, None, f"ends after {len(cells)} of the header's {width} columns")
                continue
            cells = [*cells, *[None] * (width - len(cells))]
        cells.append(None)
        picked = pick(cells)
        key = picked[0] and str(picked[0]).strip()
        # Files that were joined end to end repeat their header.
        if (key and key != key_name) or (_width(picked) and not layout.is_header(cells)):
            yield number, picked


def _width(cells: Sequence[object]) -> int:
    """The number of cells up to the last that is not blank."""
    width = len(cells)
    while width and is_blank(cells[width - 1]):
        width -= 1
    return width

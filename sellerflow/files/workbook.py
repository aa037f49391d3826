"""Excel workbooks."""

import io
import re
import warnings
from collections.abc import Iterator
from itertools import islice, repeat
from typing import Any
from zipfile import ZipFile

from sellerflow.files import limits
from sellerflow.files.cells import UNCALCULATED, shown
from sellerflow.files.layout import Layout, RawRow
from sellerflow.files.problems import InputError, Problems

_PADDED = re.compile(r"0[0 -]*0")
_ROW = re.compile(rb"[</:]row[ >/]")
_END_OF_ROWS = re.compile(rb"</(\w+:)?sheetData>")
_FORMULA = re.compile(rb"[/:]f>")


def workbook_rows(data: bytes, layout: Layout, problems: Problems) -> Iterator[RawRow]:
    """Every row of the one visible sheet that has the layout's columns."""
    try:
        archive = ZipFile(io.BytesIO(data))
        _check_size(archive, len(data), problems)
        _check_rows(archive, problems)
        sheet = _choose(_open(data, results=True), layout, problems)
        # openpyxl gives a formula or its result, never both, and a missing result looks like an empty cell.
        written = _cells(_open(data, results=False)[sheet.title]) if _has_formulas(archive) else repeat(())
        for number, (cells, formulas) in enumerate(zip(_cells(sheet), written, strict=False), 1):
            values = list(map(_value, cells))
            for position, formula in enumerate(formulas):
                if formula.data_type == "f" and values[position] is None and cells[position].data_type == "n":
                    values[position] = UNCALCULATED
            yield number, values
    except InputError:
        raise
    except Exception as error:
        # A damaged workbook comes out of zipfile, the XML parser or openpyxl as almost any exception.
        problems.stop(
            None, f"it is damaged, or not an xlsx workbook ({shown(error)}); save it as xlsx or CSV"
        )


def _check_size(archive: ZipFile, packed: int, problems: Problems) -> None:
    parts = archive.infolist()
    allowed = min(limits.UNPACKED_BYTES, max(packed * limits.PACKING_RATIO, 10 * limits.MB))
    held = sum(part.file_size for part in parts if "worksheets/" not in part.filename)
    if (size := sum(part.file_size for part in parts)) > allowed or held > limits.UNPACKED_PART_BYTES:
        problems.stop(
            None, f"the workbook unpacks to {size // limits.MB:,} MB, which is too much; save it as CSV"
        )


def _check_rows(archive: ZipFile, problems: Problems) -> None:
    """openpyxl builds a whole row before it hands over any of it."""
    among_rows, stretch = False, 0
    for piece in _sheet_pieces(archive):
        if found := _ROW.search(piece):
            among_rows, stretch = True, 0
        among_rows &= not _END_OF_ROWS.search(piece, found.end() if found else 0)
        stretch += among_rows and not found
        if stretch * limits.MB >= limits.UNPACKED_ROW_BYTES:
            size = limits.UNPACKED_ROW_BYTES // limits.MB
            problems.stop(None, f"a row is larger than {size} MB; shorten it, or save the sheet as CSV")


def _has_formulas(archive: ZipFile) -> bool:
    return any(map(_FORMULA.search, _sheet_pieces(archive)))


def _sheet_pieces(archive: ZipFile) -> Iterator[bytes]:
    """The sheets' XML. Each piece repeats the end of the one before, so that no tag is cut."""
    for name in archive.namelist():
        if "worksheets/" in name:
            with archive.open(name) as part:
                piece = b""
                while chunk := part.read(limits.MB):
                    yield (piece := piece[-32:] + chunk)


def _open(data: bytes, *, results: bool) -> Any:
    # Importing it would slow the start of every command.
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):
        return load_workbook(io.BytesIO(data), read_only=True, data_only=results, keep_links=False)


def _choose(workbook: Any, layout: Layout, problems: Problems) -> Any:
    found = {
        sheet: max(
            (
                layout.found(list(map(_value, cells)))
                for cells in islice(_cells(sheet), limits.TITLE_ROWS + 1)
            ),
            key=len,
            default=set(),
        )
        for sheet in workbook.worksheets
        if sheet.sheet_state == "visible"
    }
    fitting = [sheet for sheet, columns in found.items() if columns.issuperset(layout.required)]
    # Seller Central's templates come with a sheet of examples.
    fitting = [sheet for sheet in fitting if not sheet.title.startswith("Example")] or fitting
    if len(fitting) > 1:
        titles = ", ".join(shown(sheet.title) for sheet in fitting)
        problems.stop(None, f"several sheets have these columns ({titles}); hide or remove all but one")
    return fitting[0] if fitting else max(found, key=lambda sheet: len(found[sheet]))


def _cells(sheet: Any) -> Iterator[Any]:
    # Some programs declare a smaller sheet than they write.
    sheet.reset_dimensions()
    yield from sheet.iter_rows()


def _value(cell: Any) -> object:
    value = cell.value
    if type(value) is not int:
        return value
    if value >= 10**15:
        # A workbook's numbers are floats, and one this long has lost digits.
        return float(value)
    picture = re.sub(r'[\\"]', "", cell.number_format or "")
    if value < 0 or not _PADDED.fullmatch(picture):
        return value
    places = picture.count("0")
    digits = str(value).zfill(places)
    return digits[:-places] + picture.replace("0", "{}").format(*digits[-places:])

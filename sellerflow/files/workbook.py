"""Excel workbooks."""

import io
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, repeat
from typing import Any
from zipfile import ZipFile

from sellerflow.files import limits
from sellerflow.files.cells import UNCALCULATED, quote_cell
from sellerflow.files.layout import Layout, RawRow
from sellerflow.files.numbers import CurrencyAmount, split_currency
from sellerflow.files.problems import InputError, Problems
from sellerflow.files.templates import row_settings

_PADDED = re.compile(r"0[0 -]*0")
_ROW = re.compile(rb"[</:]row[ >/]")
_END_OF_ROWS = re.compile(rb"</(\w+:)?sheetData>")
_FORMULA = re.compile(rb"[/:]f>")
_EXAMPLES = re.compile("example|exemple|beispiel|esempi|ejemplo", re.IGNORECASE)
# In `[$€-407]`, the first sign and the number only mark and choose a locale.
_LOCALE = re.compile(r"\[\$([^\]-]*)[^\]]*\]")


def workbook_rows(data: bytes, layout: Layout, problems: Problems) -> Iterator[RawRow]:
    """Every row of the one visible sheet that has the layout's columns."""
    try:
        archive = ZipFile(io.BytesIO(data))
        _check_size(archive, len(data), problems)
        _check_rows(archive, problems)
        sheet = _choose_sheet(_open(data, results=True), layout, problems)
        problems.name_sheet(quote_cell(sheet.title))
        value = _value_with_currency if layout.displayed_currency else _value
        # openpyxl gives a formula or its result, never both, and a missing result looks like an empty cell.
        has_formulas = any(map(_FORMULA.search, _sheet_pieces(archive)))
        written = _cells(_open(data, results=False)[sheet.title]) if has_formulas else repeat(())
        for number, (cells, formulas) in enumerate(zip(_cells(sheet), written, strict=False), 1):
            values = list(map(value, cells))
            for position, formula in enumerate(formulas):
                if formula.data_type == "f" and values[position] is None and cells[position].data_type == "n":
                    values[position] = UNCALCULATED
            yield number, values
    except InputError:
        raise
    except Exception as error:
        # A damaged workbook comes out of zipfile, the XML parser or openpyxl as almost any exception.
        problems.stop(
            None, f"it is damaged, or not an xlsx workbook ({quote_cell(error)}); save it as xlsx or CSV"
        )


def _check_size(archive: ZipFile, packed: int, problems: Problems) -> None:
    parts = archive.infolist()
    allowed = min(limits.MAX_UNPACKED_BYTES, max(packed * limits.MAX_ZIP_RATIO, 10 * limits.MB))
    held = sum(part.file_size for part in parts if "worksheets/" not in part.filename)
    if (size := sum(part.file_size for part in parts)) > allowed or held > limits.MAX_PART_BYTES:
        problems.stop(
            None, f"the workbook unpacks to {size // limits.MB:,} MB, which is too much; save it as CSV"
        )


def _check_rows(archive: ZipFile, problems: Problems) -> None:
    """Refuse a huge row before openpyxl sees it, because openpyxl builds each whole row in memory."""
    among_rows, megabytes = False, 0
    for piece in _sheet_pieces(archive):
        if found := _ROW.search(piece):
            among_rows, megabytes = True, 0
        among_rows &= not _END_OF_ROWS.search(piece, found.end() if found else 0)
        megabytes += among_rows and not found
        if megabytes * limits.MB >= limits.MAX_ROW_BYTES:
            size = limits.MAX_ROW_BYTES // limits.MB
            problems.stop(None, f"a row is larger than {size} MB; shorten it, or save the sheet as CSV")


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


def _choose_sheet(workbook: Any, layout: Layout, problems: Problems) -> Any:
    tops = {
        sheet: [list(map(_value, cells)) for cells in islice(_cells(sheet), limits.MAX_TITLE_ROWS + 1)]
        for sheet in workbook.worksheets
        if sheet.sheet_state == "visible"
    }
    # Seller Central's templates come with sheets of definitions and of examples.
    tops = {sheet: top for sheet, top in tops.items() if row_settings(top)} or tops
    fitting = [sheet for sheet, top in tops.items() if any(map(layout.is_header, top))]
    fitting = [sheet for sheet in fitting if not _EXAMPLES.match(sheet.title)] or fitting
    if len(fitting) > 1:
        titles = ", ".join(quote_cell(sheet.title) for sheet in fitting)
        problems.stop(None, f"several sheets have these columns ({titles}); hide or remove all but one")
    scores = {
        sheet: max(((len(layout.columns_in(cells)), len(cells)) for cells in top), default=(0, 0))
        for sheet, top in tops.items()
    }
    return fitting[0] if fitting else max(scores, key=scores.__getitem__)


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
    pattern = re.sub(r'[\\"]', "", cell.number_format or "")
    if value < 0 or not _PADDED.fullmatch(pattern):
        return value
    places = pattern.count("0")
    digits = str(value).zfill(places)
    return digits[:-places] + pattern.replace("0", "{}").format(*digits[-places:])


def _value_with_currency(cell: Any) -> object:
    value = _value(cell)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if not (currency := _currency_in(cell.number_format or "")):
        return value
    amount = CurrencyAmount(value)
    amount.currency = currency
    return amount


@lru_cache(maxsize=100)
def _currency_in(pattern: str) -> str | None:
    # Imported late, as in `_open`.
    from openpyxl.styles.numbers import is_builtin

    # A built-in format shows the currency of whoever opens the workbook.
    split = (
        None if is_builtin(pattern) else split_currency(re.sub(r'["\\]', "", _LOCALE.sub(r" \1 ", pattern)))
    )
    return split[1] if split else None

"""Write a statement as a CSV file for Excel."""

import calendar
import csv
import re
from collections.abc import Iterator
from pathlib import Path

from sellerflow.core.atomic_files import atomic_write
from sellerflow.core.money import round_money
from sellerflow.errors import BadInput
from sellerflow.profit.statement import AMOUNTS, Line, Statement

_MONEY = (*AMOUNTS, "profit", "tax")
_SHARES = ("margin", "tacos", "break_even_acos")
_COLUMNS = ("currency", "units", "units_refunded", *_MONEY, *_SHARES, "cost_missing", "complete")
_MONTH = "|".join({*calendar.month_name[1:], *calendar.month_abbr[1:], "sept"})
_CHANGED_BY_EXCEL = re.compile(
    rf"""
    [\s=+\-@'].*                       # A formula, or text that already starts with the mark of text.
    | true | false | \#[a-z/0]+[!?]?   # A truth value, or an error such as #N/A.
    | (?![1-9]\d{{0,10}}$)             # A short whole number is shown as it was written.
      (?=.*\d)                         # Other numbers, amounts, dates and times lose zeros, digits or signs.
      ([\d\s.,:/%()$€£¥-] | {_MONTH})+ (e[+-]?\d+ | \s[ap]m? | [ap]m)?
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def write_csv(statement: Statement, path: Path) -> None:
    """It has no line of totals, which would double every sum over a column."""
    try:
        _refuse_other_file(path)
        # Without the byte order mark, Excel reads the file in the computer's own charset.
        with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file)
            writer.writerow((statement.by, *_COLUMNS))
            for line in (line for part in statement.parts for line in part.lines):
                writer.writerow((_key(statement, line), *_cells(line)))
    except OSError as error:
        raise BadInput(f"{path} cannot be written ({error.strerror}). Give --csv another file") from None


def _refuse_other_file(path: Path) -> None:
    if path.exists():
        with path.open("rb") as file:
            if (header := file.readline(1000)) and _SHARES[-1].encode() not in header:
                raise BadInput(
                    f"{path} exists and is no profit statement, so it is left alone. Give --csv another file"
                )


def _key(statement: Statement, line: Line) -> str:
    key = line.key or ""
    if statement.by == "month":
        return key[:7]
    return f"'{key}" if _CHANGED_BY_EXCEL.fullmatch(key) else key


def _cells(line: Line) -> Iterator[object]:
    """An unknown figure is None, which gives an empty cell."""
    yield from (line.currency, line.units, line.units_refunded)
    for amount in (getattr(line, name) for name in _MONEY):
        yield None if amount is None else round_money(amount, line.currency)
    for share in (getattr(line, name) for name in _SHARES):
        yield None if share is None else f"{share:z.4f}"
    yield from (str(flag).lower() for flag in (line.lacks_cost, line.complete))

"""Tables as people save them: numbered rows from a file or a query, and the values in their cells.

A reader takes a `Layout` and a `Problems`, and yields each row's number with its cells in the layout's order.
A cell parser raises `ValueError` with the cause, and the caller adds that to the problems.
"""

from sellerflow.files.cells import is_blank, normalize_name, parse_identifier, parse_text, quote_cell
from sellerflow.files.dates import Calendar
from sellerflow.files.layout import CURRENCY, STORE, Layout, Qualifier, Row
from sellerflow.files.numbers import (
    CurrencyAmount,
    is_currency_sign,
    parse_decimal,
    parse_money,
    parse_whole,
    split_currency,
)
from sellerflow.files.problems import InputError, Problems
from sellerflow.files.records import parse_json, read_records
from sellerflow.files.tables import Table, read_json, read_table
from sellerflow.files.templates import SKU_PATH, marketplace_id_in

__all__ = [
    "CURRENCY",
    "SKU_PATH",
    "STORE",
    "Calendar",
    "CurrencyAmount",
    "InputError",
    "Layout",
    "Problems",
    "Qualifier",
    "Row",
    "Table",
    "is_blank",
    "is_currency_sign",
    "marketplace_id_in",
    "normalize_name",
    "parse_decimal",
    "parse_identifier",
    "parse_json",
    "parse_money",
    "parse_text",
    "parse_whole",
    "quote_cell",
    "read_json",
    "read_records",
    "read_table",
    "split_currency",
]

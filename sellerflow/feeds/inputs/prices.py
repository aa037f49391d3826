"""The columns of a price file, and how their cells become values. Amounts become text in the currency's precision."""

from collections.abc import Callable, Sequence
from datetime import time
from functools import cache, lru_cache, partial
from typing import Any

from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.feeds.inputs.fields import (
    KEY_COLUMNS,
    BadCells,
    Parser,
    clearable,
    not_clearable,
    parse_cells,
)
from sellerflow.feeds.inputs.qualifiers import PRICE_QUALIFIERS
from sellerflow.feeds.model.messages import SALE
from sellerflow.files.cells import cached_parser, parse_text, quote_cell
from sellerflow.files.dates import Calendar
from sellerflow.files.layout import Layout
from sellerflow.files.numbers import is_currency_sign, parse_money
from sellerflow.files.templates import SKU_FALLBACKS

_OFFER = "purchasable_offer#1.{}#1.schedule#1.{}".format

LAYOUT = Layout(
    {
        **KEY_COLUMNS,
        "price": ("standard_price", "your price", "our_price"),
        "currency": ("currency_code",),
        "sale_price": ("discounted_price",),
        "sale_start": ("sale_start_date", "sale_from_date", "sale_from"),
        "sale_end": ("sale_end_date", "sale_to_date", "sale_to"),
        "min_price": ("minimum_price", "minimum-seller-allowed-price"),
        "max_price": ("maximum_price", "maximum-seller-allowed-price"),
    },
    required=("sku", "marketplace", "price"),
    dates=("as_of", "sale_start", "sale_end"),
    unrelated=("map_price", "tax_price", "count", "county"),
    fallbacks={
        "sku": SKU_FALLBACKS,
        "price": (
            *("Preis", "prix", "Prezzo", "Precio", "cena", "price (fiyat)", "価格", "价格", "السعر"),
            _OFFER("our_price", "value_with_tax"),
        ),
        "currency": ("Währung", "devise", "valuta", "moneda", "divisa", "purchasable_offer#1.currency"),
        "sale_price": (_OFFER("discounted_price", "value_with_tax"),),
        "sale_start": (_OFFER("discounted_price", "start_at"),),
        "sale_end": (_OFFER("discounted_price", "end_at"),),
        "min_price": (_OFFER("minimum_seller_allowed_price", "value_with_tax"),),
        "max_price": (_OFFER("maximum_seller_allowed_price", "value_with_tax"),),
    },
    alternatives={"price": "sale_price"},
    qualifiers=PRICE_QUALIFIERS,
    money=("price", "sale_price", "min_price", "max_price"),
)

_PRICE_ALONE = (None,) * 6


def values_reader(calendar: Calendar) -> Callable[..., dict[str, Any]]:
    sale_time = cached_parser(clearable(partial(_parse_sale_time, calendar=calendar)))
    ends_before_start = lru_cache(maxsize=1000)(partial(_ends_before_start, calendar=calendar))

    @cache
    def parsers(currency: str) -> dict[str, Parser]:
        amount = partial(_parse_amount, currency=currency)
        optional_amount = cached_parser(clearable(amount))
        return {
            "price": cached_parser(not_clearable(amount)),
            "currency": cached_parser(partial(_check_currency, currency=currency)),
            "sale_price": optional_amount,
            "sale_start": sale_time,
            "sale_end": sale_time,
            "min_price": optional_amount,
            "max_price": optional_amount,
        }

    by_marketplace = {code: parsers(store.currency) for code, store in MARKETPLACES.items()}

    def read(marketplace: str, cells: Sequence[object]) -> dict[str, Any]:
        own = by_marketplace[marketplace]
        # A fast path, since most rows hold a price and nothing else.
        if cells[1:] == _PRICE_ALONE:
            try:
                return {"price": own["price"](cells[0])}
            except (ValueError, TypeError):
                pass
        values = parse_cells(own, cells)
        values.pop("currency", None)
        if values.keys().isdisjoint(SALE):
            return values
        sale = [values.get(column) for column in SALE]
        if "sale_price" in values and not any(sale):
            return values | dict.fromkeys(SALE)
        if not all(sale):
            cause = "a sale needs its price and both dates; to end one, write clear as its price and no dates"
            raise BadCells((SALE[sale.index(None)], cause))
        if ends_before_start(*sale[1:]):
            raise BadCells(("sale_end", f"the sale ends on {sale[2]}, before it starts on {sale[1]}"))
        return values

    return read


def _parse_amount(cell: object, currency: str) -> str:
    amount = parse_money(cell, currency)
    if amount <= 0:
        raise ValueError(
            f"{quote_cell(cell)} is not more than zero; leave the cell empty to keep the last value"
        )
    return str(amount)


def _check_currency(cell: object, currency: str) -> None:
    if not is_currency_sign(parse_text(cell), currency):
        raise ValueError(f"{quote_cell(cell)} is not {currency}, the marketplace's currency")


def _parse_sale_time(cell: object, calendar: Calendar) -> str:
    moment = calendar.parse(cell)
    # A workbook stores a date as its midnight, so midnight is read as the date alone.
    if moment.tzinfo is None and moment.time() == time():
        return moment.date().isoformat()
    return calendar.instant(moment).isoformat(timespec="seconds")


def _ends_before_start(start: str, end: str, calendar: Calendar) -> bool:
    return calendar.instant(end if "T" in end else f"{end}T23:59:59") < calendar.instant(start)

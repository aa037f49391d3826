"""Parse a large price file by column. The row reader's own parsers read each distinct cell."""

from collections.abc import Callable, Sequence

import pyarrow.compute as pc

from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.feeds.inputs.fields import BadCells
from sellerflow.feeds.inputs.prices import values_reader
from sellerflow.feeds.inputs.times import AsOfResolver
from sellerflow.feeds.model.change import Prices
from sellerflow.files.cells import parse_sku
from sellerflow.files.columns import Column, as_column, equal, joined, map_distinct, same_cell
from sellerflow.files.dates import Calendar


def parse_columns(
    columns: Sequence[Column | None], read_marketplace: Callable[[str], str], resolver: AsOfResolver
) -> Prices | None:
    """None if a row is at fault or there twice."""
    skus: Column = columns[0]
    codes, times = (same_cell("", len(skus)) if each is None else each for each in columns[1:3])
    try:
        marketplaces = map_distinct(read_marketplace, codes)
        found = Prices(
            marketplaces,
            map_distinct(parse_sku, skus),
            values := _values(marketplaces, columns[3:], resolver.calendar),
            map_distinct(lambda cell: Prices.time(resolver.resolve(cell)[0]), times),
        )
    except (ValueError, TypeError, BadCells):
        return None
    has_value = pc.invert(equal(values, ""))
    if has_value.false_count:
        found = Prices._make(as_column(pc.filter(each, has_value).dictionary_decode()) for each in found)
    return None if _has_repeats(found.marketplaces, found.skus) else found


def _values(marketplaces: Column, columns: Sequence[Column | None], calendar: Calendar) -> Column:
    """Each row's JSON, or "" if it has no value."""
    read, present = values_reader(calendar), [each is not None for each in columns]
    # Nothing of a marketplace counts but its currency, so a row is parsed once for all that share one.
    for_currency = {store.currency: code for code, store in MARKETPLACES.items()}
    alike = map_distinct(lambda code: for_currency[MARKETPLACES[code].currency], marketplaces)

    def parse(row: str) -> str:
        cells = iter(row.split("\0"))
        values = read(next(cells), tuple([next(cells) if there else None for there in present]))
        return Prices.json(values) if values else ""

    # No text file holds a null.
    return map_distinct(
        parse, as_column(joined([alike, *(each for each in columns if each is not None)], "\0"))
    )


def _has_repeats(marketplaces: Column, skus: Column) -> bool:
    return any(
        len(pc.unique(own := skus.indices.filter(pc.equal(marketplaces.indices, number)))) < len(own)
        for number in range(len(marketplaces.dictionary))
    )

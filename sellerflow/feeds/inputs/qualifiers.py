"""Qualifiers: columns that we do not send but that change what a row means, such as add-delete or location."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.feeds.inputs.skipped import Skipped
from sellerflow.files.cells import is_blank, normalize_name, quote_cell
from sellerflow.files.layout import CURRENCY, STORE, Layout, Qualifier, Row
from sellerflow.files.numbers import is_currency_sign, split_currency
from sellerflow.files.problems import Problems
from sellerflow.files.templates import marketplace_id_in

_ADD_DELETE = (
    *(
        "add-delete",
        "update-delete",
        "::record_action",
        "listing action",
        "hinzufügen/löschen",
        "ajouter-supprimer",
    ),
    *("Aggiungi o elimina", "Añadir o eliminar", "dodaj-usuń", "添加-删除", "إضافة-حذف"),
)
_ANY_OFFER = {
    "add_delete": (*_ADD_DELETE, "operation-type"),
    "action": ("action", "operation"),
    "deleted": ("delete", "deleted", "is_deleted"),
    "order": ("amazon-order-id", "order-item-id"),
}
LISTING_QUALIFIERS = {"add_delete": _ADD_DELETE}
PRICE_QUALIFIERS = _ANY_OFFER | {
    "audience": ("audience",),
    "price_type": ("price_type", "offer_type", "customer_type", "customer_group"),
}
STOCK_QUALIFIERS = _ANY_OFFER | {
    "location": (
        "location",
        "location_id",
        "location_name",
        "warehouse",
        "warehouse_id",
        "Lager",
        "Lagerort",
    ),
    "fba_condition": ("warehouse-condition-code",),
}

_DELETE_WORDS = (
    *(
        "d",
        "x",
        "del",
        "delete",
        "deleted",
        "remove",
        "löschen",
        "supprimer",
        "elimina",
        "eliminar",
        "borrar",
    ),
    *("cancella", "usuń", "削除"),
)
_KEEP_WORDS = (
    *("a", "add", "update", "partialupdate", "fullupdate", "patch", "create", "edit", "createoredit"),
    *("createorreplacefullupdate", "defaultcreateorreplace", "editpartialupdate", "aktualisierung"),
    *("partielleaktualisierung", "erstellenoderbearbeiten"),
)
_DELETE_WORDS_BY_COLUMN = {
    "add_delete": _DELETE_WORDS,
    "action": _DELETE_WORDS,
    "deleted": (*_DELETE_WORDS, "1", "true", "t", "yes", "y", "ja", "wahr"),
}
_REGULAR_AUDIENCES = ("all", "b2c")
_BUSINESS = ("b2b", "business", "businessprice", "wholesale")
_OTHER_REPORTS = {
    "order": "shows that the rows are orders, not offers",
    "fba_condition": "shows that the rows are Amazon's own stock (FBA), not yours to send",
}
_NOT_STOCKED = "not stocked"


class Qualifiers:
    """Turns a row with qualifiers into ordinary rows, or skips it, or reports it as a fault."""

    def __init__(
        self,
        layout: Layout,
        problems: Problems,
        skipped: Skipped,
        marketplace: Callable[[object], str | None],
    ) -> None:
        self._layout, self._problems, self._skipped = layout, problems, skipped
        self._marketplace = marketplace
        self._columns = list(layout.columns)
        self._position = cache(lambda name: self._columns.index(str(layout.column(name))))
        self._locations: dict[tuple[str, str], tuple[int, int]] = {}

    def apply(self, row: Row) -> Iterator[Row]:
        number, (*cells, qualifiers) = row
        if self._layout.skips(cells) and not any(each.meaning == STORE for each in qualifiers):
            yield number, tuple(cells)
            return
        allowed = all(self._allows(number, cells, each) for each in qualifiers)
        if allowed and self._is_one_location(number, cells, qualifiers):
            yield from ((number, each) for each in self._by_store(number, cells, qualifiers))

    def _allows(self, number: int, cells: Sequence[Any], qualifier: Qualifier) -> bool:
        meaning, name, cell = qualifier
        if meaning in (STORE, "location"):
            return True
        word, column = normalize_name(str(cell)), quote_cell(name)
        if (
            "operation" in self._columns
            and normalize_name(str(cells[3])) in _DELETE_WORDS
            and word in _DELETE_WORDS
        ):
            return True
        ignore = f"or have the column ignored with --column {meaning}="
        if word in _DELETE_WORDS_BY_COLUMN.get(meaning, ()):
            why = f"that {column} marks for deletion, which only the operation DELETE in a listing file does"
            self._skipped.add(why, cells[0])
        elif _is_special_price(meaning, word):
            why = f"that {column} marks as not the regular price, the only one that can be sent"
            self._skipped.add(why, cells[0])
        elif meaning == "add_delete" and word not in _KEEP_WORDS:
            cause = f"{quote_cell(cell)} is not known to keep or to delete the offer; write a or d, {ignore}"
            self._problems.add(number, column, cause)
        elif meaning in _OTHER_REPORTS:
            self._problems.stop(number, f"{column} {_OTHER_REPORTS[meaning]}; use another file, {ignore}")
        elif meaning == CURRENCY and (currency := self._other_currency(cells[1], name)):
            self._problems.add(number, column, f"is not in {currency}, the marketplace's currency")
        else:
            return True
        return False

    def _other_currency(self, marketplace: object, name: str) -> str | None:
        """The marketplace's currency, if the column's name gives another."""
        code, split = self._marketplace(marketplace), split_currency(name)
        currency = MARKETPLACES[code].currency if code else None
        return currency if currency and split and not is_currency_sign(split[1], currency) else None

    def _is_one_location(self, number: int, cells: Sequence[Any], qualifiers: Iterable[Qualifier]) -> bool:
        """Refuse a SKU with stock at two locations. Equal rows count once, so part of its stock would be lost."""
        places = [each for each in qualifiers if each.meaning == "location"]
        if not places or is_blank(cells[3]) or is_unstocked(cells) or str(cells[3]).strip() == "0":
            return True
        # The key includes the channel, since the merchant's stock and Amazon's are never added up.
        key, place = (str(cells[0]).strip(), repr((cells[1], cells[4]))), hash(repr(places))
        first, first_place = self._locations.setdefault(key, (number, place))
        if first_place != place:
            cause = f"{quote_cell(cells[0])} also has stock at another location, in row {first}"
            self._problems.add(
                number, quote_cell(places[0].name), f"{cause}; export one location, or add them up"
            )
        return first_place == place

    def _by_store(
        self, number: int, cells: list[Any], qualifiers: Iterable[Qualifier]
    ) -> list[tuple[Any, ...]]:
        """Split a row of Amazon's template, whose column names hold the marketplace, into a row for each."""
        stores: dict[str | None, list[Any]] = {}
        for meaning, name, cell in qualifiers:
            if meaning == STORE:
                store = marketplace_id_in(name)
                stores.setdefault(store, [cells[0], store, *cells[2:]])[self._position(name)] = cell
        if not is_blank(cells[1]) and any(
            self._marketplace(cells[1]) != self._marketplace(store) for store in stores
        ):
            self._problems.add(
                number, "marketplace", f"{quote_cell(cells[1])} is not the store that the header names"
            )
            return []
        # Drop a price row that has nothing but a SKU. It would be refused for naming no marketplace.
        empty = "price" in self._columns and all(map(is_blank, cells[1:]))
        return [tuple(each) for each in stores.values()] or ([] if empty else [tuple(cells)])


def _is_special_price(meaning: str, word: str) -> bool:
    if meaning == "audience":
        return word not in _REGULAR_AUDIENCES
    return meaning == "price_type" and word in _BUSINESS


def is_unstocked(cells: Sequence[Any]) -> bool:
    """Shopify writes "not stocked" for a SKU that a location does not carry, which is not a quantity of zero."""
    return isinstance(cells[3], str) and cells[3].strip().lower() == _NOT_STOCKED

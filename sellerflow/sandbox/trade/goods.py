"""The products that sell: how well, at what cost, and on which days they are in stock."""

from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from .. import products
from ..world import seeded_numbers
from .stores import Store

# The catalogue's indexes, best seller first. The SKU with a quotation mark sells well enough to show up.
_RANKED = (*range(7), products.QUOTED, *range(7, products.QUOTED))
_WEIGHTS = [1 / (rank + 2) ** 1.15 for rank in range(len(_RANKED))]
SHARES: tuple[float, ...] = tuple(weight / sum(_WEIGHTS) for weight in _WEIGHTS)
UNITS_PER_ORDER = 1.35

# These ranks sell out in turn, so that on any day one is out of stock and the next is in its last week.
_SCARCE = (3, 4, 5)
RESTOCK_DAYS = 21
SOLD_OUT_FROM = 14
# Each of these ranks loses money for a reason of its own.
OVER_ADVERTISED, OFTEN_RETURNED, BOUGHT_DEARLY, BULKY = 6, 8, 10, 11

COMMISSION_PERCENT = 15
_FULFILMENT_CENTS = 320


@dataclass(frozen=True)
class Product:
    rank: int
    index: int
    """Its place in the catalogue."""
    sku: str
    asin: str
    title: str

    @property
    def fba(self) -> bool:
        return self.rank % 5 != 2

    @property
    def scarce(self) -> bool:
        return self.rank in _SCARCE

    @property
    def returned_percent(self) -> int:
        return 55 if self.rank == OFTEN_RETURNED else 4

    def days_since_restock(self, day: date) -> int:
        return (day.toordinal() + 7 * self.rank) % RESTOCK_DAYS

    def sold_out(self, day: date) -> bool:
        return self.scarce and self.days_since_restock(day) >= SOLD_OUT_FROM


@lru_cache(maxsize=64)
def ranked(seed: int) -> tuple[Product, ...]:
    skus = map(products.sku, _RANKED)
    return tuple(
        Product(rank, index, sku, products.asin(seed, sku), products.title(index))
        for rank, (index, sku) in enumerate(zip(_RANKED, skus, strict=True))
    )


@lru_cache(maxsize=8192)
def price(store: Store, product: Product) -> int:
    return int(products.price(store.seed, product.index, store.marketplace) / store.marketplace.money(1))


def usual_units(store: Store, product: Product) -> float:
    """The units that sell on an average day."""
    in_stock = SOLD_OUT_FROM / RESTOCK_DAYS if product.scarce else 1
    return store.orders() * UNITS_PER_ORDER * SHARES[product.rank] * in_stock


def usual_sales(store: Store, product: Product) -> float:
    return usual_units(store, product) * store.without_tax(price(store, product))


def fulfilment_fee(store: Store, product: Product) -> int:
    if product.rank == BULKY:
        return store.without_tax(price(store, product)) * 3 // 5
    return store.cents(_FULFILMENT_CENTS)


def unit_cost(store: Store, product: Product) -> int:
    """About half of what a sale leaves after tax and the usual fees. For most products that leaves a profit."""
    listed = price(store, product)
    fees = listed * COMMISSION_PERCENT // 100 + store.cents(_FULFILMENT_CENTS)
    left = store.without_tax(listed) - fees * (100 + store.fee_tax_percent) // 100
    usual = 46 + seeded_numbers(store.seed, "cost", product.index)[0] % 14
    return left * (118 if product.rank == BOUGHT_DEARLY else usual) // 100

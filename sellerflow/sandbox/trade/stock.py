"""The stock that Amazon holds for a pool of stores.

Each delivery brings exactly what will sell before the next one. The stock at any time is therefore a fixed
buffer plus the sales still to come in that period, which needs no history and is never negative.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from ..world import seeded_numbers
from .goods import RESTOCK_DAYS, Product, ranked, usual_units
from .purchases import placed_on
from .stores import Store, each_day

_PAN_EUROPEAN = frozenset(("DE", "FR", "IT", "ES", "NL", "BE", "IE", "PL", "SE"))
_DAYS_INBOUND = 5


class Stock(NamedTuple):
    product: Product
    fulfillable: int
    reserved: int
    """Ordered, and not yet shipped."""
    inbound_working: int
    inbound_shipped: int
    inbound_receiving: int
    unfulfillable: int


def pool(codes: Sequence[str], code: str) -> list[str]:
    """Those of an account's marketplaces that share their stock with this one."""
    return [each for each in codes if each == code or {each, code} <= _PAN_EUROPEAN]


@lru_cache(maxsize=16)
def stock_at(stores: tuple[Store, ...], at: datetime) -> Sequence[Stock]:
    today = at.date()
    later_today, reserved = Counter[int](), Counter[int]()
    for store in stores:
        for order in (*placed_on(store, today - timedelta(1)), *placed_on(store, today)):
            if order.ships_at and order.ships_at > at:
                for line in order.shipped_lines:
                    (later_today if order.purchased_at > at else reserved)[line.product.rank] += line.quantity
    ahead = each_day(today, today + timedelta(RESTOCK_DAYS + _DAYS_INBOUND))
    sold = [[_units_sold(store, day) for store in stores] for day in ahead]

    def stock(product: Product) -> Stock:
        rank, due_in = product.rank, RESTOCK_DAYS - product.days_since_restock(today)
        daily = [sum(units[rank] for units in day) for day in sold]
        cover, damaged, *_ = seeded_numbers(stores[0].seed, "buffer", rank)
        buffer = 3 + round(sum(usual_units(store, product) for store in stores) * (20 + cover % 50))
        if product.scarce:
            # Amazon loses the last unit on the day that the product sells out, and reimburses it.
            buffer = 0 if product.sold_out(today) else 1
        delivery = sum(daily[due_in : due_in + RESTOCK_DAYS]) + product.scarce
        return Stock(
            product,
            fulfillable=buffer + later_today[rank] + sum(daily[1:due_in]),
            reserved=reserved[rank],
            inbound_working=delivery if due_in == _DAYS_INBOUND else 0,
            inbound_shipped=delivery if 1 < due_in < _DAYS_INBOUND else 0,
            inbound_receiving=delivery if due_in == 1 else 0,
            unfulfillable=max(0, damaged % 8 - 5),
        )

    return [stock(product) for product in ranked(stores[0].seed) if product.fba]


@lru_cache(maxsize=2048)
def _units_sold(store: Store, day: date) -> Counter[int]:
    lines = (line for order in placed_on(store, day) for line in order.shipped_lines)
    return Counter(line.product.rank for line in lines for _ in range(line.quantity))

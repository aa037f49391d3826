"""The orders that buyers place in one store on one UTC day. Amounts are in the currency's smallest unit."""

from bisect import bisect
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import accumulate
from math import sin, tau
from typing import Literal, NamedTuple

from ..world import seeded_numbers
from .goods import SHARES, Product, price, ranked
from .stores import Store, time_on

_CUMULATIVE_SHARES = tuple(accumulate(SHARES[:-1]))
_QUANTITIES = (1,) * 17 + (2, 2, 3)
_ONE_MORE_CANCELLED_IN = 16
_LONGEST_WAIT_TO_CANCEL = timedelta(days=5)
_DELIVERY_CENTS = 399


class Charge(NamedTuple):
    """What a line costs the buyer, for its goods or for their delivery."""

    price: int = 0
    """As the store shows it, before any discount. It includes VAT, but not the tax of the US and Canada."""
    net: int = 0
    """The price without the tax that Amazon calculates."""
    tax: int = 0
    """After the discount."""
    discount: int = 0
    """Positive, and without the tax that Amazon calculates."""
    tax_discount: int = 0


class Line(NamedTuple):
    id: str
    product: Product
    quantity: int
    goods: Charge
    delivery: Charge
    cancelled_at: datetime | None = None


class Order(NamedTuple):
    id: str
    marketplace: str
    purchased_at: datetime
    ships_at: datetime | None
    """On the next UTC day, or None if every line will be cancelled."""
    fba: bool
    lines: tuple[Line, ...]

    @property
    def shipped_lines(self) -> list[Line]:
        return [line for line in self.lines if line.cancelled_at is None]

    def status(self, at: datetime) -> Literal["Pending", "Shipped", "Cancelled"]:
        if all(line.cancelled_at and line.cancelled_at <= at for line in self.lines):
            return "Cancelled"
        return "Shipped" if self.ships_at and self.ships_at <= at else "Pending"

    def updated_at(self, at: datetime) -> datetime:
        changes = (self.ships_at, *(line.cancelled_at for line in self.lines))
        return max((change for change in changes if change and change <= at), default=self.purchased_at)


@lru_cache(maxsize=8192)
def placed_on(store: Store, day: date) -> tuple[Order, ...]:
    """The orders that will ship, and on top of them a few that will be cancelled."""
    key = (store.seed, store.account, store.code, day.toordinal())
    noise, cancellations, *_ = seeded_numbers(*key)
    season = 0.15 * sin(tau * day.toordinal() / 61)
    shipped = round(store.orders(0.8 + season + noise % 30 / 100 + 0.15 * (day.weekday() >= 5)))
    cancelled = (shipped + cancellations % _ONE_MORE_CANCELLED_IN) // _ONE_MORE_CANCELLED_IN
    return tuple(
        _order(store, day, seeded_numbers(*key, number), ships=number < shipped)
        for number in range(shipped + cancelled)
    )


def charge(store: Store, listed: int, percent_off: int = 0) -> Charge:
    # Amazon always calculates a tax that it withholds.
    if not (store.vat_calculated or store.withheld_as):
        return Charge(listed, listed, discount=listed * percent_off // 100)
    net = store.without_tax(listed)
    tax = listed - net if store.tax_included else round(net * store.tax_percent / 100)
    tax_discount = tax * percent_off // 100
    return Charge(listed, net, tax - tax_discount, net * percent_off // 100, tax_discount)


def _order(store: Store, day: date, numbers: tuple[int, ...], ships: bool) -> Order:
    identity, second, dispatch, first, other, basket, offer, wait = numbers
    purchased_at = time_on(day, second)
    ships_at = max(time_on(day + timedelta(1), dispatch), purchased_at + timedelta(hours=2))
    product = _pick(store, day, first)
    quantity = _QUANTITIES[basket // 100 % len(_QUANTITIES)]
    contents = [(product, quantity)]
    if quantity < 3 and basket % 100 < 4:
        contents = [(product, 1)] * 2
    elif quantity < 3 and basket % 100 < 26 and (extra := _pick(store, day, other)).fba == product.fba:
        contents.append((extra, 1))
    percent_off = 10 if offer % 10 == 0 else 0
    delivery = Charge()
    if not product.fba or offer // 10 % 8 == 0:
        free = product.fba and offer // 80 % 2 == 0
        delivery = charge(store, store.cents(_DELIVERY_CENTS) // len(contents), 100 if free else 0)
    lines = [
        Line(
            str(10**13 + (identity + place) % (9 * 10**13)),
            each,
            units,
            charge(store, units * price(store, each), percent_off),
            delivery,
        )
        for place, (each, units) in enumerate(contents)
    ]
    if not ships:
        cancelled_at = purchased_at + timedelta(seconds=1 + wait % _LONGEST_WAIT_TO_CANCEL.total_seconds())
        lines = [line._replace(cancelled_at=cancelled_at) for line in lines]
    elif len(lines) > 1 and wait % 6 == 0:
        lines[1] = lines[1]._replace(cancelled_at=purchased_at + timedelta(hours=1))
    order_id = f"{100 + identity % 800}-{identity // 10**3 % 10**7:07}-{identity // 10**10 % 10**7:07}"
    return Order(order_id, store.code, purchased_at, ships_at if ships else None, product.fba, tuple(lines))


def _pick(store: Store, day: date, number: int) -> Product:
    goods = ranked(store.seed)
    product = goods[bisect(_CUMULATIVE_SHARES, number / 2**64)]
    return goods[0] if product.sold_out(day) else product

"""Generates one marketplace's transactions for each UTC day, including those that Amazon does not show yet."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from ..world import MARKETPLACES, Marketplace, digest, seeded_numbers
from . import products

# Delivery takes one to three days, and Amazon holds the money for seven more.
_DAYS_HELD = (8, 9, 10)
_PRODUCTS_SOLD = 50
_USUAL_DOLLARS_PER_UNIT = 38
_REFUND_ONE_ORDER_IN = 12


class Breakdown(NamedTuple):
    """A line of a breakdown, in the currency's smallest unit. Its parts, if any, add up to it."""

    name: str
    amount: int
    parts: tuple["Breakdown", ...] = ()


def _total(name: str, *parts: Breakdown) -> Breakdown:
    return Breakdown(name, sum(part.amount for part in parts), parts)


class Item(NamedTuple):
    """A line of an order. Its id is a hash of its repr, so renaming a field changes the generated ids."""

    product: int
    units: int
    principal: int
    tax: int
    commission: int
    fulfilment: int

    def parts(self) -> tuple[Breakdown, ...]:
        fees = [
            Breakdown("Commission", self.commission),
            Breakdown("FBAPerUnitFulfillmentFee", self.fulfilment),
        ]
        return (
            _total("ProductCharges", Breakdown("OurPricePrincipal", self.principal)),
            _total("Tax", Breakdown("OurPriceTax", self.tax)),
            _total("AmazonFees", *(fee for fee in fees if fee.amount)),
        )


@dataclass(frozen=True)
class Transaction:
    id: str
    account: str
    marketplace: str
    type: str
    description: str
    posted_at: datetime
    parts: tuple[Breakdown, ...]
    status: str = "RELEASED"
    items: tuple[Item, ...] = ()
    order_id: str | None = None
    fba: bool = False
    matures_at: datetime | None = None
    release_id: str | None = None
    deferred_id: str | None = None

    @property
    def currency(self) -> str:
        return MARKETPLACES[self.marketplace].currency

    @property
    def amount(self) -> Decimal:
        return MARKETPLACES[self.marketplace].money(sum(part.amount for part in self.parts))

    def release(self) -> "Transaction":
        """The second transaction that Amazon posts for a deferred sale, when it releases the money."""
        return replace(
            self,
            id=_id("release", self.id),
            status="RELEASED",
            posted_at=self.matures_at or self.posted_at,
            matures_at=None,
            deferred_id=self.id,
        )


@dataclass(frozen=True)
class SalesSettings:
    seed: int
    account: str
    store: Marketplace
    orders_per_day: int
    daily_sales: int
    deferred_share: float


def posted_on(settings: SalesSettings, day: date) -> Iterator[Transaction]:
    yield from _sales(settings, day)
    yield from _charges(settings, day)
    for held in _DAYS_HELD:
        for sale in _sales(settings, day - timedelta(held)):
            if sale.matures_at and sale.matures_at.date() == day:
                yield sale.release()
    for sale in _sales(settings, day - timedelta(max(_DAYS_HELD) + 2)):
        if seeded_numbers(sale.id, "refund")[0] % _REFUND_ONE_ORDER_IN == 0:
            yield _refund(sale, day)


def _id(*key: object) -> str:
    return digest(*key).hex()[:43]


def _time_on(day: date, number: int) -> datetime:
    return datetime.combine(day, time(), UTC) + timedelta(seconds=number % 86_400)


def _order_parts(items: tuple[Item, ...], income: str, costs: str) -> tuple[Breakdown, ...]:
    charges, tax, fees = (
        Breakdown(same[0].name, sum(part.amount for part in same))
        for same in zip(*(item.parts() for item in items), strict=True)
    )
    return _total(income, charges, tax), _total(costs, fees)


@lru_cache(maxsize=4096)
def _sales(settings: SalesSettings, day: date) -> tuple[Transaction, ...]:
    return tuple(_sale(settings, day, number) for number in range(settings.orders_per_day))


def _sale(settings: SalesSettings, day: date, number: int) -> Transaction:
    key = _id(settings.seed, settings.account, settings.store.code, day.toordinal(), number)
    second, order, network, deferral, held, lines, *_ = seeded_numbers(key)
    fba, count = network % 2 == 0, 1 + (lines % 4 == 0)
    usual_units = settings.daily_sales / _USUAL_DOLLARS_PER_UNIT / settings.orders_per_day / count
    items = tuple(_item(settings, seeded_numbers(key, line), usual_units, fba) for line in range(count))
    at, deferred = _time_on(day, second), deferral % 1000 < settings.deferred_share * 1000
    return Transaction(
        id=key,
        account=settings.account,
        marketplace=settings.store.code,
        type="Shipment",
        description="Order Payment",
        posted_at=at,
        parts=_order_parts(items, "Sales", "Expenses"),
        status="DEFERRED" if deferred else "RELEASED",
        items=items,
        order_id=f"{100 + order % 800}-{order // 10**3 % 10**7:07}-{order // 10**10 % 10**7:07}",
        fba=fba,
        matures_at=at + timedelta(_DAYS_HELD[held % len(_DAYS_HELD)]) if deferred else None,
    )


def _item(settings: SalesSettings, numbers: tuple[int, ...], usual_units: float, fba: bool) -> Item:
    index, units = numbers[0] % _PRODUCTS_SOLD, max(1, round(usual_units * (60 + numbers[1] % 81) / 100))
    principal = units * int(products.price(settings.seed, index, settings.store) / settings.store.money(1))
    tax = principal * (8 if settings.store.region == "na" else 19) // 100
    fulfilment = units * settings.store.units_per_dollar * 32 // 10 if fba else 0
    return Item(index, units, principal, tax, -(principal * 15 // 100), -fulfilment)


def _refund(sale: Transaction, day: date) -> Transaction:
    sold = sale.items[0]
    principal, tax = sold.principal // sold.units, sold.tax // sold.units
    items = (Item(sold.product, 1, -principal, -tax, principal * 12 // 100, 0),)
    return replace(
        sale,
        id=_id("refund", sale.id),
        type="Refund",
        description="Refund",
        posted_at=_time_on(day, seeded_numbers(sale.id, "refund")[1]),
        parts=_order_parts(items, "Refunded Sales", "Refunded Expenses"),
        status="RELEASED",
        items=items,
        matures_at=None,
    )


def _charges(settings: SalesSettings, day: date) -> Iterator[Transaction]:
    """Advertising every week, a payout every fortnight, and the subscription every month."""
    key = (settings.seed, settings.account, settings.store.code, day.toordinal())
    second, swing, *_ = seeded_numbers(*key)
    sales = settings.daily_sales * settings.store.units_per_dollar * (9000 + swing % 2000) // 10_000

    def charge(kind: str, description: str, part: Breakdown) -> Transaction:
        account, code, at = settings.account, settings.store.code, _time_on(day, second)
        return Transaction(_id(kind, *key), account, code, kind, description, at, (part,))

    if day.weekday() == 0:
        fee = Breakdown("AdvertisingFee", -sales * 7 // 10)
        yield charge("ProductAdsPayment", "Advertising", _total("Expenses", fee))
    if day.toordinal() % 14 == 0:
        yield charge("Transfer", "Disbursement", Breakdown("FundTransfer", sales * 12))
    if day.day == 1:
        fee = Breakdown("Subscription", -settings.store.units_per_dollar * 3999 // 100)
        yield charge("ServiceFee", "Subscription", _total("Expenses", fee))

"""The transactions that orders lead to: shipments, releases of deferred money, and refunds."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from functools import lru_cache

from ..world import seeded_numbers
from .goods import COMMISSION_PERCENT, Product, fulfilment_fee
from .purchases import Charge, Line, placed_on
from .stores import Store, time_on
from .transactions import Breakdown, Item, Transaction, new_id, present, total

# Delivery takes one to three days, and Amazon holds the money for seven more.
_DAYS_HELD = (8, 9, 10)
_DAYS_TO_REFUND = 12
_DIGITAL_SERVICES_PERCENT = {"GB": 2, "FR": 3, "IT": 3, "ES": 3}
# Amazon adds names without notice. This one is made up, so no client can know it.
_UNKNOWN_FEE = "SeasonalHandlingLevy"


@lru_cache(maxsize=4096)
def order_rows(store: Store, deferred_share: float, day: date) -> tuple[Transaction, ...]:
    releases = (
        sale.release()
        for held in _DAYS_HELD
        for sale in _shipments(store, deferred_share, day - timedelta(held))
        if sale.matures_at and sale.matures_at.date() == day
    )
    return (*_shipments(store, deferred_share, day), *releases, *_refunds(store, day))


@lru_cache(maxsize=4096)
def _shipments(store: Store, deferred_share: float, day: date) -> tuple[Transaction, ...]:
    rows = []
    for order in placed_on(store, day - timedelta(1)):
        if order.ships_at:
            deferral, held, *_ = seeded_numbers(order.id, "deferral")
            deferred = deferral % 1000 < deferred_share * 1000
            rows.append(
                Transaction(
                    new_id("shipment", order.id),
                    store.account,
                    store.code,
                    "Shipment",
                    "Order Payment",
                    order.ships_at,
                    items=tuple(_sold(store, line) for line in order.shipped_lines),
                    status="DEFERRED" if deferred else "RELEASED",
                    order_id=order.id,
                    matures_at=order.ships_at + timedelta(_DAYS_HELD[held % 3]) if deferred else None,
                )
            )
    return tuple(rows)


def _refunds(store: Store, day: date) -> Iterator[Transaction]:
    for order in placed_on(store, day - timedelta(1 + _DAYS_TO_REFUND)):
        second, *chances = seeded_numbers(order.id, "refund")
        returned = zip(order.shipped_lines, chances, strict=False)
        items = [_refunded(store, line) for line, n in returned if n % 100 < line.product.returned_percent]
        if items:
            where = store.account, store.code
            row = Transaction(new_id("refund", order.id), *where, "Refund", "Refund", time_on(day, second))
            yield replace(row, items=tuple(items), order_id=order.id)


def _sold(store: Store, line: Line) -> Item:
    waived, levied = int(line.id) % 13 == 0, int(line.id) % 17 == 0
    parts = _sold_parts(store, line.product, line.quantity, line.goods, line.delivery, waived, levied)
    return Item(line.product, line.quantity, parts, line.id)


@lru_cache(maxsize=4096)
def _sold_parts(
    store: Store, product: Product, units: int, goods: Charge, delivery: Charge, waived: bool, levied: bool
) -> tuple[Breakdown, ...]:
    commission = _commission(goods, delivery)
    digital = commission * _DIGITAL_SERVICES_PERCENT.get(store.code, 0) // 100
    fees = [_fee(store, "Commission", -commission), _fee(store, "DigitalServicesFee", -digital)]
    if product.fba:
        fulfilment = units * fulfilment_fee(store, product)
        fees.append(_fee(store, "FBAPerUnitFulfillmentFee", -fulfilment, fulfilment // 10 if waived else 0))
        fees.append(_fee(store, "ShippingChargeback", delivery.discount - delivery.net))
    if levied:
        fees.append(Breakdown(_UNKNOWN_FEE, -store.cents(35)))
    return (*_paid(store, goods, delivery), total("AmazonFees", *fees))


def _refunded(store: Store, line: Line) -> Item:
    """One unit comes back. The buyer gets nothing for delivery, and Amazon keeps a fifth of its commission."""
    unit = Charge(*(amount // line.quantity for amount in line.goods))
    commission = _commission(unit)
    fees = _fee(store, "Commission", commission), _fee(store, "RefundCommission", -(commission // 5))
    paid_back = _paid(store, Charge(*(-amount for amount in unit)), Charge())
    return Item(line.product, 1, (*paid_back, total("AmazonFees", *fees)), line.id)


def _commission(*charges: Charge) -> int:
    return sum(each.price - each.discount for each in charges) * COMMISSION_PERCENT // 100


def _fee(store: Store, name: str, base: int, promo: int = 0) -> Breakdown:
    tax = round((base + promo) * store.fee_tax_percent / 100)
    return total(name, Breakdown("Base", base), Breakdown("Tax", tax), Breakdown("Promo", promo))


def _paid(store: Store, goods: Charge, delivery: Charge) -> tuple[Breakdown, ...]:
    taxes = [
        Breakdown("OurPriceTax", goods.tax + goods.tax_discount),
        Breakdown("OurPriceTaxDiscount", -goods.tax_discount),
        Breakdown("ShippingTax", delivery.tax + delivery.tax_discount),
        Breakdown("ShippingTaxDiscount", -delivery.tax_discount),
    ]
    if name := store.withheld_as:
        taxes += Breakdown(f"{name}-Principal", -goods.tax), Breakdown(f"{name}-Shipping", -delivery.tax)
    discounts = (
        Breakdown("OurPriceDiscount", -goods.discount),
        Breakdown("ShippingDiscount", -delivery.discount),
    )
    return present(
        (
            total("ProductCharges", Breakdown("OurPricePrincipal", goods.net)),
            total("Shipping", Breakdown("ShippingPrincipal", delivery.net)),
            total("Tax", *taxes),
            total("PromoRebates", *discounts),
        )
    )

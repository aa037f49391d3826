"""The rows of the all-orders reports, which show the trade's orders as they stand at one time."""

from datetime import datetime, timedelta

from ..trade import Line, Order, Trade
from ..world import MARKETPLACES

Row = dict[str, str]
COLUMNS = (
    *("amazon-order-id", "merchant-order-id", "purchase-date", "last-updated-date", "order-status"),
    *("fulfillment-channel", "sales-channel", "order-channel", "ship-service-level", "product-name", "sku"),
    *("asin", "item-status", "quantity", "currency", "item-price", "item-tax", "shipping-price"),
    *("shipping-tax", "gift-wrap-price", "gift-wrap-tax", "item-promotion-discount"),
    *("ship-promotion-discount", "ship-city", "ship-state", "ship-postal-code", "ship-country"),
    *("promotion-ids", "cpf", "is-business-order", "purchase-order-number", "price-designation"),
    *("is-iba", "order-item-id"),
)
BUYER = {
    "ship-city": "Sandboxton",
    "ship-state": "Sandshire",
    "ship-postal-code": "SB1 9ZZ",
    "cpf": "111.444.777-35",
    "purchase-order-number": "PO-SANDBOX",
}
"""Every buyer has these details, so that a test can search for them."""
_LATEST_CHANGE = timedelta(days=6)


def order_rows(
    trade: Trade, account: str, start: datetime, end: datetime, at: datetime, *, by_update: bool
) -> list[Row]:
    """The orders of all the account's stores that were placed, or last changed, from `start` to before `end`."""
    first = (start - _LATEST_CHANGE if by_update else start).date()
    return [
        _row(order, line, at)
        for order in trade.orders(account, first, end.date(), at)
        if start <= (order.updated_at(at) if by_update else order.purchased_at) < end
        for line in order.lines
    ]


def _row(order: Order, line: Line, at: datetime) -> Row:
    store, status = MARKETPLACES[order.marketplace], order.status(at)
    row = BUYER | {
        "amazon-order-id": order.id,
        "purchase-date": order.purchased_at.isoformat(timespec="seconds"),
        "last-updated-date": order.updated_at(at).isoformat(timespec="seconds"),
        "order-status": status,
        "fulfillment-channel": "Amazon" if order.fba else "Merchant",
        "sales-channel": store.name,
        "ship-service-level": "Standard",
        "product-name": line.product.title,
        "sku": line.product.sku,
        "asin": line.product.asin,
        "ship-country": store.code,
        "is-business-order": "false",
        "is-iba": "false",
        "order-item-id": line.id,
    }
    if line.cancelled_at and line.cancelled_at <= at:
        return row | {"item-status": "Cancelled", "quantity": "0"}
    shipped = status == "Shipped"
    amounts = {
        "item-price": line.goods.price,
        "item-tax": line.goods.tax if shipped else 0,
        "shipping-price": line.delivery.price,
        "shipping-tax": line.delivery.tax if shipped else 0,
        "item-promotion-discount": line.goods.discount,
        "ship-promotion-discount": line.delivery.discount,
    }
    return row | {
        "item-status": "Shipped" if shipped else "Unshipped",
        "quantity": str(line.quantity),
        "currency": store.currency,
        **{name: str(store.money(amount)) for name, amount in amounts.items() if amount},
    }

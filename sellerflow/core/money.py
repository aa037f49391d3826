"""Amounts and shares as people read them."""

from decimal import ROUND_HALF_UP, Decimal

UNKNOWN = "unknown"


def round_money(amount: Decimal, currency: str) -> Decimal:
    # Adding zero turns the -0.00 that a tiny loss rounds to into 0.00.
    return amount.quantize(Decimal(1 if currency == "JPY" else "0.01"), ROUND_HALF_UP) + 0


def format_money(amount: Decimal | None, currency: str) -> str:
    """Such as `-1,234.50`. The currency only decides the number of decimals."""
    return UNKNOWN if amount is None else f"{round_money(amount, currency):,}"


def format_share(share: Decimal | None) -> str:
    return "-" if share is None else f"{share:z,.1%}"

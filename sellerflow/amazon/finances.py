"""The Finances API, version 2024-06-19. Every field of a transaction is optional, as in Amazon's model."""

from datetime import datetime
from decimal import Decimal

import msgspec

from sellerflow.amazon.rates import Operation
from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.amazon.transport import format_time

LIST_TRANSACTIONS = Operation("listTransactions", per_second=0.5, burst=10)
_PATH = "/finances/2024-06-19/transactions"


class _Part(msgspec.Struct, frozen=True, rename="camel"):
    pass


class Money(_Part, frozen=True):
    currency_code: str | None = None
    currency_amount: Decimal | None = None

    def __post_init__(self) -> None:
        amount = self.currency_amount
        if amount is not None and not (amount.is_finite() and -40 < amount.adjusted() < 15):
            raise ValueError("not an amount of money")


class Breakdown(_Part, frozen=True):
    breakdown_type: str | None = None
    breakdown_amount: Money | None = None
    # Amazon's schema says a list, and its own example wraps that list in an object.
    breakdowns: "list[Breakdown] | Breakdown | None" = None


class Context(_Part, frozen=True):
    sku: str | None = None
    asin: str | None = None
    quantity_shipped: int | None = None
    fulfillment_network: str | None = None
    deferral_reason: str | None = None
    maturity_date: datetime | None = None


class Item(_Part, frozen=True):
    description: str | None = None
    total_amount: Money | None = None
    breakdowns: list[Breakdown] | Breakdown | None = None
    contexts: list[Context] | None = None


class Identifier(_Part, frozen=True):
    related_identifier_name: str | None = None
    related_identifier_value: str | None = None


class MarketplaceDetails(_Part, frozen=True):
    marketplace_id: str | None = None
    account_type: str | None = None


class Transaction(_Part, frozen=True):
    transaction_id: str | None = None
    transaction_type: str | None = None
    transaction_status: str | None = None
    description: str | None = None
    posted_date: datetime | None = None
    total_amount: Money | None = None
    selling_partner_metadata: MarketplaceDetails | None = None
    marketplace_details: MarketplaceDetails | None = None
    related_identifiers: list[Identifier] | None = None
    items: list[Item] | None = None
    contexts: list[Context] | None = None
    breakdowns: list[Breakdown] | Breakdown | None = None


class Page(_Part, frozen=True):
    next_token: str | None = None
    transactions: list[Transaction] | None = None


class _Answer(_Part, frozen=True):
    # Required, so that an unrelated document with status 200 is not read as a day without transactions.
    payload: Page


async def list_transactions(api: SpApi, after: datetime, before: datetime, token: str | None) -> Page:
    """One page of the transactions posted from `after`, included, to `before`, excluded."""
    # No marketplace is named: with one, Amazon leaves out US orders that the seller fulfils.
    query = {"postedAfter": format_time(after), "postedBefore": format_time(before)}
    if token:
        query["nextToken"] = token
    try:
        answer = await api.call(
            LIST_TRANSACTIONS, "while listing transactions", "GET", _PATH, _Answer, params=query
        )
    except AccessDenied as error:
        raise AccessDenied(
            f"{error}. To go without settlements, set accounts.{api.account}.settlements = false"
        ) from None
    return answer.payload

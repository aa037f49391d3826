"""Amazon's nested transactions as flat records, whose fields are the columns of their tables."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec

from sellerflow.amazon.finances import Breakdown, Context, Item, MarketplaceDetails, Money, Transaction
from sellerflow.core.days import start_of
from sellerflow.core.marketplaces import MARKETPLACES

_MARKETPLACE_BY_ID = {marketplace.id: marketplace for marketplace in MARKETPLACES.values()}
_PAYOUTS = ("transfer", "disbursement")

Tree = list[Breakdown] | Breakdown | None


class Event(NamedTuple):
    day: date
    posted_at: datetime
    transaction_type: str | None
    status: str | None
    description: str | None
    marketplace: str | None
    marketplace_id: str | None
    currency: str | None
    amount: Decimal | None
    product_charges: Decimal | None
    is_payout: bool
    account_type: str | None
    order_id: str | None
    settlement_id: str | None
    financial_event_group_id: str | None
    deferred_transaction_id: str | None
    release_transaction_id: str | None
    deferral_reason: str | None
    matures_at: datetime | None
    shipment_id: str | None
    refund_id: str | None


class ItemRow(NamedTuple):
    item_number: int
    description: str | None
    sku: str | None
    asin: str | None
    quantity: int | None
    fulfillment_network: str | None
    currency: str | None
    amount: Decimal | None


class Line(NamedTuple):
    """An amount that Amazon breaks down no further."""

    path: list[str]
    currency: str | None
    amount: Decimal


@dataclass(frozen=True)
class Record:
    """One transaction, with its breakdowns and items."""

    amazon_id: str | None
    has_posted_date: bool
    event: Event
    lines: list[Line]
    items: list[tuple[ItemRow, list[Line]]]

    @property
    def fingerprint(self) -> str:
        # Earlier releases hashed an event without its last two fields. Leave them out when they are empty, so that
        # stored fingerprints, and the ids made from them, still match.
        event = self.event if self.event.shipment_id or self.event.refund_id else self.event[:-2]
        content = msgspec.json.encode((event, self.lines, self.items))
        return hashlib.blake2b(content, digest_size=12).hexdigest()


def made_up_id(record: Record) -> str:
    """For a record without an id. It is made from the fields that stay the same when deferred money is released."""
    stable_fields = record.event._replace(
        status=None, release_transaction_id=None, shipment_id=None, refund_id=None
    )
    return f"sellerflow-{replace(record, event=stable_fields).fingerprint}"


def flatten(transaction: Transaction, day: date) -> Record:
    """`day` is the one whose listing held the transaction."""
    seller = transaction.selling_partner_metadata or MarketplaceDetails()
    marketplace_id = (
        transaction.marketplace_details or MarketplaceDetails()
    ).marketplace_id or seller.marketplace_id
    marketplace = _MARKETPLACE_BY_ID.get(marketplace_id or "")
    total = transaction.total_amount or Money()
    currency = total.currency_code or (marketplace.currency if marketplace else None)
    lines = list(_flatten_breakdowns(transaction.breakdowns, [], currency))
    items = [_flatten_item(number, item, currency) for number, item in enumerate(transaction.items or (), 1)]
    related = {
        each.related_identifier_name: each.related_identifier_value or None
        for each in transaction.related_identifiers or ()
    }
    contexts = list(transaction.contexts or ())
    contexts += [context for item in transaction.items or () for context in item.contexts or ()]
    charges = _product_charges(lines) or _product_charges(line for _, its in items for line in its)
    event = Event(
        day=day,
        posted_at=_assume_utc(transaction.posted_date) or start_of(day, UTC),
        transaction_type=transaction.transaction_type,
        status=(transaction.transaction_status or "").upper() or None,
        description=transaction.description,
        marketplace=marketplace.code if marketplace else None,
        marketplace_id=marketplace_id,
        currency=currency,
        amount=total.currency_amount,
        product_charges=sum(charges, Decimal()) if charges else None,
        is_payout=(transaction.transaction_type or "").lower() in _PAYOUTS,
        account_type=seller.account_type,
        order_id=related.get("ORDER_ID"),
        settlement_id=related.get("SETTLEMENT_ID"),
        financial_event_group_id=related.get("FINANCIAL_EVENT_GROUP_ID"),
        deferred_transaction_id=related.get("DEFERRED_TRANSACTION_ID"),
        release_transaction_id=related.get("RELEASE_TRANSACTION_ID"),
        deferral_reason=_first_value(contexts, "deferral_reason"),
        matures_at=_assume_utc(_first_value(contexts, "maturity_date")),
        shipment_id=related.get("SHIPMENT_ID"),
        refund_id=related.get("REFUND_ID"),
    )
    return Record(transaction.transaction_id, transaction.posted_date is not None, event, lines, items)


def _flatten_item(number: int, item: Item, currency: str | None) -> tuple[ItemRow, list[Line]]:
    total, contexts = item.total_amount or Money(), item.contexts or ()
    row = ItemRow(
        item_number=number,
        description=item.description,
        sku=_first_value(contexts, "sku"),
        asin=_first_value(contexts, "asin"),
        quantity=_first_value(contexts, "quantity_shipped"),
        fulfillment_network=_first_value(contexts, "fulfillment_network"),
        currency=total.currency_code or currency,
        amount=total.currency_amount,
    )
    return row, list(_flatten_breakdowns(item.breakdowns, [], row.currency))


def _flatten_breakdowns(tree: Tree, parent_path: list[str], currency: str | None) -> Iterator[Line]:
    """The tree's leaves, plus a line for the remainder wherever children do not add up to their parent."""
    for node in [tree] if isinstance(tree, Breakdown) else tree or ():
        path = [*parent_path, node.breakdown_type] if node.breakdown_type else parent_path
        money = node.breakdown_amount or Money()
        its_currency = money.currency_code or currency
        below = list(_flatten_breakdowns(node.breakdowns, path, its_currency))
        yield from below
        if money.currency_amount is not None and all(line.currency == its_currency for line in below):
            rest = money.currency_amount - sum(line.amount for line in below)
            if rest or not below:
                yield Line(path, its_currency, rest)


def _product_charges(lines: Iterable[Line]) -> list[Decimal]:
    # Amazon spells it with a space and without.
    return [
        line.amount
        for line in lines
        if any(name.replace(" ", "").lower() == "productcharges" for name in line.path)
    ]


def _first_value(contexts: Sequence[Context], field: str) -> Any:
    return next((value for context in contexts if (value := getattr(context, field)) is not None), None)


def _assume_utc(moment: datetime | None) -> datetime | None:
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)

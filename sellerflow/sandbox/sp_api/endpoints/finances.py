"""Finances 2024-06-19: listTransactions."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from ...trade.transactions import Breakdown, Item, Transaction
from ...wire import Answer, Operation, Request, Subject, json_answer
from ...world import MARKETPLACES, Account, World, digest
from ..finances import Page
from ..state import FINANCE_ROLE, SpApi
from .access import Access, marketplace_code, seller_marketplace
from .errors import invalid, list_parameter, time_parameter

_ROUTE = "GET /finances/2024-06-19/transactions"
_MIN_AGE = timedelta(minutes=2)
_MAX_SPAN = timedelta(days=180)
_STATUSES = ("DEFERRED", "RELEASED", "DEFERRED_RELEASED")
_LINK_IDENTIFIERS = ("DEFERRED_TRANSACTION_ID", "RELEASE_TRANSACTION_ID")


@dataclass(frozen=True)
class _Cursor:
    account: str
    arguments: dict[str, str]
    rows: list[Transaction]
    issued_at: datetime
    start: int = 0
    empty_pages_given: int = 0


class FinancesApi:
    def __init__(self, world: World, state: SpApi) -> None:
        self._world = world
        self._finances = state.finances
        self._cursors: dict[str, _Cursor] = {}

    def operations(self, access: Access) -> list[Operation]:
        return [access.operation("list_transactions", _ROUTE, FINANCE_ROLE, self._list, _subject)]

    def _list(self, request: Request, account: Account) -> Answer:
        finances, now, arguments = self._finances, self._world.now(), dict(request.query)
        finances.queries.append((account.name, dict(arguments)))
        if (token := arguments.pop("nextToken", None)) is None:
            cursor = _Cursor(account.name, arguments, self._matching_rows(request, account), now)
        else:
            cursor = self._find_cursor(token, account, arguments)
        empty = cursor.empty_pages_given < finances.empty_pages
        end = cursor.start + (0 if empty else finances.page_size)
        page: Page = {"transactions": [self._to_json(row) for row in cursor.rows[cursor.start : end]]}
        if empty or end < len(cursor.rows):
            page["nextToken"] = token = self._world.unique_hex(60) + "+/=="
            given = cursor.empty_pages_given + 1 if empty else 0
            self._cursors[token] = replace(cursor, issued_at=now, start=end, empty_pages_given=given)
        return json_answer(
            {"payload": finances.edit_page(account.name, page) if finances.edit_page else page}
        )

    def _find_cursor(self, token: str, account: Account, arguments: dict[str, str]) -> _Cursor:
        cursor = self._cursors.get(token)
        if cursor is None or (cursor.account, cursor.arguments) != (account.name, arguments):
            raise invalid(
                "Invalid 'nextToken' provided. Send it with the arguments of the call that gave it."
            )
        if self._world.now() >= cursor.issued_at + self._finances.token_life:
            raise invalid("Next token has expired.")
        return cursor

    def _matching_rows(self, request: Request, account: Account) -> list[Transaction]:
        statuses = list_parameter(request, "transactionStatus", 1, _STATUSES)
        list_parameter(request, "relatedIdentifierName", 1, ("ORDER_ID", "FINANCIAL_EVENT_GROUP_ID"))
        name, value = request.query.get("relatedIdentifierName"), request.query.get("relatedIdentifierValue")
        if bool(name) != bool(value):
            raise invalid("'relatedIdentifierName' and 'relatedIdentifierValue' must be provided together.")
        marketplace_ids = list_parameter(request, "marketplaceId", 1)
        codes = [seller_marketplace(account, each).code for each in marketplace_ids]
        now, kept, listed = self._world.now(), self._finances.kept_days, self._finances.empty_after_days
        after, before = _span(request, now, by_identifier=bool(name))
        if kept is not None and "postedAfter" in request.query and after < now - timedelta(kept):
            start = f"{after:%a %b %d %H:%M:%S UTC %Y}"
            raise invalid(f"Start date: {start} is not valid, given the retention period: {kept}")
        if before - after > _MAX_SPAN:
            return []
        if listed is not None:
            after = max(after, now - timedelta(listed))
        rows = [
            row
            for row in self._finances.transactions(
                account.name, after.date(), (before - timedelta.resolution).date()
            )
            if after <= row.posted_at < before
            and (not statuses or row.status in statuses)
            and (not name or _identifiers(row).get(name) == value)
            and (not codes or (row.marketplace in codes and not _missed_by_marketplace_filter(row)))
        ]
        # Amazon's rows are not in date order. Ids are hashes, so sorting by id shuffles them repeatably.
        return sorted(rows, key=lambda row: row.id)

    def _to_json(self, row: Transaction) -> dict[str, Any]:
        marketplace = MARKETPLACES[row.marketplace]
        contexts = []
        if row.matures_at:
            contexts.append(
                {"contextType": "DeferredContext", "deferralReason": "DD7", "maturityDate": row.matures_at}
            )
        return {
            "sellingPartnerMetadata": {
                "sellingPartnerId": self._world.accounts[row.account].seller_id,
                "accountType": "Standard Orders",
                "marketplaceId": marketplace.id,
            },
            "transactionId": row.id,
            "transactionType": row.type,
            "transactionStatus": row.status,
            "description": row.description,
            "postedDate": row.posted_at,
            "totalAmount": {"currencyCode": row.currency, "currencyAmount": row.amount},
            "marketplaceDetails": {
                "marketplaceId": marketplace.id,
                "marketplaceName": marketplace.name,
            },
            "relatedIdentifiers": [
                {"relatedIdentifierName": name, "relatedIdentifierValue": value}
                for name, value in _identifiers(row).items()
                if self._finances.links or name not in _LINK_IDENTIFIERS
            ],
            "items": [self._item(row, item) for item in row.items],
            "contexts": contexts,
            "breakdowns": _breakdowns(marketplace.currency, marketplace.money(1), row.parts),
        }

    def _item(self, row: Transaction, item: Item) -> dict[str, Any]:
        marketplace, parts = MARKETPLACES[row.marketplace], item.parts
        amount = marketplace.money(sum(part.amount for part in parts))
        identifier = {
            "itemRelatedIdentifierName": "ORDER_ADJUSTMENT_ITEM_ID",
            "itemRelatedIdentifierValue": item.line_id,
        }
        product = {
            "contextType": "ProductContext",
            # Amazon escapes a quotation mark twice, so the backslash is still there after the JSON is read.
            "sku": item.product.sku.replace('"', '\\"'),
            "asin": item.product.asin,
            "quantityShipped": item.units,
            "fulfillmentNetwork": "AFN" if item.product.fba else "MFN",
        }
        return {
            "description": item.product.title,
            "relatedIdentifiers": [identifier] if item.line_id else [],
            "totalAmount": {"currencyCode": row.currency, "currencyAmount": amount},
            "breakdowns": _breakdowns(marketplace.currency, marketplace.money(1), parts),
            "contexts": [product],
        }


def _subject(request: Request) -> Subject:
    return Subject(marketplace=marketplace_code(request.query.get("marketplaceId")))


def _span(request: Request, now: datetime, by_identifier: bool) -> tuple[datetime, datetime]:
    after, before = time_parameter(request, "postedAfter"), time_parameter(request, "postedBefore")
    if after is None and not by_identifier:
        raise invalid("'postedAfter' is required unless a related identifier is provided.")
    if any(at and at >= now - _MIN_AGE for at in (after, before)):
        raise invalid(
            "'postedAfter' and 'postedBefore' must be more than 2 minutes before the time of the request."
        )
    before = before or now - _MIN_AGE
    if after and before <= after:
        raise invalid("'postedBefore' must be later than 'postedAfter'.")
    return after or before - _MAX_SPAN, before


def _missed_by_marketplace_filter(row: Transaction) -> bool:
    """Amazon's marketplace filter misses merchant-fulfilled orders in the US."""
    return row.marketplace == "US" and any(not item.product.fba for item in row.items)


def _identifiers(row: Transaction) -> dict[str, str]:
    identifiers = {
        "ORDER_ID": row.order_id,
        "REFUND_ID" if row.type == "Refund" else "SHIPMENT_ID": row.order_id
        and digest(row.type, row.order_id).hex()[:12],
        "FINANCIAL_EVENT_GROUP_ID": row.group_id,
        "SETTLEMENT_ID": row.settlement_id,
        "DEFERRED_TRANSACTION_ID": row.deferred_id,
        "RELEASE_TRANSACTION_ID": row.release_id,
    }
    return {name: value for name, value in identifiers.items() if value}


def _breakdowns(currency: str, unit: Decimal, parts: tuple[Breakdown, ...]) -> list[dict[str, Any]]:
    return [
        {
            "breakdownType": name,
            "breakdownAmount": {"currencyCode": currency, "currencyAmount": amount * unit},
            "breakdowns": _breakdowns(currency, unit, below) if below else [],
        }
        for name, amount, below in parts
    ]

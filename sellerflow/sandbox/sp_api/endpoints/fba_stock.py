"""FBA Inventory v1: getInventorySummaries."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from ...trade import Stock
from ...wire import Answer, Operation, Request, Subject, json_answer
from ...world import Account, World
from ..fba_stock import Summary
from ..state import FULFILLMENT_ROLE, LISTING_ROLE, SpApi
from .access import Access, marketplace_code, seller_marketplace
from .errors import denied, invalid, list_parameter, time_parameter

_ROUTE = "GET /fba/inventory/v1/summaries"
_MAX_AGE = timedelta(days=548)


@dataclass(frozen=True)
class _Cursor:
    account: str
    arguments: dict[str, str]
    rows: list[Summary]
    issued_at: datetime


class FbaInventoryApi:
    def __init__(self, world: World, state: SpApi) -> None:
        self._world = world
        self._state = state
        self._cursors: dict[str, _Cursor] = {}

    def operations(self, access: Access) -> list[Operation]:
        return [access.operation("get_inventory_summaries", _ROUTE, None, self._list, _subject)]

    def _list(self, request: Request, account: Account) -> Answer:
        # Amazon's list of roles gives this operation to both of these.
        if self._state.roles[account.name].isdisjoint((FULFILLMENT_ROLE, LISTING_ROLE)):
            raise denied()
        inventory, now, arguments = self._state.fba_inventory, self._world.now(), dict(request.query)
        inventory.queries.append(dict(arguments))
        if (token := arguments.pop("nextToken", None)) is None:
            cursor = _Cursor(account.name, arguments, self._matching_rows(request, account), now)
        elif (found := self._cursors.get(token)) and now < found.issued_at + inventory.token_life:
            cursor = found
        else:
            raise invalid("Next token is invalid or expired")
        if (cursor.account, cursor.arguments) != (account.name, arguments):
            raise invalid("Next token is invalid or expired")
        granularity = {key: arguments[key] for key in ("granularityType", "granularityId")}
        page = {"granularity": granularity, "inventorySummaries": cursor.rows[: inventory.page_size]}
        body: dict[str, Any] = {"payload": page}
        if rest := cursor.rows[inventory.page_size :]:
            body["pagination"] = {"nextToken": (token := self._world.unique_hex(60) + "+/==")}
            self._cursors[token] = replace(cursor, rows=rest, issued_at=now)
        return json_answer(body)

    def _matching_rows(self, request: Request, account: Account) -> list[Summary]:
        inventory, now, query = self._state.fba_inventory, self._world.now(), request.query
        places = list_parameter(request, "marketplaceIds", 1)
        if query.get("granularityType") != "Marketplace" or places != [query.get("granularityId")]:
            raise invalid("Invalid Input")
        code, since = seller_marketplace(account, places[0]).code, time_parameter(request, "startDateTime")
        if code in inventory.without_fba or (since and since < now - _MAX_AGE):
            raise invalid("Invalid Input")
        place = inventory.shows.get(code, code)
        stocks = self._state.trade.fba_stock(account.name, place)
        if since:
            # Amazon does not notice a change to the inbound quantities.
            before = set(map(_in_warehouse, self._state.trade.fba_stock(account.name, place, since)))
            stocks = [stock for stock in stocks if _in_warehouse(stock) not in before]
        rows = sorted(map(self._summary, stocks), key=lambda row: row["sellerSku"])
        rows = inventory.edit(code, rows) if inventory.edit else rows
        if query.get("details", "false").lower() != "true":
            rows = [{key: value for key, value in row.items() if key != "inventoryDetails"} for row in rows]
        named = list_parameter(request, "sellerSkus", 50) or list(filter(None, [query.get("sellerSku")]))
        if named and not since:
            return [row for row in rows if row.get("sellerSku") in named]
        return [row for row in rows if row.get("sellerSku") not in inventory.skipped]

    def _summary(self, stock: Stock) -> Summary:
        inbound = stock.inbound_working + stock.inbound_shipped + stock.inbound_receiving
        return {
            "asin": stock.product.asin,
            "fnSku": "X00" + self._world.seeded_hex(7, "fnsku", stock.product.sku).upper(),
            "sellerSku": stock.product.sku,
            "condition": "NewItem",
            "inventoryDetails": {
                "fulfillableQuantity": stock.fulfillable,
                "inboundWorkingQuantity": stock.inbound_working,
                "inboundShippedQuantity": stock.inbound_shipped,
                "inboundReceivingQuantity": stock.inbound_receiving,
                "reservedQuantity": {
                    "totalReservedQuantity": stock.reserved,
                    "pendingCustomerOrderQuantity": stock.reserved,
                },
                "unfulfillableQuantity": {"totalUnfulfillableQuantity": stock.unfulfillable},
            },
            "productName": stock.product.title,
            "totalQuantity": stock.fulfillable + stock.reserved + stock.unfulfillable + inbound,
        }


def _subject(request: Request) -> Subject:
    return Subject(marketplace=marketplace_code(request.query.get("granularityId")))


def _in_warehouse(stock: Stock) -> tuple[str, int, int, int]:
    return stock.product.sku, stock.fulfillable, stock.reserved, stock.unfulfillable

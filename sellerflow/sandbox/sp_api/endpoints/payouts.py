"""Finances v0: listFinancialEventGroups."""

from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

from ...trade import Payout
from ...wire import Answer, Operation, Request, json_answer
from ...world import MARKETPLACES, Account, World
from ..payouts import Group
from ..state import FINANCE_ROLE, SpApi
from .access import Access
from .errors import invalid, time_parameter

_ROUTE = "GET /finances/v0/financialEventGroups"
_AFTER, _BEFORE = "FinancialEventGroupStartedAfter", "FinancialEventGroupStartedBefore"
_MIN_AGE = timedelta(minutes=2)
_MAX_SPAN = timedelta(days=180)


@dataclass(frozen=True)
class _Cursor:
    account: str
    arguments: dict[str, str]
    groups: list[Group]
    start: int = 0
    empty_pages_given: int = 0


class PayoutsApi:
    def __init__(self, world: World, state: SpApi) -> None:
        self._world = world
        self._state = state
        self._cursors: dict[str, _Cursor] = {}

    def operations(self, access: Access) -> list[Operation]:
        return [access.operation("list_payouts", _ROUTE, FINANCE_ROLE, self._list)]

    def _list(self, request: Request, account: Account) -> Answer:
        switches, arguments = self._state.payouts, dict(request.query)
        switches.queries.append(dict(arguments))
        if (size := arguments.get("MaxResultsPerPage", "10")) not in map(str, range(1, 101)):
            raise invalid("Invalid 'MaxResultsPerPage' provided. Expected 1 to 100.")
        if (token := arguments.pop("NextToken", None)) is None:
            cursor = _Cursor(account.name, arguments, self._matching_groups(request, account))
        elif (found := self._cursors.get(token)) and (found.account, found.arguments) == (
            account.name,
            arguments,
        ):
            cursor = found
        else:
            raise invalid(
                "Invalid 'NextToken' provided. Send it with the arguments of the call that gave it."
            )
        empty = cursor.empty_pages_given < switches.empty_pages
        end = cursor.start + (0 if empty else min(int(size), switches.page_size))
        groups = cursor.groups[cursor.start : end]
        page: dict[str, Any] = {
            "FinancialEventGroupList": [*map(_with_wrong_total, groups)] if cursor.start else groups
        }
        if empty or end < len(cursor.groups):
            page["NextToken"] = token = self._world.unique_hex(60) + "+/=="
            given = cursor.empty_pages_given + 1 if empty else 0
            self._cursors[token] = replace(cursor, start=end, empty_pages_given=given)
        return json_answer({"payload": page})

    def _matching_groups(self, request: Request, account: Account) -> list[Group]:
        switches, now = self._state.payouts, self._world.now()
        after, before = time_parameter(request, _AFTER), time_parameter(request, _BEFORE)
        if after is None:
            raise invalid(f"'{_AFTER}' is required.")
        if any(at and at >= now - _MIN_AGE for at in (after, before)):
            raise invalid(
                f"'{_AFTER}' and '{_BEFORE}' must be more than 2 minutes before the time of the request."
            )
        if (before := before or now - _MIN_AGE) <= after:
            raise invalid(f"'{_BEFORE}' must be later than '{_AFTER}'.")
        if now - after > timedelta(switches.kept_days):
            raise invalid(
                f"Start date: {after} is not valid, given the retention period: {switches.kept_days}"
            )
        if before - after > _MAX_SPAN:
            return []
        payouts = reversed(self._state.trade.payouts(account.name, now, after))
        groups = (self._to_json(payout, account) for payout in payouts if payout.opened_at < before)
        return [edited for group in groups if (edited := switches.edit_group(group))]

    def _to_json(self, payout: Payout, account: Account) -> Group:
        group: Group = {
            "FinancialEventGroupId": payout.id,
            "ProcessingStatus": "Closed" if payout.closed_at else "Open",
            "OriginalTotal": _money(payout.currency, payout.total),
            "BeginningBalance": _money(payout.currency, payout.opening_balance),
            "FinancialEventGroupStart": payout.opened_at,
            "FinancialEventGroupEnd": payout.closed_at,
        }
        if payout.transferred_at:
            group |= {
                "FundTransferStatus": "Succeeded",
                "FundTransferDate": payout.transferred_at,
                "TraceId": self._world.seeded_hex(15, payout.id).upper(),
                "AccountTail": "042",
            }
            # The bank account is in the currency of the seller's first store.
            store, home = MARKETPLACES[payout.marketplace], MARKETPLACES[account.marketplaces[0]]
            if home.currency != store.currency:
                units = int(payout.total / store.money(1)) * home.units_per_dollar // store.units_per_dollar
                group["ConvertedTotal"] = _money(home.currency, home.money(units))
        return {name: value for name, value in group.items() if value is not None}


def _money(currency: str, amount: Decimal) -> dict[str, Any]:
    return {"CurrencyCode": currency, "CurrencyAmount": amount}


def _with_wrong_total(group: Group) -> Group:
    """Amazon has been seen to give a group another total on a later page."""
    total = group["OriginalTotal"]
    return group | {"OriginalTotal": total | {"CurrencyAmount": total["CurrencyAmount"] + 100}}

"""The Finances API, version 0: financial event groups. Every field of a group is optional, as in Amazon's model."""

from datetime import datetime
from decimal import Decimal

import msgspec

from sellerflow.amazon.finances import Money
from sellerflow.amazon.rates import Operation
from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.amazon.transport import AwareDatetime, format_time

LIST_GROUPS = Operation("listFinancialEventGroups", per_second=0.5, burst=30, role="Finance and Accounting")
_PATH = "/finances/v0/financialEventGroups"
_PAGE_SIZE = 100


class Amount(Money, frozen=True, rename="pascal"):
    """The fields are declared again, because a struct renames only its own."""

    currency_code: str | None = None
    currency_amount: Decimal | None = None


class Group(msgspec.Struct, frozen=True, rename="pascal"):
    financial_event_group_id: str | None = None
    processing_status: str | None = None
    financial_event_group_start: AwareDatetime | None = None
    financial_event_group_end: AwareDatetime | None = None
    beginning_balance: Amount | None = None
    original_total: Amount | None = None
    converted_total: Amount | None = None
    fund_transfer_status: str | None = None
    fund_transfer_date: AwareDatetime | None = None
    trace_id: str | None = None
    account_tail: str | None = None


class _Page(msgspec.Struct, frozen=True, rename="pascal"):
    next_token: str | None = None
    financial_event_group_list: list[Group] | None = None


class _Answer(msgspec.Struct, frozen=True):
    # Required, so that an unrelated document with status 200 is not read as a time without payouts.
    payload: _Page


async def list_groups(
    api: SpApi, after: datetime, before: datetime, token: str | None = None
) -> tuple[list[Group], str | None]:
    """One page of the groups that opened from `after`, included, to `before`, excluded, and the next token."""
    query = {
        "FinancialEventGroupStartedAfter": format_time(after),
        "FinancialEventGroupStartedBefore": format_time(before),
        "MaxResultsPerPage": str(_PAGE_SIZE),
    }
    if token:
        query["NextToken"] = token
    try:
        answer = await api.call(LIST_GROUPS, "while listing payouts", "GET", _PATH, _Answer, params=query)
    except AccessDenied as error:
        raise AccessDenied(
            f"{error}. To go without payouts, remove them from accounts.{api.account}.pull"
        ) from None
    return answer.payload.financial_event_group_list or [], answer.payload.next_token

"""One store's account with Amazon: all that is posted to it on each UTC day, and its payouts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from decimal import Decimal

from ..world import seeded_numbers
from .goods import SOLD_OUT_FROM, Product, ranked, unit_cost, usual_sales
from .sales import order_rows
from .stores import Store, each_day, time_on
from .transactions import (
    GROUP_DAYS,
    Breakdown,
    Item,
    Transaction,
    group_ids,
    group_of,
    new_id,
    path,
)

# By Friday, the cost of every day of the week before is final in every time zone.
_INVOICE_WEEKDAY = 4
_NEW_STORAGE_NAMES_FROM = date(2026, 5, 1)


@dataclass(frozen=True)
class Payout:
    """A financial event group."""

    id: str
    settlement_id: str
    marketplace: str
    currency: str
    opened_at: datetime
    closed_at: datetime | None
    opening_balance: Decimal
    total: Decimal
    """While the group is open, the balance so far."""
    transferred_at: datetime | None


@dataclass
class Ledger:
    """Made for one question and then dropped, because it remembers totals that a test's next change would alter."""

    store: Store
    deferred_share: float
    quiet_from: datetime
    ad_spend: Callable[[date], int]
    one_off_fees: Sequence[tuple[datetime, int]]
    pays_subscription: bool
    holds_stock: bool
    """Whether what happens to the pool's stock is posted in this store."""
    _sums: dict[int, Decimal] = field(default_factory=dict)

    def posted_on(self, day: date) -> list[Transaction]:
        rows = self._trading(day)
        if day == _first_day(group := group_of(day)):
            rows += self._opening_rows(group)
        return rows

    def payout(self, group: int, at: datetime) -> Payout:
        opened_at, closed_at = time_on(_first_day(group)), time_on(_first_day(group + 1))
        opening_balance = min(self._total(group - 1), self.store.marketplace.money(0))
        if closed := closed_at <= at:
            balance, transfers = self._total(group), self._opening_rows(group + 1)
        else:
            rows = (row for day in each_day(opened_at.date(), at.date()) for row in self.posted_on(day))
            balance, transfers = opening_balance + _released([row for row in rows if row.posted_at <= at]), []
        sent = [row.posted_at for row in transfers if row.type == "Transfer" and row.posted_at <= at]
        return Payout(
            *group_ids(self.store.account, self.store.code, group),
            marketplace=self.store.code,
            currency=self.store.marketplace.currency,
            opened_at=opened_at,
            closed_at=closed_at if closed else None,
            opening_balance=opening_balance,
            total=balance,
            transferred_at=sent[0] if sent else None,
        )

    def _total(self, group: int) -> Decimal:
        if group not in self._sums:
            days = each_day(_first_day(group), _first_day(group + 1) - timedelta(1))
            earned = _released([row for day in days for row in self._trading(day)])
            debt = Decimal() if _recovers_debt(group) else min(self._total(group - 1), Decimal())
            self._sums[group] = self.store.marketplace.money(0) + earned + debt
        return self._sums[group]

    def _opening_rows(self, group: int) -> list[Transaction]:
        """The transfer of the last group's total, or the recovery of its debt from the seller's card."""
        day, last = _first_day(group), int(self._total(group - 1) / self.store.marketplace.money(1))
        if last < 0 and _recovers_debt(group):
            # Totals count on this row, so it is posted even after posting has stopped.
            return [self._row(day, "DebtRecovery", "Debt recovery", Breakdown("DebtPayment", -last))]
        transfer = self._row(day, "Transfer", "Disbursement", Breakdown("FundTransfer", last))
        return [transfer] if last > 0 and transfer.posted_at < self.quiet_from else []

    def _trading(self, day: date) -> list[Transaction]:
        if time_on(day) >= self.quiet_from:
            return []
        rows = [*order_rows(self.store, self.deferred_share, day), *self._charges(day)]
        if self.holds_stock:
            rows += self._stock_events(day)
        return [row for row in rows if row.posted_at < self.quiet_from]

    def _charges(self, day: date) -> Iterator[Transaction]:
        store = self.store
        if day.weekday() == _INVOICE_WEEKDAY:
            monday = day - timedelta(_INVOICE_WEEKDAY + 7)
            if spent := sum(map(self.ad_spend, each_day(monday, monday + timedelta(6)))):
                yield self._row(
                    day, "ProductAdsPayment", "Advertising", path("Expenses AdvertisingFee", -spent)
                )
        if day.day == 1 and self.pays_subscription:
            yield self._row(
                day, "ServiceFee", "Subscription", path("Expenses Subscription", -store.cents(3999))
            )
        if day.day == 7:
            fee = store.cents(500) + round(sum(usual_sales(store, each) for each in ranked(store.seed)) * 0.3)
            names = "Expenses " + self._storage_names(day, "StorageBillingFee", "FBAStorageFee")
            yield self._row(day, "ServiceFee", "FBA storage fee", path(names, -fee))
        if day.day == 24:
            yield self._row(day, "Adjustment", "Disbursement", path("Sales Other", store.cents(137)))
        for number, (at, fee) in enumerate(self.one_off_fees):
            if at.date() == day:
                part = path("Expenses AmazonFees FBAInboundTransportationFee", -fee)
                row = self._row(day, "ServiceFee", "Inbound transportation", part)
                yield replace(row, id=new_id(row.id, number), posted_at=at)

    def _stock_events(self, day: date) -> Iterator[Transaction]:
        goods = ranked(self.store.seed)
        for product in goods:
            if product.scarce and product.days_since_restock(day) == SOLD_OUT_FROM:
                kind, value = "FBAInventoryReimbursement", unit_cost(self.store, product)
                yield self._row(day, kind, "Lost in the warehouse", Breakdown(kind, value), product)
                if day.toordinal() // 7 % 4 == 0:
                    reversal = Breakdown("FBAReversedReimbursement", -value)
                    yield self._row(day, "Adjustment", "Earlier reimbursement reversed", reversal, product)
        if day.day == 15:
            names = self._storage_names(day, "LongTermStorageBillingFee", "FBALongTermStorageFee")
            fee = path(names, -self.store.cents(450))
            yield self._row(day, "ServiceFee", "FBA long-term storage fee", fee, goods[-1])

    def _storage_names(self, day: date, billed_as: str, fee: str) -> str:
        moved = self.store.code == "GB" and day >= _NEW_STORAGE_NAMES_FROM
        return f"FBAFees {billed_as} {fee}" if moved else f"AmazonFees {fee}"

    def _row(
        self, day: date, kind: str, description: str, part: Breakdown, product: Product | None = None
    ) -> Transaction:
        store = self.store
        key = new_id(store.seed, store.account, store.code, day.toordinal(), kind, description)
        at = time_on(day, seeded_numbers(key)[0])
        items, parts = ((Item(product, 1, (part,)),), ()) if product else ((), (part,))
        return Transaction(key, store.account, store.code, kind, description, at, items, parts)


def _first_day(group: int) -> date:
    return date.fromordinal(group * GROUP_DAYS)


def _recovers_debt(group: int) -> bool:
    """Every second group clears the debt that it opens with, so no total depends on more than one earlier group."""
    return group % 2 == 0


def _released(rows: Sequence[Transaction]) -> Decimal:
    return sum((row.amount for row in rows if row.status == "RELEASED" and row.type != "Transfer"), Decimal())

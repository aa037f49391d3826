"""A transaction and its breakdowns. Amounts are in the currency's smallest unit."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from ..world import MARKETPLACES, digest
from .goods import Product

GROUP_DAYS = 14
_EXPENSES = ("AmazonFees", "FBAFees")


class Breakdown(NamedTuple):
    """A line of a breakdown. Its parts, if any, add up to it."""

    name: str
    amount: int
    parts: tuple["Breakdown", ...] = ()


def total(name: str, *parts: Breakdown) -> Breakdown:
    return Breakdown(name, sum([part.amount for part in parts]), present(parts))


def path(names: str, amount: int) -> Breakdown:
    """One amount under several levels, whose names have spaces between them."""
    name, _, rest = names.partition(" ")
    return Breakdown(name, amount, (path(rest, amount),) if rest else ())


def present(parts: Iterable[Breakdown]) -> tuple[Breakdown, ...]:
    return tuple([part for part in parts if part.amount or part.parts])


def _merged(parts: Iterable[Breakdown]) -> list[Breakdown]:
    by_name = defaultdict(list)
    for part in parts:
        by_name[part.name].append(part)
    return [
        total(name, *_merged(child for part in same for child in part.parts))
        if len(same) > 1 and same[0].parts
        else Breakdown(name, sum(part.amount for part in same), same[0].parts)
        for name, same in by_name.items()
    ]


class Item(NamedTuple):
    product: Product
    units: int
    parts: tuple[Breakdown, ...]
    line_id: str | None = None


@dataclass(frozen=True)
class Transaction:
    id: str
    account: str
    marketplace: str
    type: str
    description: str
    posted_at: datetime
    items: tuple[Item, ...] = ()
    own_parts: tuple[Breakdown, ...] = ()
    """The breakdown of a transaction that has no items."""
    status: str = "RELEASED"
    order_id: str | None = None
    matures_at: datetime | None = None
    release_id: str | None = None
    deferred_id: str | None = None

    @property
    def currency(self) -> str:
        return MARKETPLACES[self.marketplace].currency

    @property
    def amount(self) -> Decimal:
        parts = (*self.own_parts, *(part for item in self.items for part in item.parts))
        return MARKETPLACES[self.marketplace].money(sum(part.amount for part in parts))

    @property
    def parts(self) -> tuple[Breakdown, ...]:
        """The transaction's own tree, which repeats the money of its items a level lower."""
        if self.own_parts:
            return self.own_parts
        parts = [part for item in self.items for part in item.parts]
        # How deep Amazon's go is not known, so those of most shipments end at the items' first level.
        shallow = self.type == "Shipment" and self.posted_at.second % 8
        merged = _merged([Breakdown(part.name, part.amount) for part in parts] if shallow else parts)
        prefix = "Refunded " if self.type == "Refund" else ""
        sales = total(f"{prefix}Sales", *(part for part in merged if part.name not in _EXPENSES))
        expenses = total(f"{prefix}Expenses", *(part for part in merged if part.name in _EXPENSES))
        return present((sales, expenses))

    @property
    def group_id(self) -> str:
        return group_ids(self.account, self.marketplace, group_of(self.posted_at))[0]

    @property
    def settlement_id(self) -> str:
        return group_ids(self.account, self.marketplace, group_of(self.posted_at))[1]

    def release(self) -> "Transaction":
        """The second transaction that Amazon posts for a deferred sale, when it releases the money."""
        return replace(
            self,
            id=new_id("release", self.id),
            status="RELEASED",
            posted_at=self.matures_at or self.posted_at,
            matures_at=None,
            deferred_id=self.id,
        )


def new_id(*key: object) -> str:
    return digest(*key).hex()[:43]


def group_of(day: date) -> int:
    """The number of the financial event group that is open on a UTC day."""
    return day.toordinal() // GROUP_DAYS


@lru_cache(maxsize=1024)
def group_ids(account: str, marketplace: str, group: int) -> tuple[str, str]:
    """A group's own id, and the id of its settlement."""
    group_id = new_id(account, marketplace, group)
    return group_id, str(10**10 + int(group_id, 16) % (9 * 10**10))

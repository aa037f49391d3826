"""What is live on Amazon (stock by account, listings and prices by marketplace), and the history of writes."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from threading import RLock
from typing import Any, Literal

from .. import products
from ..world import MARKETPLACES, World
from . import messages
from .messages import FIELDS, OFFER, STOCK_FIELDS, Assumptions, Change, Issue, Reject, Rejection, Values

Channel = Literal["feed", "patch", "seller"]
FBA_CHANNELS = {"na": "AMAZON_NA", "eu": "AMAZON_EU", "fe": "AMAZON_JP"}


@dataclass(frozen=True, slots=True)
class Write:
    submitted_at: datetime
    applied_at: datetime
    channel: Channel
    account: str
    marketplace: str
    sku: str
    values: Values
    sequence: int
    """Numbers the submissions in order. Times cannot, because a simulated clock may stand still between them."""
    feed_id: str | None = None


@dataclass(frozen=True)
class Listing:
    sku: str
    marketplace: str
    currency: str
    product_type: str
    updated_at: datetime | None
    submitted_quantity: int | None
    """The last quantity sent through this marketplace. Orders and other marketplaces do not change it."""
    quantity: int | None = None
    lead_time_days: int | None = None
    restock_date: date | None = None
    fba: bool = False
    fba_channel: str | None = None
    """The channel's code, where it is not the region's usual one."""
    price: Decimal | None = None
    sale_price: Decimal | None = None
    sale_start: date | None = None
    sale_end: date | None = None
    min_price: Decimal | None = None
    max_price: Decimal | None = None
    offer_end: date | None = None
    b2b_offer: Values | None = None
    haul_price: Decimal | None = None
    """The price of a second consumer offer, for the audience BZR."""
    attributes: Values = field(default_factory=dict)

    def buyable(self, day: date) -> bool:
        return bool(self.price and (self.fba or self.quantity) and (self.offer_end or day) >= day)


class Catalogue:
    def __init__(self, world: World, lock: RLock, process_due: Callable[[], None]) -> None:
        self._world = world
        self._lock = lock
        self._process_due = process_due
        # The latest write, by (account, marketplace), then field, then SKU. For stock, the marketplace is None.
        self._latest: defaultdict[tuple[str, str | None], dict[str, dict[str, Write]]] = defaultdict(dict)
        self._deleted: set[tuple[str, str, str]] = set()
        self._incomplete: set[tuple[str, str, str]] = set()
        self._internal_errors: Counter[str] = Counter()
        self._sent_to_fba: list[Write] = []
        self._submitted: defaultdict[tuple[str, str], dict[str, int | None]] = defaultdict(dict)
        self._on_hand: dict[tuple[str, str], int] = {}
        self._history: list[Write] = []
        self._ignored: list[Write] = []
        self.sequence_numbers = itertools.count()
        self.size = 50
        self.assumptions = Assumptions()
        self.reject: Reject | None = None
        self.sold: Counter[tuple[str, str]] = Counter()
        self.oversold: Counter[tuple[str, str]] = Counter()

    @property
    def history(self) -> list[Write]:
        """Every value that a feed or a patch stored, in that order, whether or not the SKU is listed."""
        with self._up_to_date():
            return list(self._history)

    @property
    def ignored(self) -> list[Write]:
        """Values that were accepted but had no effect, mostly because a later submission was applied first."""
        with self._up_to_date():
            return list(self._ignored)

    @property
    def sent_to_fba(self) -> list[Write]:
        """The writes in the history that set a quantity for a SKU that was FBA only."""
        with self._up_to_date():
            return list(self._sent_to_fba)

    def fail_internally(self, sku: str, times: int = 1) -> None:
        """Answer the next messages for a SKU with code 4000000, and store nothing of them."""
        with self._up_to_date():
            self._internal_errors[sku] = times

    def skus(self, account: str, marketplace: str | None = None) -> list[str]:
        codes = [marketplace] if marketplace else self._world.accounts[account].marketplaces
        with self._up_to_date():
            added = (sku for code in codes for sku in self._latest[account, code].get("listed", ()))
            known = dict.fromkeys(itertools.chain(map(products.sku, range(self.size)), added))
            return [sku for sku in known if any(self._is_listed(account, code, sku) for code in codes)]

    def listing(self, account: str, sku: str, marketplace: str) -> Listing | None:
        with self._up_to_date():
            listed = self._is_listed(account, marketplace, sku)
            return self._build_listing(account, sku, marketplace) if listed else None

    def incomplete_skus(self, account: str, marketplace: str) -> list[str]:
        with self._up_to_date():
            return sorted(sku for *where, sku in self._incomplete if where == [account, marketplace])

    def incomplete(self, account: str, sku: str, marketplace: str) -> Listing | None:
        """The values accepted for a SKU that the marketplace does not list. They go live once it is listed."""
        with self._up_to_date():
            is_incomplete = (account, marketplace, sku) in self._incomplete
            return self._build_listing(account, sku, marketplace) if is_incomplete else None

    def update_times(self, account: str, marketplace: str) -> dict[str, datetime]:
        """The `updated_at` of each SKU that has one."""
        times: dict[str, datetime] = {}
        with self._up_to_date():
            for by_sku in [
                *self._latest[account, marketplace].values(),
                *self._latest[account, None].values(),
            ]:
                for sku, write in by_sku.items():
                    times[sku] = max(write.applied_at, times.get(sku, write.applied_at))
        return times

    def _build_listing(self, account: str, sku: str, marketplace: str) -> Listing:
        values: Values = {"product_type": "PRODUCT"}
        values |= self._values(account, marketplace, sku) | self._values(account, None, sku)
        writes = self._writes(account, marketplace, sku) | self._writes(account, None, sku)
        initial = self._initial_values(account, None, sku).get("quantity")
        return Listing(
            sku=sku,
            marketplace=marketplace,
            currency=MARKETPLACES[marketplace].currency,
            updated_at=max((write.applied_at for write in writes.values()), default=None),
            submitted_quantity=self._submitted.get((account, marketplace), {}).get(sku, initial),
            attributes={name: value for name, value in values.items() if name not in FIELDS and value},
            **{name: value for name, value in values.items() if name in FIELDS and name != "listed"},
        )

    def quantity(self, account: str, sku: str) -> int | None:
        """The merchant-fulfilled stock that the account's marketplaces share, whether or not the SKU is listed."""
        with self._up_to_date():
            return self._values(account, None, sku).get("quantity")

    def price(self, account: str, sku: str, marketplace: str) -> Decimal | None:
        with self._up_to_date():
            return self._values(account, marketplace, sku).get("price")

    def add_listing(
        self, account: str, sku: str, marketplaces: Sequence[str] | None = None, **values: Any
    ) -> None:
        """List a SKU, or change it, as the seller would in Seller Central. `values` are `Listing`'s fields."""
        codes = self._world.accounts[account].marketplaces
        attributes = values.pop("attributes", {})
        if unknown := (values.keys() - FIELDS) | (set(marketplaces or ()) - set(codes)):
            raise ValueError(f"Unknown {sorted(unknown)}. Use fields of a Listing and a list from {codes}.")
        values = {
            name: Decimal(str(value)) if name.endswith("price") and value is not None else value
            for name, value in values.items()
        }
        if values.get("fba"):
            values = {"quantity": None, "lead_time_days": None} | values
        with self._up_to_date():
            for code in marketplaces or codes:
                listed = self._is_listed(account, code, sku)
                new = {} if listed else {"listed": True, "product_type": "PRODUCT"}
                self._store(self.new_write("seller", account, code, sku, new | values | attributes))
            if values.get("quantity") is not None:
                self.set_on_hand(account, sku, values["quantity"])

    def on_hand(self, account: str, sku: str) -> int:
        """What the seller really has. Orders lower it; no feed or patch changes it."""
        initial: int = self._initial_values(account, None, sku).get("quantity", 0)
        return self._on_hand.get((account, sku), initial)

    def set_on_hand(self, account: str, sku: str, units: int) -> None:
        self._on_hand[account, sku] = units

    def order(self, account: str, sku: str, units: int = 1) -> int:
        """Buy up to `units` of the merchant-fulfilled stock that Amazon shows. Returns the units sold."""
        with self._up_to_date():
            live = self.quantity(account, sku) or 0
            units = min(units, live)
            if units <= 0 or not self._is_listed_anywhere(account, sku):
                return 0
            # An order keeps the last sequence number, so a feed queued before it still overwrites the quantity.
            now, last = self._world.now(), self._writes(account, None, sku).get("quantity")
            sequence = last.sequence if last else -1
            left = Write(now, now, "seller", account, "", sku, {"quantity": live - units}, sequence)
            self._latest[account, None].setdefault("quantity", {})[sku] = left
            on_hand = self.on_hand(account, sku)
            self.set_on_hand(account, sku, max(0, on_hand - units))
            self.sold[account, sku] += units
            if units > on_hand:
                self.oversold[account, sku] += units - on_hand
            return units

    def new_write(self, channel: Channel, account: str, code: str, sku: str, values: Values) -> Write:
        now = self._world.now()
        return Write(now, now, channel, account, code, sku, values, next(self.sequence_numbers))

    def submit(
        self, message: Any, origin: Write, reject: Reject | None, preview: bool = False
    ) -> Issue | None:
        """Apply one message of the feed or patch `origin`, and return its issue. With an ERROR, nothing is applied."""
        try:
            change = messages.read(
                message, MARKETPLACES[origin.marketplace], self.assumptions, origin.applied_at
            )
            if self._internal_errors[change.sku] > 0:
                self._internal_errors[change.sku] -= 1
                return messages.INTERNAL_ERROR
            issue = reject(origin.marketplace, message) if reject else None
            if issue and issue.severity == "ERROR":
                return issue
            applied, ignored = self._split_by_effect(change, origin)
            self._check_bounds(origin, change.sku, applied)
        except Rejection as rejection:
            return rejection.issue
        if preview:
            return issue
        if applied:
            self._apply(replace(origin, sku=change.sku, values=applied))
        if ignored:
            self._ignored.append(replace(origin, sku=change.sku, values=ignored))
        return issue

    def _apply(self, write: Write) -> None:
        if write.values.get("quantity") is not None:
            stock = self._values(write.account, None, write.sku)
            if stock.get("fba") and stock.get("quantity") is None:
                self._sent_to_fba.append(write)
        self._history.append(write)
        self._store(write)

    @contextmanager
    def _up_to_date(self) -> Iterator[None]:
        with self._lock:
            self._process_due()
            yield

    def _split_by_effect(self, change: Change, origin: Write) -> tuple[Values, Values]:
        """The values that take effect, and those that do not."""
        account, code, sku, values = origin.account, origin.marketplace, change.sku, change.values
        unlisted = not values.get("listed") and not self._is_listed(account, code, sku)
        if unlisted and "listed" in values and (account, code, sku) not in self._incomplete:
            return {}, values
        if change.clears_other_attributes:
            values = {name: None for name in self._values(account, code, sku) if name not in FIELDS} | values
        last = self._writes(account, code, sku) | self._writes(account, None, sku)
        overwritten = {name for name, write in last.items() if write.sequence >= origin.sequence}
        ignored = {name: value for name, value in values.items() if name in overwritten}
        spreads = self.assumptions.stock_spreads_from_unlisted
        if unlisted and not spreads and self._is_listed_anywhere(account, sku):
            ignored |= {name: value for name, value in values.items() if name in STOCK_FIELDS}
        return {name: value for name, value in values.items() if name not in ignored}, ignored

    def _check_bounds(self, origin: Write, sku: str, values: Values) -> None:
        if values.keys().isdisjoint(("price", "min_price", "max_price")):
            return
        after = self._values(origin.account, origin.marketplace, sku) | values
        price, minimum, maximum = after.get("price"), after.get("min_price"), after.get("max_price")
        if price and minimum and price < minimum:
            raise Rejection("19037", f"The price {price} is below your minimum price of {minimum}.", OFFER)
        if price and maximum and price > maximum:
            raise Rejection("19038", f"The price {price} is above your maximum price of {maximum}.", OFFER)

    def _store(self, write: Write) -> None:
        place = write.account, write.marketplace, write.sku
        if "listed" in write.values:
            self._incomplete.discard(place)
        elif not self._is_listed(*place):
            self._incomplete.add(place)
        if write.values.get("listed") is False:
            self._deleted.add(place)
            for by_sku in self._latest[write.account, write.marketplace].values():
                by_sku.pop(write.sku, None)
        if "quantity" in write.values:
            self._submitted[write.account, write.marketplace][write.sku] = write.values["quantity"]
        for name in write.values:
            scope = None if name in STOCK_FIELDS else write.marketplace
            self._latest[write.account, scope].setdefault(name, {})[write.sku] = write

    def _is_listed_anywhere(self, account: str, sku: str) -> bool:
        return any(self._is_listed(account, code, sku) for code in self._world.accounts[account].marketplaces)

    def _is_listed(self, account: str, code: str, sku: str) -> bool:
        if write := self._latest[account, code].get("listed", {}).get(sku):
            return bool(write.values["listed"])
        sells_there = code in self._world.accounts[account].marketplaces
        return sells_there and products.index_of(sku, self.size) is not None

    def _writes(self, account: str, code: str | None, sku: str) -> dict[str, Write]:
        return {name: by_sku[sku] for name, by_sku in self._latest[account, code].items() if sku in by_sku}

    def _values(self, account: str, code: str | None, sku: str) -> Values:
        written = {name: write.values[name] for name, write in self._writes(account, code, sku).items()}
        return self._initial_values(account, code, sku) | written

    def _initial_values(self, account: str, code: str | None, sku: str) -> Values:
        index = products.index_of(sku, self.size)
        if index is None or (account, code, sku) in self._deleted:
            return {}
        if code is None:
            return products.stock(self._world.seed, account, index)
        sells_there = code in self._world.accounts[account].marketplaces
        return products.listing(self._world.seed, index, MARKETPLACES[code]) if sells_there else {}

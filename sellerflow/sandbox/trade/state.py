"""What a test may set about the trade, and the questions that the simulated APIs ask of it."""

from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from statistics import mode
from typing import NamedTuple

from ..world import MARKETPLACES, World
from .goods import ranked, unit_cost
from .ledger import Ledger, Payout
from .purchases import Order, placed_on
from .stock import Stock, pool, stock_at
from .stores import Store, each_day
from .transactions import group_of

_NEVER = datetime.max.replace(tzinfo=UTC)


class Cost(NamedTuple):
    amount: Decimal
    currency: str


class Trade:
    def __init__(self, world: World, ad_spend: Callable[[str, str, date], int]) -> None:
        """`ad_spend` gives the final cost of an account's ads in a marketplace on a day."""
        self._world = world
        self._ad_spend = ad_spend
        self._one_off_fees: defaultdict[tuple[str, str], list[tuple[datetime, int]]] = defaultdict(list)
        self.orders_per_day = 4
        self.deferred_share = 0.25
        self.vat_calculated = True
        self.posting_stops: dict[tuple[str, str | None], datetime] = {}

    def orders(self, account: str, start: date, end: date, at: datetime | None = None) -> list[Order]:
        """The orders placed by `at` on these UTC days, both included, oldest first."""
        at = self._utc(at)
        stores = [self.store(account, code) for code in self._codes(account)]
        days = each_day(start, min(end, at.date()))
        orders = (order for store in stores for day in days for order in placed_on(store, day))
        return sorted(
            (each for each in orders if each.purchased_at <= at), key=lambda each: each.purchased_at
        )

    def fba_stock(self, account: str, marketplace: str, at: datetime | None = None) -> list[Stock]:
        """The stock of the whole pool that serves this marketplace, best seller first."""
        codes = pool(self._codes(account, marketplace), marketplace)
        return list(stock_at(tuple(self.store(account, code) for code in codes), self._utc(at)))

    def payouts(
        self, account: str, at: datetime | None = None, since: datetime | None = None
    ) -> list[Payout]:
        """The groups that opened from `since` to `at`, as they stand at `at`, oldest first."""
        at = self._utc(at)
        since = self._utc(since or at - timedelta(days=180))
        ledgers = [self.ledger(account, code) for code in self._codes(account)]
        groups = range(group_of(since - timedelta.resolution) + 1, group_of(at) + 1)
        return [ledger.payout(group, at) for group in groups for ledger in ledgers]

    def unit_costs(self, account: str) -> dict[str, Cost]:
        """What the seller pays for each SKU, in the currency that most of the account's marketplaces use."""
        marketplaces = [MARKETPLACES[code] for code in self._codes(account)]
        currency = mode(each.currency for each in marketplaces)
        home = next(each for each in marketplaces if each.currency == currency)
        store = self.store(account, home.code)
        return {each.sku: Cost(home.money(unit_cost(store, each)), currency) for each in ranked(store.seed)}

    def charge(self, account: str, marketplace: str, at: datetime, amount: Decimal) -> None:
        """Post a fee of this amount, once. One that exceeds a fortnight's income makes a payout negative."""
        self._codes(account, marketplace)
        fee = int(amount / MARKETPLACES[marketplace].money(1))
        self._one_off_fees[account, marketplace].append((self._utc(at), fee))

    def store(self, account: str, marketplace: str) -> Store:
        return Store(self._world.seed, account, marketplace, self.orders_per_day, self.vat_calculated)

    def ledger(self, account: str, marketplace: str) -> Ledger:
        codes = self._codes(account, marketplace)
        return Ledger(
            self.store(account, marketplace),
            self.deferred_share,
            quiet_from=min(self.posting_stops.get((account, scope), _NEVER) for scope in (marketplace, None)),
            ad_spend=partial(self._ad_spend, account, marketplace),
            one_off_fees=self._one_off_fees[account, marketplace],
            pays_subscription=marketplace == codes[0],
            holds_stock=marketplace == pool(codes, marketplace)[0],
        )

    def stop_posting(
        self, account: str, marketplace: str | None = None, since: datetime | None = None
    ) -> None:
        """Post no transactions from `since`, or none at all. Sales due for release after that stay deferred."""
        self._codes(account, marketplace)
        earlier = self.posting_stops.get((account, marketplace), _NEVER)
        self.posting_stops[account, marketplace] = min(earlier, since or datetime.min.replace(tzinfo=UTC))

    def _codes(self, account: str, including: str | None = None) -> tuple[str, ...]:
        codes = self._world.accounts[account].marketplaces
        if including not in (None, *codes):
            raise ValueError(
                f"Account {account} does not sell in {including!r}. Use one of its country codes."
            )
        return codes

    def _utc(self, at: datetime | None) -> datetime:
        return at.astimezone(UTC) if at else self._world.now()

"""How one `feeds send` grows with ten times the accounts, and whether one account's slow feed delays the others.

In the larger run, Amazon finishes the first feed only when every other account has stored its result. The argument is
that run's number of accounts.
"""

import asyncio
import sys
from dataclasses import dataclass
from decimal import Decimal

import psycopg

from benchmarks.nights import CONNECTIONS
from benchmarks.rig import Cost, Rig, judge, open_rig
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from sellerflow.runtime import open_runtime
from sellerflow.sandbox import Sandbox
from sellerflow.settings import Settings, parse_settings

PRICES = 100
"""Enough to go as a feed."""
SELLOUTS = 3
"""They go as patches."""

_DONE = "SELECT count(*) FROM sellerflow.feed_submissions WHERE route = 'feed' AND finished_at IS NOT NULL"

Prices = dict[str, dict[str, Decimal]]
"""By account and SKU."""


@dataclass(frozen=True)
class Sending:
    cost: Cost
    accounts: int
    connections: int
    unfinished: int
    """Feeds with no stored result. If an account waited for the slow feed, that one's sender gave up and left it so."""

    def __str__(self) -> str:
        return f"{self.accounts:4} accounts {self.cost}  {self.connections} connections"


async def record_changes(settings: Settings, prices: Prices) -> None:
    async with open_runtime(settings) as runtime:
        for account, wanted in prices.items():
            changes: dict[Kind, list[dict[str, object]]] = {
                "price": [{"sku": sku, "marketplace": "DE", "price": price} for sku, price in wanted.items()],
                "inventory": [{"sku": sku, "quantity": 0} for sku in list(wanted)[:SELLOUTS]],
            }
            for kind, rows in changes.items():
                await record(runtime, account, kind, read_input(runtime, account, kind, rows))


def require_all_live(amazon: Sandbox, prices: Prices) -> None:
    catalogue = amazon.sp_api.catalogue
    for account, wanted in prices.items():
        if wanted != {sku: catalogue.price(account, sku, "DE") for sku in wanted}:
            raise SystemExit(f"Some prices of {account} did not reach Amazon.")
        if any(catalogue.quantity(account, sku) for sku in list(wanted)[:SELLOUTS]):
            raise SystemExit(f"A sell-out of {account} did not reach Amazon.")
    if len(amazon.sp_api.feeds.all()) != len(prices):
        raise SystemExit("Each account should have sent one feed.")


def send(rig: Rig, count: int, *, slow_feed: bool) -> Sending:
    database, accounts = rig.database("accounts"), {f"shop{number}": ["DE"] for number in range(count)}
    with Sandbox(accounts=accounts) as amazon, psycopg.connect(database, autocommit=True) as observer:
        catalogue, feeds = amazon.sp_api.catalogue, amazon.sp_api.feeds
        catalogue.size = PRICES
        prices: Prices = {account: {} for account in accounts}
        for account, wanted in prices.items():
            for sku in catalogue.skus(account):
                wanted[sku] = (catalogue.price(account, sku, "DE") or 0) + Decimal("0.01")
        values = {"database_url": database, **amazon.settings(ads=False, sp_api=True)}
        rig.configure(values)
        asyncio.run(record_changes(parse_settings(values | {"home": rig.folder}), prices))
        if slow_feed:
            feeds.add_fault("IN_PROGRESS")
        connections, is_stuck = 0, slow_feed

        def watch() -> None:
            nonlocal connections, is_stuck
            connections = max(connections, next(observer.execute(CONNECTIONS))[0])
            if is_stuck and next(observer.execute(_DONE))[0] == count - 1:
                is_stuck = False
                feeds.unstick(feeds.all()[0])

        cost = rig.sellerflow("feeds", "send", watch=watch)
        if not (unfinished := count - next(observer.execute(_DONE))[0]):
            require_all_live(amazon, prices)
    return Sending(cost, count, connections, unfinished)


def main(accounts: int = 100) -> None:
    if accounts < 10 or accounts % 10:
        raise SystemExit("Give 10 accounts, or a multiple of 10.")
    with open_rig() as rig, rig.prefect_server():
        usual, large = send(rig, accounts // 10, slow_feed=False), send(rig, accounts, slow_feed=True)
    print(usual, large, sep="\n")
    growth = large.cost.all_cpu_seconds / usual.cost.all_cpu_seconds
    judge("CPU time for ten times the accounts, as a multiple", growth, "at most 12", growth <= 12)
    judge("database connections", large.connections, "at most 15", large.connections <= 15)
    unfinished = usual.unfinished + large.unfinished
    judge("feeds left unfinished, as when an account waits for the slow one", unfinished, "0", not unfinished)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

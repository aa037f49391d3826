"""Thirty days of profit by SKU, with one month stored and with two years. Arguments: the items, and the days."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import partial
from statistics import median

import psycopg

from benchmarks.rig import ask, judge, open_rig
from sellerflow.core.threads import run_blocking
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.migrate import migrate
from sellerflow.warehouse.statements import statements

ITEMS, DAYS = map(int, sys.argv[1:] or (2_000_000, 730))
RUNS = 5
LAST_DAY = date(2026, 10, 31)
QUERIES = ("totals_by_sku", "totals_since", "every_column")
_SQL = statements(__file__)


async def create_tables(database: str) -> None:
    warehouse = Warehouse(database)
    await migrate(warehouse)
    await warehouse.aclose()


def store_day(database: str, age: int, *, checked: bool) -> float:
    """Store a day in one transaction, as a load does. Gives the seconds that adding it up and committing took.

    Without `checked`, no foreign key is looked up and no lock is taken, so that days can be stored side by side.
    """
    day = LAST_DAY - timedelta(age)
    with psycopg.connect(database) as connection:
        if not checked:
            connection.execute("SET session_replication_role = replica; SET synchronous_commit = off")
        connection.execute(_SQL["day"].format(day=day, items=-(-ITEMS // DAYS)))
        began = time.perf_counter()
        if not checked:
            connection.execute("SELECT sellerflow.rebuild_posted_sums('eu', %s)", [day])
    return time.perf_counter() - began


def time_queries(database: str) -> dict[str, float]:
    """Each run has a new connection with the server's own settings, as a user's query does. So JIT is on."""
    ask(database, "VACUUM ANALYZE")
    ask(database, "CHECKPOINT")
    items, lines, ads = (
        ask(database, f"SELECT count(*) FROM raw.{table}")
        for table in ("settlement_items", "settlement_item_breakdowns", "ad_products_daily")
    )
    print(f"{items:,} items with {lines:,} lines, and {ads:,} rows of advertised products")
    seconds = {}
    for name in QUERIES:
        query, runs = _SQL[name].format(start=LAST_DAY - timedelta(29), end=LAST_DAY), []
        for _ in range(RUNS):
            with psycopg.connect(database) as connection:
                began = time.perf_counter()
                rows = connection.execute(query).rowcount
                runs.append(time.perf_counter() - began)
        seconds[name] = median(runs)
        print(f"  {name:14} {seconds[name]:5.2f} s for {rows:,} rows")
    return seconds


with open_rig() as rig:
    database = rig.database("profit")
    run_blocking(create_tables(database))
    ask(database, _SQL["shop"].format(end=LAST_DAY).as_string())
    adding_up = [store_day(database, age, checked=True) for age in range(31)]
    print(f"Adding up a day and committing took {median(adding_up):.2f} s")
    month = time_queries(database)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(partial(store_day, database, checked=False), range(31, DAYS)))
    years = time_queries(database)

for name in QUERIES:
    judge(f"{name} with {DAYS} days stored, seconds", years[name], "under 1", years[name] < 1)
    ratio = years[name] / month[name]
    judge(f"{name}, against one month stored", ratio, "at most 2", ratio <= 2)

"""Thirty days of profit by SKU, with one month stored and with two years. Arguments: the items, and the days."""

import sys
import time
from datetime import date, timedelta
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


def store_days(database: str, ages: range, *, checked: bool) -> None:
    """Store a day in each transaction, as a load does. Without `checked`, foreign keys are not looked up."""
    rebuilding = 0.0
    with psycopg.connect(database) as connection:
        for age in ages:
            day = LAST_DAY - timedelta(age)
            if not checked:
                connection.execute("SET LOCAL session_replication_role = replica")
            connection.execute(_SQL["day"].format(day=day, items=-(-ITEMS // DAYS)))
            began = time.perf_counter()
            if not checked:
                connection.execute("SELECT sellerflow.rebuild_posted_sums('eu', %s)", [day])
            connection.commit()
            rebuilding += time.perf_counter() - began
    print(f"Adding up {len(ages)} days and committing took {rebuilding:.1f} s")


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
    store_days(database, range(31), checked=True)
    month = time_queries(database)
    store_days(database, range(31, DAYS), checked=False)
    years = time_queries(database)

for name in QUERIES:
    judge(f"{name} with {DAYS} days stored, seconds", years[name], "under 1", years[name] < 1)
    ratio = years[name] / month[name]
    judge(f"{name}, against one month stored", ratio, "at most 2", ratio <= 2)

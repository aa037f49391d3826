"""Record the prices of 100,000 SKUs in nine marketplaces: a first snapshot, hourly ones, and the daily resend."""

import argparse
import csv
import random
from collections import defaultdict
from decimal import Decimal

from benchmarks.rig import Cost, Rig, ask, judge, middle, open_rig
from sellerflow.sandbox import Sandbox

EUROPE = ["GB", "DE", "FR", "IT", "ES", "NL", "BE", "PL", "SE"]
TARGETS = {"first snapshot": 3.5, "hourly, 1% changed": 2}
ENQUEUE = ("feeds", "enqueue", "price", "prices.csv", "--account", "eu")
FLOOR = "CREATE TABLE floor (sku text, marketplace text, price numeric, PRIMARY KEY (sku, marketplace))"
# What a sender leaves behind once it has read each SKU and Amazon has accepted its price, some days ago.
# The guards compare each changed price with its history.
ACCEPT = """
WITH sent AS (
    SELECT now() - make_interval(days => %s) AS at
), history AS (
    INSERT INTO sellerflow.feed_history
        (submission_id, load_id, sent_at, released, account, kind, marketplace, sku, sent, before, outcome)
    SELECT load_id, changed_in, at, released, account, kind, marketplace, sku, wanted, wanted || known, 'accepted'
    FROM sellerflow.feed_items, sent
    WHERE pending AND wanted <> known
)
UPDATE sellerflow.feed_items
SET known = wanted, known_as_of = as_of, baseline = (wanted ->> 'price')::numeric, sent_at = at, answered_at = at,
    shown = coalesce(shown, wanted), read_at = coalesce(read_at, at), looked_up = true
FROM sent
WHERE pending
"""
A_DAY_LATER = "UPDATE sellerflow.feed_items SET sent_at = sent_at - interval '1 day'"
STORED = """
SELECT ARRAY[count(*), count(*) FILTER (WHERE pending AND held IS NULL), sum((wanted ->> 'price')::numeric),
    count(DISTINCT sellerflow.feed_as_of(i, a.prices_as_of))]
FROM sellerflow.feed_items i JOIN sellerflow.feed_accounts a USING (account)
"""

Prices = dict[tuple[str, str], Decimal]


def save(rig: Rig, prices: Prices) -> None:
    with (rig.folder / "prices.csv").open("w") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["sku", "marketplace", "price"])
        writer.writerows((*key, price) for key, price in prices.items())


def change_some(prices: Prices, draw: random.Random) -> list[tuple[str, str]]:
    keys = draw.sample(list(prices), len(prices) // 100)
    prices.update({key: prices[key] + Decimal("0.07") for key in keys})
    return keys


def new_database(rig: Rig, amazon: Sandbox) -> str:
    database = rig.database("enqueue")
    rig.configure({"database_url": database, **amazon.settings(ads=False, sp_api=True)})
    rig.sellerflow("feeds", "status")
    return database


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skus", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    costs: defaultdict[str, list[Cost]] = defaultdict(list)
    draw = random.Random(1)
    with open_rig() as rig, Sandbox(accounts={"eu": EUROPE}) as amazon:
        amazon.sp_api.catalogue.size = options.skus
        skus = amazon.sp_api.catalogue.skus("eu")
        prices = {
            (sku, code): Decimal(draw.randrange(500, 20000)).scaleb(-2) for sku in skus for code in EUROPE
        }

        def record(name: str, pending: int) -> None:
            ask(database, "CHECKPOINT")
            costs[name].append(rig.sellerflow(*ENQUEUE))
            if (stored := ask(database, STORED)) != (
                right := [len(prices), pending, sum(prices.values()), 1]
            ):
                raise SystemExit(f"{name}: the rows, pending rows, total and times are {stored}, not {right}")

        def record_changes(name: str, *, resend: bool) -> None:
            ask(database, ACCEPT, 0)
            if resend:
                ask(database, A_DAY_LATER)
            ask(database, "VACUUM ANALYZE")
            changed = change_some(prices, draw)
            save(rig, prices)
            record(name, len(prices if resend else changed))

        save(rig, prices)
        for _ in range(options.runs):
            database = new_database(rig, amazon)
            ask(database, FLOOR)
            costs["psql"].append(rig.psql(database, r"\copy floor FROM prices.csv CSV HEADER"))
            record("first snapshot", len(prices))
        for _ in range(options.runs):
            record_changes("hourly, 1% changed", resend=False)
        record_changes("daily resend", resend=True)
    floor = middle(costs["psql"]).seconds
    for name, runs in costs.items():
        print(f"{name:19} {middle(runs)}  {middle(runs).seconds / floor:5.1f} times psql")
    for name, target in TARGETS.items():
        ratio = middle(costs[name]).seconds / floor
        judge(f"{name}, times psql", ratio, f"at most {target}", ratio <= target)


if __name__ == "__main__":
    main()

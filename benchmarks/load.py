"""Load one large report, then again with 5% of its rows changed: sellerflow against the alternatives."""

import argparse
import csv
import gzip
import json
import random
import sys
from collections.abc import Callable
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

from benchmarks.rig import Cost, Rig, ask, judge, middle, open_rig

HERE = Path(__file__).parent
DLT_PYTHON = HERE.parent / ".tools/dlt/bin/python"
FIELDS = (
    *("date", "campaignId", "campaignName", "campaignBudgetCurrencyCode"),
    *("impressions", "clicks", "cost", "purchases7d", "sales7d", "unitsSoldClicks7d"),
)
COLUMNS = (
    "account, profile_id, marketplace, ad_product, date, campaign_id, campaign_name, currency, "
    "impressions, clicks, cost, purchases, sales, units"
)
TARGETS = {"psql": 1.3, "dlt": 0.6, "executemany": 0.4}
OURS = HERE / "loaders/with_sellerflow.py"


def write_report(stem: Path, rows: int, changed: float) -> Decimal:
    """Write a report and the same rows as a ready CSV, and return their total cost."""
    draw, changes, cents = random.Random(1), random.Random(2), 0
    with gzip.open(stem.with_suffix(".gz"), "wt", 4) as report, stem.with_suffix(".csv").open("w") as ready:
        table = csv.writer(ready)
        for n in range(rows):
            campaign, clicks = n // 30, draw.randrange(200)
            cost = clicks * draw.randrange(20, 120) + (changes.random() < changed)
            cents += cost
            row = (
                str(date(2026, 10, 1) + timedelta(days=n % 30)),
                10**14 + campaign * 982_451_653_113 % 10**14,
                f'SP {campaign} | Skillet 12", cast iron | Exact',
                "EUR",
                *(
                    clicks * draw.randrange(50, 400),
                    clicks,
                    cost / 100,
                    clicks // 9,
                    clicks // 9 * 2499 / 100,
                    clicks // 8,
                ),
            )
            report.write(("," if n else "[") + json.dumps(dict(zip(FIELDS, row, strict=True))))
            table.writerow(("eu", "1", "DE", "SP", *row))
        report.write("]")
    return Decimal(cents) / 100


def contenders(rig: Rig) -> dict[str, Callable[[str, str], Cost]]:
    def script(python: Path | str, name: str) -> Callable[[str, str], Cost]:
        return lambda database, stem: rig.measure([python, HERE / "loaders" / name, database, f"{stem}.gz"])

    def copy(database: str, stem: str) -> Cost:
        return rig.psql(
            database,
            "DELETE FROM raw.ad_spend_daily",
            rf"\copy raw.ad_spend_daily ({COLUMNS}) FROM {stem}.csv CSV",
        )

    return {
        "psql": copy,
        "sellerflow": script(sys.executable, "with_sellerflow.py"),
        "dlt": script(DLT_PYTHON, "with_dlt.py"),
        "executemany": script(sys.executable, "with_executemany.py"),
    }


def prepared(rig: Rig) -> str:
    """A new, migrated database."""
    database = rig.database("load")
    rig.measure([sys.executable, OURS, database])
    return database


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=1, help="of psql and sellerflow; the slow ones run once")
    parser.add_argument("--only", nargs="+", default=["psql", "sellerflow", "dlt", "executemany"])
    options = parser.parse_args()
    results: dict[str, list[Cost]] = {}
    with open_rig() as rig:
        totals = {
            stem: write_report(rig.folder / stem, options.rows, share)
            for stem, share in (("first", 0), ("again", 0.05))
        }
        idle = rig.measure([sys.executable, OURS, prepared(rig)])
        for name in options.only:
            costs: dict[str, list[Cost]] = {stem: [] for stem in totals}
            for _ in range(options.runs if name in ("psql", "sellerflow") else 1):
                database = prepared(rig)
                table = "dlt.ad_spend_daily" if name == "dlt" else "raw.ad_spend_daily"
                for stem, total in totals.items():
                    ask(database, "CHECKPOINT")
                    costs[stem].append(contenders(rig)[name](database, stem))
                    if ask(database, f"SELECT round(sum(cost)::numeric, 2) FROM {table}") != total:
                        raise SystemExit(f"{name} stored the wrong total")
                    ask(database, "VACUUM ANALYZE")
            results[name] = [middle(runs) for runs in costs.values()]
            print(f"{name:12} first load {results[name][0]}    re-load {results[name][1]}", flush=True)
    for index, load in enumerate(("first load", "re-load")):
        ours = results["sellerflow"][index]
        for peer, most in TARGETS.items():
            if peer in results:
                ratio = ours.seconds / results[peer][index].seconds
                judge(f"{load}, times {peer}", ratio, f"at most {most}", ratio <= most)
        judge(
            f"{load}, MB above idle",
            ours.peak_mb - idle.peak_mb,
            "under 100",
            ours.peak_mb - idle.peak_mb < 100,
        )


main()

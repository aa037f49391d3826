"""Record the prices of 100,000 SKUs in nine marketplaces, then a snapshot in which 1% have changed."""

import argparse
import random
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from benchmarks.rig import Cost, ask, judge, middle, open_rig
from sellerflow.sandbox import Sandbox

EUROPE = ["GB", "DE", "FR", "IT", "ES", "NL", "BE", "PL", "SE"]
FLOOR = "CREATE TABLE floor (sku text, marketplace text, price numeric, PRIMARY KEY (sku, marketplace))"
UNPACED = {"quota_limit": 0, "burst_limit": 1000, "max_in_flight": 50, "poll_interval": 30, "max_wait": "1m"}


def write_prices(path: Path, skus: Sequence[str], changed: bool) -> set[tuple[str, str]]:
    """Return the rows that differ from the first snapshot."""
    draw, different = random.Random(1), set()
    with path.open("w") as file:
        file.write("sku,marketplace,price\n")
        for sku in skus:
            for code in EUROPE:
                cents = draw.randrange(500, 20000)
                if draw.random() < 0.01 and changed:
                    cents += 7
                    different.add((sku, code))
                file.write(f"{sku},{code},{cents / 100:.2f}\n")
    return different


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skus", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-send", action="store_true", help="skip sending both snapshots to the sandbox")
    options = parser.parse_args()
    with open_rig() as rig, Sandbox(accounts={"eu": EUROPE}) as amazon:
        amazon.sp_api.catalogue.size = options.skus
        amazon.sp_api.quotas.lift()
        amazon.sp_api.feeds.processing_time = timedelta()
        skus = amazon.sp_api.catalogue.skus("eu")
        enqueue = ("feeds", "enqueue", "price", "prices.csv", "--account", "eu")
        floors: list[Cost] = []
        firsts: list[Cost] = []
        seconds: list[Cost] = []
        for run in range(options.runs):
            database = rig.database("enqueue")
            feeds = UNPACED | {"daily_resend": False, "patch_below": 0, "read_first": False}
            rig.configure(
                {"database_url": database, "feeds": feeds, **amazon.settings(ads=False, sp_api=True)}
            )
            rig.sellerflow("feeds", "status")
            write_prices(rig.folder / "prices.csv", skus, changed=False)
            ask(database, FLOOR)
            floors.append(rig.psql(database, r"\copy floor FROM prices.csv CSV HEADER"))
            firsts.append(rig.sellerflow(*enqueue))
            if sending := run == options.runs - 1 and not options.no_send:
                # Amazon's rate for reading results would stretch one long run to half an hour.
                while ask(database, "SELECT EXISTS (SELECT FROM sellerflow.feed_items WHERE pending)"):
                    rig.sellerflow("feeds", "send")
            different = write_prices(rig.folder / "prices.csv", skus, changed=True)
            ask(database, "VACUUM ANALYZE")
            ask(database, "CHECKPOINT")
            seconds.append(rig.sellerflow(*enqueue))
            if sending:
                earlier = len(amazon.sp_api.feeds.all())
                rig.sellerflow("feeds", "send")
                later = amazon.sp_api.feeds.all()[earlier:]
                sent = [(message["sku"], feed.marketplace) for feed in later for message in feed.messages]
                judge(
                    "messages sent",
                    len(sent),
                    f"the {len(different):,} changed",
                    sorted(sent) == sorted(different),
                )
    floor = middle(floors)
    print(f"psql              {floor}")
    for name, cost in (("first snapshot", middle(firsts)), ("1% changed", middle(seconds))):
        print(f"{name:17} {cost}")
        judge(
            f"{name}, times psql", cost.seconds / floor.seconds, "under 5", cost.seconds < 5 * floor.seconds
        )


main()

"""Send a new catalogue's stock and prices, and then those of a catalogue of ten times the size.

It does so with the default settings, and again for a seller whose listings report fails.
"""

import argparse
import csv
import sys
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

from benchmarks.rig import Cost, Rig, judge, open_rig
from sellerflow.sandbox import Sandbox

SENDER = Path(__file__).parent / "loaders" / "send_all.py"
ACCIDENT_EVERY = 997
"""One price in so many has lost its decimal point, and must not reach Amazon."""


def enqueue(rig: Rig, kind: str, header: str, rows: Iterable[Iterable[object]]) -> None:
    with (rig.folder / "snapshot.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    rig.sellerflow("feeds", "enqueue", kind, "snapshot.csv", "--account", "eu")


def first_send(rig: Rig, stores: list[str], size: int, report: bool) -> Cost:
    with Sandbox(accounts={"eu": stores}) as amazon:
        catalogue = amazon.sp_api.catalogue
        catalogue.size = size
        amazon.sp_api.quotas.lift()
        amazon.sp_api.feeds.processing_time = timedelta()
        amazon.sp_api.reports.queue_time = timedelta()
        amazon.sp_api.reports.ending = lambda _: None if report else "FATAL"
        settings = {"database_url": rig.database("first_send"), "feeds": {"quota_limit": 0}}
        rig.configure(settings | amazon.settings(ads=False, sp_api=True))
        skus = catalogue.skus("eu")
        live = {(sku, code): catalogue.price("eu", sku, code) or Decimal() for sku in skus for code in stores}
        accidents = {place: live[place] * 100 for place in list(live)[::ACCIDENT_EVERY]}
        sound = {place: price + 1 for place, price in live.items() if place not in accidents}
        prices = ((*place, price) for place, price in (sound | accidents).items())
        enqueue(rig, "price", "sku,marketplace,price", prices)
        enqueue(rig, "inventory", "sku,quantity", ((sku, 3) for sku in skus))

        cost = rig.measure([sys.executable, SENDER])

        writes = [(write.sku, write.marketplace, write.values) for write in catalogue.history]
        sent = [((sku, code), values["price"]) for sku, code, values in writes if "price" in values]
        stocked = [sku for sku, _, values in writes if values.get("quantity") == 3]
        if sorted(sent) != sorted(sound.items()) or sorted(stocked) != sorted(skus):
            raise SystemExit("Amazon did not get each sound value once, and nothing else")
        waited = float((rig.folder / "waited").read_text()) / 60
        print(
            f"{size:7,} SKUs  {cost}  {amazon.count('search_listings'):6,} searches  {waited:4.0f} min of waits"
        )
        return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skus", type=int, default=5000, help="the size of the smaller catalogue")
    parser.add_argument("--marketplaces", nargs="+", default=["DE"], help="European country codes")
    options = parser.parse_args()
    with open_rig() as rig:
        for report in (True, False):
            print("With the listings report" if report else "Without it")
            small, large = (
                first_send(rig, options.marketplaces, times * options.skus, report) for times in (1, 10)
            )
            ratio = large.all_cpu_seconds / small.all_cpu_seconds
            judge("CPU for ten times the SKUs, with Postgres's", ratio, "at most 12", ratio <= 12)


main()

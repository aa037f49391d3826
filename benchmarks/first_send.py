"""Send a new catalogue's stock and prices, and then those of a catalogue of ten times the size.

It does so with the default settings, again for a seller whose listings report fails, and then for stock alone.
Start-up makes the smaller run look costly, so each ratio is also taken above the cost of a run with nothing to send.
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
from sellerflow.settings.feeds import FeedSettings

SENDER = Path(__file__).parent / "loaders" / "send_all.py"
ACCIDENT_EVERY = 997
"""One price in so many has lost its decimal point, and must not reach Amazon."""
CASES = {
    "With the listings report": {"report": True, "with_prices": True},
    "Without it": {"report": False, "with_prices": True},
    "Stock alone": {"report": False, "with_prices": False},
}


def enqueue(rig: Rig, kind: str, header: str, rows: Iterable[Iterable[object]]) -> None:
    with (rig.folder / "snapshot.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    rig.sellerflow("feeds", "enqueue", kind, "snapshot.csv", "--account", "eu")


def first_send(rig: Rig, stores: list[str], size: int, report: bool, with_prices: bool) -> tuple[Cost, Cost]:
    """The cost of sending it all, and that of the next run, which has nothing to do."""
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
        places = [(sku, code) for sku in skus for code in stores if with_prices]
        live = {place: catalogue.price("eu", *place) or Decimal() for place in places}
        accidents = {place: live[place] * 100 for place in list(live)[::ACCIDENT_EVERY]}
        sound = {place: price + 1 for place, price in live.items() if place not in accidents}
        prices = ((*place, price) for place, price in (sound | accidents).items())
        enqueue(rig, "inventory", "sku,quantity", ((sku, 3) for sku in skus))
        if with_prices:
            enqueue(rig, "price", "sku,marketplace,price", prices)

        cost = rig.measure([sys.executable, SENDER])

        writes = [(write.sku, write.marketplace, write.values) for write in catalogue.history]
        sent = [((sku, code), values["price"]) for sku, code, values in writes if "price" in values]
        stocked = [sku for sku, _, values in writes if values.get("quantity") == 3]
        if sorted(sent) != sorted(sound.items()) or sorted(stocked) != sorted(skus):
            raise SystemExit("Amazon did not get each sound value once, and nothing else")
        searches = amazon.count("search_listings")
        # Stock alone takes one search for every 20 SKUs, and prices that no report gave take as many again.
        if report and size >= FeedSettings().report_from and searches > 1.5 * size / 20 * len(stores):
            raise SystemExit(f"the listings report saved little: there were {searches:,} searches")
        waited = float((rig.folder / "waited").read_text()) / 60
        print(f"{size:7,} SKUs  {cost}  {searches:6,} searches  {waited:4.0f} min of waits")
        return cost, rig.measure([sys.executable, SENDER])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skus", type=int, default=5000, help="the size of the smaller catalogue")
    parser.add_argument("--marketplaces", nargs="+", default=["DE"], help="European country codes")
    options = parser.parse_args()
    with open_rig() as rig:
        for title, case in CASES.items():
            print(title)
            (small, idle), (large, _) = (
                first_send(rig, options.marketplaces, times * options.skus, **case) for times in (1, 10)
            )
            print(f"{'Idle':>12}  {idle}")
            for what, start_up in (("with Postgres's", 0), ("above an idle run", idle.all_cpu_seconds)):
                ratio = (large.all_cpu_seconds - start_up) / (small.all_cpu_seconds - start_up)
                judge(f"CPU for ten times the SKUs, {what}", ratio, "at most 12", 0 < ratio <= 12)


main()

"""Pull one day of settlements from the sandbox, at a usual size and at ten times that, and watch CPU and memory."""

import argparse
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from math import ceil
from pathlib import Path

from benchmarks.rig import Cost, Rig, ask, judge, open_rig
from sellerflow.sandbox import Sandbox
from sellerflow.sandbox.sp_api.finances import Finances, Page

LOADER = Path(__file__).parent / "loaders/pull_day.py"
DAY = datetime.now(UTC).date() - timedelta(days=10)
STORED = """
SELECT array[count(*), count(*) FILTER (WHERE description = 'Changed'), sum(amount),
             (SELECT sum(amount) FROM raw.settlement_breakdowns)]
FROM raw.settlement_events
"""


class LargeDay:
    """Serves copies of a small day's transactions under new ids. With `changed`, every twentieth differs."""

    def __init__(self, finances: Finances, models: list[Page], size: int, changed: bool) -> None:
        self.models, self.size, self.changed = models, size, changed
        self.served, self.total = 0, Decimal()
        # A day may have 1,000 pages, so one of over 500,000 transactions gets longer pages than Amazon's.
        self.page_size = max(500, ceil(size / 1000))
        finances.empty_pages, finances.edit_page = ceil(size / self.page_size) - 1, self.fill

    def fill(self, _: str, page: Page) -> Page:
        numbers = range(self.served, min(self.served + self.page_size, self.size))
        rows = [self.transaction(number) for number in numbers]
        self.served += len(rows)
        self.total += sum(row["totalAmount"]["currencyAmount"] for row in rows)
        return page | {"transactions": rows}

    def transaction(self, number: int) -> Page:
        scattered = number * 982_451_653 % 10**12
        order = {"relatedIdentifierName": "ORDER_ID", "relatedIdentifierValue": f"302-{scattered:014}"}
        row = self.models[number % len(self.models)]
        row = row | {"transactionId": f"{scattered:043}", "relatedIdentifiers": [order]}
        return row | {"description": "Changed"} if self.changed and number % 20 == 0 else row


def pull(rig: Rig) -> Cost:
    return rig.measure([sys.executable, LOADER, "settlements", str(DAY)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transactions", type=int, default=10_000, help="the usual size")
    usual = parser.parse_args().transactions
    costs: dict[tuple[int, str], Cost] = {}
    with open_rig() as rig, Sandbox(accounts={"eu": ["GB", "DE"]}) as amazon:
        amazon.sp_api.quotas.lift()
        finances, models = amazon.sp_api.finances, list[Page]()
        for size in (usual, 10 * usual):
            database = rig.database("settlements")
            rig.configure({"database_url": database, **amazon.settings(ads=False, sp_api=True)})
            finances.empty_pages = 0
            finances.edit_page = lambda _, page: models.extend(page["transactions"]) or page
            pull(rig)  # This one migrates the database.
            idle = pull(rig)
            print(f"{'idle':10} {len(finances.transactions('eu', DAY, DAY)):9,} transactions {idle}")
            for name, changed in (("first load", False), ("re-load", True)):
                day = LargeDay(finances, models, size, changed)
                costs[size, name] = cost = pull(rig)
                if ask(database, STORED) != [size, changed * ceil(size / 20), day.total, day.total]:
                    raise SystemExit(f"the {name} stored the wrong rows")
                print(f"{name:10} {size:9,} transactions {cost}", flush=True)
    for name in ("first load", "re-load"):
        small, large = costs[usual, name], costs[10 * usual, name]
        above = large.peak_mb - idle.peak_mb
        judge(f"{name}, MB above idle", above, "under 100", above < 100)
        growth = (large.all_cpu_seconds - idle.all_cpu_seconds) / (
            small.all_cpu_seconds - idle.all_cpu_seconds
        )
        judge(f"{name}, CPU above idle for ten times the size", growth, "at most 12 times", growth <= 12)


main()

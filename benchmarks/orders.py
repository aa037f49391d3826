"""Pull one large order report from the sandbox, then again with 5% of its orders changed, and watch the memory."""

import argparse
import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks.rig import Cost, ask, judge, open_rig
from sellerflow.sandbox import Sandbox
from sellerflow.sandbox.sp_api.reports import Report

LOADER = Path(__file__).parent / "loaders/pull_day.py"
STORED = "SELECT array[count(*), count(*) FILTER (WHERE status = 'Changed')] FROM raw.amazon_order_lines"


def enlarge(lines: int, changed: int, _: Report, file: bytes) -> bytes:
    """Repeat the report's rows under new ids, two to an order. The first `changed` lines get another status."""
    header, *rows = file.splitlines(keepends=True)
    cells = [row.split(b"\t") for row in rows]
    output = [header]
    for number in range(lines):
        row = cells[number % len(cells)].copy()
        row[0] = b"302-%07d-%07d" % (number // 2 * 7919 % 10**7, number // 2)
        row[4] = b"Changed" if number < changed else row[4]
        row[-1] = b"%014d\r\n" % number
        output.append(b"\t".join(row))
    return b"".join(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=500_000)
    lines = parser.parse_args().lines
    day = datetime.now(UTC).date() - timedelta(days=10)
    costs: dict[str, Cost] = {}
    with open_rig() as rig, Sandbox(accounts={"eu": ["GB", "DE"]}) as amazon:
        settings, database = amazon.settings(ads=False, sp_api=True), rig.database("orders")
        settings["accounts"]["eu"]["pull"] = ["orders"]
        rig.configure({"database_url": database, **settings})
        reports = amazon.sp_api.reports
        reports.queue_time = timedelta()
        for name, size, changed in (
            ("idle", 2, 0),
            ("first load", lines, 0),
            ("re-load", lines, lines // 20),
        ):
            reports.edit_file = partial(enlarge, size, changed)
            costs[name] = rig.measure([sys.executable, LOADER, "orders", str(day)])
            if ask(database, STORED) != [size, changed]:
                raise SystemExit(f"the {name} stored the wrong rows")
            print(f"{name:12} {size:9,} lines {costs[name]}", flush=True)
    idle = costs.pop("idle")
    for name, cost in costs.items():
        above = cost.peak_mb - idle.peak_mb
        judge(f"{name}, MB above idle", above, "under 100", above < 100)


main()

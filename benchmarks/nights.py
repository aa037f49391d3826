"""One measured `sellerflow nightly` against the sandbox, for the benchmarks that compare nights."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import psycopg

from benchmarks.rig import Cost, Rig, ask
from sellerflow.sandbox import Sandbox

QUEUE_SECONDS = 60
POLL_SECONDS = 5
ROWS = 3000

CONNECTIONS = (
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
)
_ROWS = "SELECT (SELECT count(*) FROM raw.ad_spend_daily) + (SELECT count(*) FROM raw.ad_groups_daily)"


@dataclass(frozen=True)
class Night:
    cost: Cost
    reports: int
    rows: int
    connections: int
    longest_poll_gap: float
    before_queue: float
    """Seconds from the start of the command to its first request for a report."""

    def __str__(self) -> str:
        return (
            f"{self.cost}  {self.reports} reports, {self.rows:,} rows, {self.connections} connections, "
            f"the first requested after {self.before_queue:.1f} s, polls at most {self.longest_poll_gap:.1f} s apart"
        )


def _fill(_report: object, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Copies of one campaign's rows, which cost the sandbox far less than distinct ones. It shares our cores."""
    return [
        row | {"campaignId": 10**14 + n // len(rows)} for n, row in zip(range(ROWS), itertools.cycle(rows))
    ]


def run_night(
    rig: Rig, *, gap_days: int = 0, profiles_each: int = 1, queue_seconds: int = QUEUE_SECONDS
) -> Night:
    """A night that reads 30 days for the first time, and `gap_days` more that are missing before them."""
    database = rig.database("night")
    with Sandbox(campaigns=1) as amazon, psycopg.connect(database, autocommit=True) as observer:
        for profile in list(amazon.ads.profiles) * (profiles_each - 1):
            amazon.ads.add_profile(profile.account, profile.marketplace)
        amazon.ads.queue_time = timedelta(seconds=queue_seconds)
        amazon.ads.edit_rows = _fill
        # Amazon keeps 60 days of SB, so a gap of 45 fits behind a night of 15.
        lookback = 15 if gap_days else 30
        ads = {
            "reports": ["campaigns", "ad_groups"],
            "poll_interval": POLL_SECONDS,
            "lookback_days": lookback,
        }
        rig.configure(
            {
                "database_url": database,
                "ads": ads | {"history_days": lookback + gap_days},
                **amazon.settings(),
            }
        )
        rig.sellerflow("status", exits=[1])
        seen, began = [0], datetime.now(UTC)
        cost = rig.sellerflow("nightly", watch=lambda: seen.append(next(observer.execute(CONNECTIONS))[0]))
        polls: dict[str, list[datetime]] = defaultdict(list)
        for call in amazon.calls:
            if call.operation == "get_report":
                polls[call.path].append(call.at)
        reports = amazon.count("create_report", status=200)
        first_request = min(report.created_at for report in amazon.ads.reports.values())
    rows = ask(database, _ROWS)
    if rows != reports * ROWS:
        raise SystemExit(f"{reports} reports should have given {reports * ROWS:,} rows, and gave {rows:,}")
    gaps = [
        (later - earlier).total_seconds()
        for times in polls.values()
        for earlier, later in itertools.pairwise(times)
    ]
    return Night(cost, reports, rows, max(seen), max(gaps), (first_request - began).total_seconds())

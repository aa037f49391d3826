"""`status` and `report` on one month of data for twelve marketplaces, and on two years."""

import sys
from datetime import timedelta

from benchmarks.rig import Cost, Rig, ask, judge, middle, open_rig
from sellerflow.sandbox import Sandbox

RUNS = 9
COMMANDS = ("--help", "status", "report")
# What any `status` must import before it reads a setting or a row.
LIBRARIES = "import gc, os; gc.disable(); import deployments.cli, pydantic_settings, psycopg; os._exit(0)"
# Each table with its dated columns, and the text that must differ between copies.
DATED = {
    "raw.ad_spend_daily": (["date"], []),
    "raw.settlement_events": (["day", "posted_at", "first_seen_at", "changed_at"], ["transaction_id"]),
    "sellerflow.settlement_days": (["day", "read_at", "newest_posted_at"], []),
    "sellerflow.coverage": (["day", "requested_at"], []),
}


def extend_to_two_years(database: str) -> None:
    """Lay 24 copies of the stored month before it."""
    for table, (dates, ids) in DATED.items():
        shifts = [f"{column} = {column} - n * interval '30 days'" for column in dates]
        changes = ", ".join([*shifts, *(f"{column} = {column} || '-' || n" for column in ids)])
        ask(
            database,
            f"""DO $$ BEGIN
            CREATE TEMPORARY TABLE month AS SELECT * FROM {table};
            FOR n IN 1..24 LOOP
                CREATE TEMPORARY TABLE earlier AS SELECT * FROM month;
                UPDATE earlier SET {changes};
                INSERT INTO {table} SELECT * FROM earlier ON CONFLICT DO NOTHING;
                DROP TABLE earlier;
            END LOOP; END $$""",
        )
    ask(database, "UPDATE sellerflow.sources SET tracked_from = tracked_from - 720")


def time_commands(rig: Rig, database: str) -> dict[str, Cost]:
    ask(database, "VACUUM ANALYZE")
    ask(database, "CHECKPOINT")
    counts = [ask(database, f"SELECT count(*) FROM {table}") for table in DATED]
    print(f"{counts[0]:,} rows of spend and {counts[1]:,} transactions")
    costs = {command: middle([rig.sellerflow(command) for _ in range(RUNS)]) for command in COMMANDS}
    for command, cost in costs.items():
        print(f"  {command:7} {cost}")
    return costs


with open_rig() as rig, Sandbox(campaigns=45) as amazon:
    amazon.ads.queue_time = timedelta()
    amazon.sp_api.finances.orders_per_day = 30
    database = rig.database("status")
    values = {"database_url": database, **amazon.settings(sp_api=True)}
    rig.configure(
        values | {"ads": {"history_days": 30, "poll_interval": 1}, "settlements": {"history_days": 30}}
    )
    rig.sellerflow("nightly")
    month = time_commands(rig, database)
    extend_to_two_years(database)
    # Only v1 counts two years as backfill_window, which gives `status` the most to look at.
    rig.configure(values | {"ads": {"api": "v1"}, "settlements": {"history_days": 730}})
    years = time_commands(rig, database)
    imports = middle([rig.measure([sys.executable, "-c", LIBRARIES]) for _ in range(RUNS)])
    print(f"Importing the command, Pydantic and psycopg, and nothing else: {imports}")

for command in COMMANDS[1:]:
    ratio = years[command].seconds / month[command].seconds
    judge(f"{command}, two years against one month", ratio, "at most 2", ratio <= 2)
for command in COMMANDS[:2]:
    judge(f"{command} on two years, seconds", years[command].seconds, "under 1", years[command].seconds < 1)
ratio = years["status"].seconds / years["--help"].seconds
judge("status on two years, against --help", ratio, "at most 2", ratio <= 2)

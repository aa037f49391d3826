"""The demo's step about settlements."""

from psycopg.sql import SQL

from deployments.demo.stage import Stage, expect
from deployments.output import terminal

_STORED_TOTALS = SQL(
    "SELECT account, marketplace, currency, day, sum(amount) AS amount, max(changed_at) AS read_at "
    "FROM analytics.settlements_accrual GROUP BY 1, 2, 3, 4"
)


async def settlements_add_up(demo: Stage) -> None:
    demo.announce("Settlements came with those nights, where Amazon lists deferred money twice")
    async with demo.runtime() as runtime:
        rows = await runtime.warehouse.fetch(_STORED_TOTALS)
    finances = demo.amazon.sp_api.finances
    # Amazon lists transactions late, so compare only the days that it had listed in full at the last pull.
    last = (max(row.read_at for row in rows) - finances.lag * 1.5).date()
    stored = {tuple(row[:4]): row.amount for row in rows if row.day <= last}
    first = min(row.day for row in rows)
    expected = finances.totals(first, last, "accrual", transfers=False)
    expect(stored == expected, "the warehouse differs from the sandbox's true settlements")
    terminal.show(
        f"analytics.settlements_accrual counts it once, and equals the true totals from {first} to {last}.",
        "green",
    )

"""The demo's steps about ad spend and settlements."""

from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal

from psycopg.sql import SQL

from deployments.demo.scratch import Demo, expect
from deployments.output import terminal
from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.health.groups import group_problems
from sellerflow.health.verdict import Health, State

_STORED_SPEND = SQL(
    "SELECT marketplace, ad_product, date, sum(cost) AS cost FROM raw.ad_spend_daily GROUP BY 1, 2, 3 ORDER BY 1"
)
_STORED_SETTLEMENTS = SQL(
    "SELECT account, marketplace, currency, day, sum(amount) AS amount, max(changed_at) AS read_at "
    "FROM analytics.settlements_accrual GROUP BY 1, 2, 3, 4"
)


async def first_night(demo: Demo) -> None:
    demo.announce(
        "The first night: settlements, orders, stock and payouts of nine stores, and the ads of three"
    )
    expect(await demo.run("flows.nightly.nightly"))


async def outage(demo: Demo) -> None:
    demo.announce("Nothing runs for nine nights")
    demo.clock.offset += timedelta(days=10)
    expect(not await demo.run("flows.freshness.freshness", _show_first_problem))
    demo.announce("The next night heals it, although a night reads only seven days back")
    expect(await demo.run("flows.nightly.nightly"))


def _show_first_problem(health: Health) -> None:
    terminal.show(f"{health.headline}.", "bold red")
    for group in group_problems(health.with_state(State.STALE))[:1]:
        terminal.show(f"For example, {group.verdicts[0].name}: {group.reason}.")


async def spend_adds_up(demo: Demo) -> None:
    async with demo.runtime() as runtime:
        rows = await runtime.warehouse.fetch(_STORED_SPEND)
    stored = {(row.marketplace, row.ad_product, row.date): row.cost for row in rows}
    spans: dict[str, list[date]] = defaultdict(list)
    spend: dict[str, Decimal] = defaultdict(Decimal)
    for (marketplace, _, day), cost in stored.items():
        spans[marketplace].append(day)
        spend[MARKETPLACES[marketplace].currency] += cost
    expected = {
        key: totals.cost
        for marketplace, days in spans.items()
        for key, totals in demo.amazon.ads.totals(min(days), max(days)).items()
        if key[0] == marketplace
    }
    expect(stored == expected, "the warehouse differs from the sandbox's true spend")
    terminal.show("raw.ad_spend_daily equals the sandbox's true spend to the cent, on every day:", "green")
    terminal.show("  " + "  ".join(f"{currency} {total:,.2f}" for currency, total in sorted(spend.items())))


async def settlements_add_up(demo: Demo) -> None:
    demo.announce("Settlements came with those nights, where Amazon lists deferred money twice")
    async with demo.runtime() as runtime:
        rows = await runtime.warehouse.fetch(_STORED_SETTLEMENTS)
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

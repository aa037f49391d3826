"""The demo's scenes about ad spend."""

from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal

from psycopg.sql import SQL

from deployments.demo.stage import Stage
from deployments.output import terminal
from deployments.output.progress import TerminalProgress
from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.health.groups import group_problems
from sellerflow.health.verdict import Health, State
from sellerflow.runtime import open_runtime

_STORED_TOTALS = SQL(
    "SELECT marketplace, ad_product, date, sum(cost) AS cost FROM raw.ad_spend_daily GROUP BY 1, 2, 3 ORDER BY 1"
)


async def first_night(demo: Stage) -> bool:
    demo.announce("The first night: twelve marketplaces, three ad products, every report queued 14 minutes")
    progress = TerminalProgress()
    return await demo.run("flows.nightly.nightly", progress) and progress.healthy


async def outage(demo: Stage) -> bool:
    demo.announce("Nothing runs for nine nights")
    demo.clock.offset += timedelta(days=10)
    alarm = TerminalProgress(_show_first_problem)
    if not await demo.run("flows.freshness.freshness", alarm) or alarm.healthy:
        return False
    demo.announce("The next night heals it, although a night reads only seven days back")
    progress = TerminalProgress()
    return (
        await demo.run("flows.nightly.nightly", progress) and progress.healthy and await _spend_is_exact(demo)
    )


def _show_first_problem(health: Health) -> None:
    terminal.show(f"{health.headline}.", "bold red")
    for group in group_problems(health.having(State.STALE))[:1]:
        terminal.show(f"For example, {group.verdicts[0].name}: {group.reason}.")


async def _spend_is_exact(demo: Stage) -> bool:
    async with open_runtime(demo.settings, demo.clock) as runtime:
        rows = await runtime.warehouse.fetch(_STORED_TOTALS)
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
    if stored != expected:
        terminal.complain("the warehouse differs from the sandbox's true spend")
        return False
    terminal.show("raw.ad_spend_daily equals the sandbox's true spend to the cent, on every day:", "green")
    terminal.show("  " + "  ".join(f"{currency} {total:,.2f}" for currency, total in sorted(spend.items())))
    return True

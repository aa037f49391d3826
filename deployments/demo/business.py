"""The demo's steps about profit, and about what protects it."""

from decimal import Decimal
from pathlib import Path

from deployments.demo.scratch import ACCOUNT, Demo, expect, run_command
from deployments.local.sandbox import write_costs
from deployments.output import terminal
from sellerflow.core.text import sentence
from sellerflow.feeds.controls.unsent import discard
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from sellerflow.feeds.status.overview import feed_status
from sellerflow.jobs.check import check_health
from sellerflow.profit.statement import read_statement, usual_window
from sellerflow.profit.tables import summarise

_STORE = "DE"


async def profit_statement(demo: Demo) -> None:
    demo.announce("With the cost of goods, those nights give the profit, in euros")
    demo.write_settings()
    write_costs(demo.amazon, Path("costs.csv"))
    await run_command("costs", "import", "costs.csv", lines=1)
    async with demo.runtime() as runtime:
        statement = await read_statement(runtime, "marketplace", usual_window(runtime))
    terminal.show_summary(summarise(statement))
    expect(len(statement.parts) == 1 and not statement.uncosted, "a cost or an exchange rate is missing")


async def price_below_cost(demo: Demo) -> None:
    demo.announce("One price is cut so far that every sale would lose money")
    sku = demo.amazon.sp_api.catalogue.skus(ACCOUNT)[0]
    price = round(demo.live_prices(ACCOUNT)[sku, _STORE] * Decimal("0.52"), 2)
    rows = [{"sku": sku, "marketplace": _STORE, "price": price}]
    async with demo.runtime() as runtime:
        await record(runtime, ACCOUNT, "price", read_input(runtime, ACCOUNT, "price", rows))
        (status,) = await feed_status(runtime)
        reasons = [hold.reason for hold in status.holds if "floor" in hold.reason]
        expect(reasons, "the price was not held for being below its cost")
        terminal.show(f"Held, {sku} in {_STORE}: {reasons[0]}.", "yellow")
        proposal = await discard(runtime, "price", ACCOUNT)
        expect(proposal.apply and await proposal.apply())
    terminal.show("It is discarded, and never reaches Amazon.", "green")


async def empty_shelf(demo: Demo) -> None:
    demo.announce("The last night also warned of ads that spend on an empty shelf")
    async with demo.runtime() as runtime:
        warnings = [each for each in (await check_health(runtime)).verdicts if each.kind == "stock"]
    expect(warnings, "there is no warning of ads on SKUs without stock")
    terminal.show(sentence(warnings[0].reason), "yellow")

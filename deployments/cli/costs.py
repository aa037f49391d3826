"""The `sellerflow costs` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deployments.cli.options import column_option, parse_columns, text_option, with_runtime
from deployments.output import terminal

if TYPE_CHECKING:
    from sellerflow.runtime import Runtime

_EXAMPLE = "Example: sellerflow costs import costs.csv"

app = typer.Typer(help="Store what your goods cost.", epilog=_EXAMPLE, no_args_is_help=True)


@app.command("import", epilog=_EXAMPLE)
def import_(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, xlsx or JSON.")],
    account: Annotated[str, text_option("NAME", "For this account only. The default is every account.")] = "",
    marketplace: Annotated[str, text_option("CODE", "For rows that name no marketplace.")] = "",
    column: Annotated[list[str] | None, column_option("unit_cost=EK")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and store nothing.")
    ] = False,
) -> None:
    """Store the cost of each SKU, for profit and for the price guard. Then list the SKUs that sold without one.

    The columns are sku, unit_cost and currency, and optionally valid_from and marketplace. Without a date, a SKU's
    first cost holds for all the past, and a changed cost from today.
    """
    from sellerflow.core.summary import Summary
    from sellerflow.core.text import counted
    from sellerflow.profit.settings import store_profit_settings
    from sellerflow.profit.statement_notes import read_uncosted_skus, uncosted_grid
    from sellerflow.sources.costs.importing import import_costs

    columns = parse_columns(column)

    async def work(runtime: "Runtime") -> None:
        with terminal.spinner("Importing"):
            summary = await import_costs(
                runtime,
                file,
                account.strip().lower(),
                marketplace=marketplace,
                columns=columns,
                dry_run=dry_run,
            )
        terminal.show_summary(summary)
        if dry_run:
            return
        await store_profit_settings(runtime)
        if skus := await read_uncosted_skus(runtime):
            headline = f"{counted(len({each.sku for each in skus}), 'SKU')} sold without a cost"
            terminal.show_summary(Summary(headline, (uncosted_grid(skus),)))
        else:
            terminal.show("No stored sale lacks a cost.")

    with_runtime(work)

"""The command `profit`."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from deployments.cli.options import day_option, with_runtime
from deployments.output import terminal

if TYPE_CHECKING:
    from sellerflow.runtime import Runtime

app = typer.Typer()


@app.command(epilog="Example: sellerflow profit --by month --start 2026-01-01 --csv profit.csv")
def profit(
    by: Annotated[
        Literal["sku", "marketplace", "month"],
        typer.Option(case_sensitive=False, help="What each line is about."),
    ] = "sku",
    start: Annotated[
        date | None, day_option("The first day. Default: 30 days, or 12 months by month.")
    ] = None,
    end: Annotated[date | None, day_option("The last day. Default: yesterday.")] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the lines to a file for Excel.")
    ] = None,
) -> None:
    """Show what was earned after fees, ads and the cost of goods.

    It reads the warehouse only, and says what is missing or not final.
    """
    from deployments.output.profit import show_statement
    from sellerflow.profit.spreadsheet import write_csv
    from sellerflow.profit.statement import Statement, choose_window, read_statement

    async def read(runtime: "Runtime") -> Statement:
        return await read_statement(runtime, by, await choose_window(runtime, by, start, end))

    statement = with_runtime(read)
    if csv:
        write_csv(statement, csv := csv.expanduser())
    show_statement(statement, lines=not csv)
    if csv:
        terminal.show(f"Wrote {csv.absolute()}")

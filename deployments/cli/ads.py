"""The commands about ad reports."""

from datetime import date
from typing import Annotated

import typer

from deployments.cli.options import day_option
from sellerflow.days import requested_range

app = typer.Typer(
    help="Compare Amazon's two reporting APIs, or bring in older history.",
    epilog="Example: sellerflow ads compare --start 2026-11-01 --end 2026-11-30",
    no_args_is_help=True,
)


@app.command(epilog="Example: sellerflow ads compare --start 2026-11-01 --end 2026-11-30")
def compare(
    start: Annotated[date, day_option("The first day to compare.")],
    end: Annotated[date, day_option("The last day to compare.")],
) -> None:
    """Show how Reporting v1 differs from v3, by marketplace and product. Nothing stored changes."""
    from deployments.comparison_view import show_differences
    from deployments.runs import run_command
    from sellerflow.settings import load_settings

    requested_range(start, end)
    raise typer.Exit(
        run_command("flows.compare.compare", load_settings(), show=show_differences, start=start, end=end)
    )

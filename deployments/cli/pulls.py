"""The commands that run the nightly, backfill and freshness flows."""

from datetime import date
from typing import Annotated, Any

import typer

from deployments.cli.options import day_option
from sellerflow.days import requested_range

app = typer.Typer()


def run(entrypoint: str, **parameters: Any) -> None:
    """Run a flow with the user's settings, and exit with its status."""
    from deployments.runs import run_command
    from sellerflow.settings import load_settings

    raise typer.Exit(run_command(entrypoint, load_settings(), **parameters))


@app.command(epilog="Example: sellerflow nightly")
def nightly() -> None:
    """Pull the recent days, heal every gap, and judge every source."""
    run("flows.nightly.nightly")


@app.command(epilog="Example: sellerflow backfill --start 2026-11-01 --end 2026-11-09")
def backfill(
    start: Annotated[date | None, day_option("The first day to read again.")] = None,
    end: Annotated[date | None, day_option("The last day to read again.")] = None,
) -> None:
    """Heal every gap, or read a range of days again.

    With dates, Amazon's answer replaces what is stored, even if it is empty.
    """
    requested_range(start, end)
    run("flows.backfill.backfill", start=start, end=end)


@app.command(epilog="Example: sellerflow freshness")
def freshness() -> None:
    """Judge every source, and alert. Exits 1 if one is stale, or an alert was not delivered."""
    run("flows.freshness.freshness")

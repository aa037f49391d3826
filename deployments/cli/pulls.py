"""The commands that run the nightly, backfill and freshness flows."""

from datetime import date
from typing import Annotated, Any

import typer

from deployments.cli.options import OneAccount, day_option, text_option
from sellerflow.core.days import requested_range
from sellerflow.sources import CONNECTORS

app = typer.Typer()

OneMarketplace = Annotated[str, text_option("CODE", "Only what is pulled for this marketplace, such as DE.")]
OneSource = Annotated[str, text_option("NAME", f"Only this source: {', '.join(CONNECTORS)}.")]


def run(entrypoint: str, **parameters: Any) -> None:
    """Run a flow with the user's settings, and exit with its status."""
    from deployments.local.runs import run_command
    from sellerflow.settings import load_settings

    raise typer.Exit(run_command(entrypoint, load_settings(), **parameters))


def _pull(entrypoint: str, account: str, marketplace: str, source: str, **dates: date | None) -> None:
    """Check the arguments here, so that a mistake is reported before the slow start of Prefect."""
    from sellerflow.ingest.scope import ALL, Scope
    from sellerflow.jobs.scope import check_scope
    from sellerflow.settings import load_settings

    scope = Scope.parse(account, marketplace, source)
    check_scope(scope, load_settings())
    run(entrypoint, account=scope.account, marketplace=scope.marketplace, source=scope.source or ALL, **dates)


@app.command(epilog="Example: sellerflow nightly --marketplace DE")
def nightly(account: OneAccount = "", marketplace: OneMarketplace = "", source: OneSource = "") -> None:
    """Pull the recent days, heal every gap, and judge every source."""
    _pull("flows.nightly.nightly", account, marketplace, source)


@app.command(epilog="Example: sellerflow backfill --start 2026-11-01 --end 2026-11-09")
def backfill(
    start: Annotated[date | None, day_option("The first day to read again.")] = None,
    end: Annotated[date | None, day_option("The last day to read again.")] = None,
    account: OneAccount = "",
    marketplace: OneMarketplace = "",
    source: OneSource = "",
) -> None:
    """Heal every gap, or read a range of days again.

    With dates, Amazon's answer replaces what is stored, even if it is empty.
    """
    requested_range(start, end)
    _pull("flows.backfill.backfill", account, marketplace, source, start=start, end=end)


@app.command(epilog="Example: sellerflow freshness")
def freshness() -> None:
    """Judge every source, and alert. Exits 1 if one is stale, or an alert was not delivered."""
    run("flows.freshness.freshness")

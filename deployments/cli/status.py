"""The command that shows health without starting Prefect."""

from typing import TYPE_CHECKING, Annotated

import typer

from deployments.cli.options import with_runtime
from deployments.output import terminal

if TYPE_CHECKING:
    from sellerflow.health.verdict import Health
    from sellerflow.runtime import Runtime
    from sellerflow.sources.settlements.lag import AccountLag

app = typer.Typer()


@app.command(epilog="Example: sellerflow status --json")
def status(json: Annotated[bool, typer.Option("--json", help="Print every source as JSON.")] = False) -> None:
    """Show the health of every source. Exits 1 if one is stale, or an alert channel is dead."""
    from deployments.output.health import health_document, show_health, show_lags, show_sources

    health, lags = with_runtime(_check)
    if json:
        terminal.show_json(health_document(health, lags))
    else:
        show_sources(health)
        show_lags(lags)
        show_health(health)
    raise typer.Exit(0 if health.healthy else 1)


async def _check(runtime: "Runtime") -> "tuple[Health, list[AccountLag]]":
    from sellerflow.alerts.channels import with_channels
    from sellerflow.jobs.check import check_health
    from sellerflow.sources.settlements.lag import measure_lag

    return await with_channels(runtime, await check_health(runtime)), await measure_lag(runtime)

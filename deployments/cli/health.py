"""The commands that show health without starting Prefect: `status` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deployments.cli.options import with_runtime
from deployments.output import terminal
from sellerflow.errors import BadInput

if TYPE_CHECKING:
    from sellerflow.runtime import Runtime

app = typer.Typer()


@app.command(epilog="Example: sellerflow status --json")
def status(json: Annotated[bool, typer.Option("--json", help="Print every source as JSON.")] = False) -> None:
    """Show the health of every source. Exits 1 if one is stale, or an alert channel is dead."""
    from deployments.output.health import health_document, show_health, show_measurements, show_sources
    from sellerflow.alerts.channels import with_channels
    from sellerflow.jobs.check import check_health, read_measurements

    async def show(runtime: "Runtime") -> bool:
        health = await with_channels(runtime, await check_health(runtime))
        measurements = await read_measurements(runtime)
        if json:
            terminal.show_json(health_document(health, measurements))
        else:
            show_sources(health)
            show_measurements(measurements)
            show_health(health)
        return health.healthy

    raise typer.Exit(0 if with_runtime(show) else 1)


@app.command(epilog="Example: sellerflow report --out shop.html")
def report(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path(
        "sellerflow-report.html"
    ),
) -> None:
    """Write profit, stock, payouts and health as one HTML file that works offline. Exits as `status` does."""
    from sellerflow.report.contents import read_report
    from sellerflow.report.rendering import render_page

    contents = with_runtime(read_report)
    out = out.expanduser()
    try:
        if out.suffix.lower() not in (".html", ".htm") and out.is_file() and out.stat().st_size:
            raise BadInput(f"{out} exists and is no web page, so it is left alone. Give --out another name")
        out.write_text(render_page(contents), encoding="utf-8")
    except OSError as error:
        raise BadInput(f"{out} cannot be written ({error.strerror}). Give --out another file") from None
    terminal.show(f"{contents.health.headline}.", "green" if contents.health.healthy else "bold red")
    terminal.show(f"Wrote {out.absolute()}")
    raise typer.Exit(0 if contents.health.healthy else 1)

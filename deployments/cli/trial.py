"""The commands for trying sellerflow without an Amazon account."""

from pathlib import Path
from typing import Annotated

import typer

from deployments.cli.options import UiPort

app = typer.Typer()


@app.command(epilog="Example: sellerflow demo --ui")
def demo(
    ui: Annotated[
        bool, typer.Option("--ui", help="Serve the Prefect UI and a worker on the sandbox, until Ctrl-C.")
    ] = False,
    port: UiPort = 4200,
) -> None:
    """Show the whole product on simulated data, in scratch state of its own."""
    if ui:
        from deployments.demo.ui import run_demo_ui

        run_demo_ui(port)
    else:
        from deployments.demo import run_demo

        run_demo()


@app.command(epilog="Example: sellerflow sandbox --out trial.toml --queue-time 5s")
def sandbox(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The settings file to write.")] = Path(
        "sandbox.toml"
    ),
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")
    ] = 0,
    queue_time: Annotated[str, typer.Option(metavar="DURATION", help="How long a report is queued.")] = "3s",
    seed: Annotated[int, typer.Option(help="Another seed gives other data.")] = 1,
) -> None:
    """Serve a local Amazon, and write a settings file that points at it and a file of its costs."""
    from deployments.local.sandbox import serve_sandbox

    serve_sandbox(out, port=port, queue_time=queue_time, seed=seed)

"""The commands for trying sellerflow without an Amazon account."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command(epilog="Example: sellerflow demo")
def demo() -> None:
    """Show the whole product on simulated data, in scratch state of its own."""
    from deployments.demo import run_demo

    raise typer.Exit(0 if run_demo() else 1)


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
    """Serve a local Amazon, and write a settings file that points at it."""
    from deployments.sandbox import serve_sandbox

    serve_sandbox(out, port=port, queue_time=queue_time, seed=seed)

"""The commands that put the flows on a schedule."""

from typing import Annotated

import typer

from deployments.cli.options import UiPort

app = typer.Typer()

Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace what was edited in the Prefect UI with the settings file."),
]
Serve = Annotated[
    bool, typer.Option("--serve", help="With pool.free_plan, then start the runs here, until Ctrl-C.")
]


@app.command(epilog="Example: PREFECT_API_URL=http://127.0.0.1:4200/api sellerflow deploy")
def deploy(overwrite: Overwrite = False, serve: Serve = False) -> None:
    """Set up the Prefect server of the active Prefect profile, or at PREFECT_API_URL.

    Creates or updates the work pool, blocks, limits, deployments and automations. Run it again after
    changing the settings or upgrading.
    """
    from deployments.local.deploy import deploy_command
    from sellerflow.settings import load_settings

    deploy_command(load_settings(), overwrite=overwrite, serve=serve)


@app.command(epilog="Example: sellerflow up --port 4200")
def up(port: UiPort = 4200, overwrite: Overwrite = False) -> None:
    """Run database, Prefect server and worker here, until Ctrl-C."""
    from deployments.local.stack import run_stack
    from sellerflow.settings import load_settings

    run_stack(load_settings(), port, overwrite=overwrite)

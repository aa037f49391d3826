"""The `sellerflow` command.

Commands import asyncio and the rest of the product only when they run. That keeps `--help` quick and Prefect out
of `status`, and lets `prepare_prefect` set the environment that Prefect reads on import.
"""

import atexit
import gc
import io
import signal
import sys
import traceback
from importlib.metadata import version
from typing import Annotated

import typer

from deployments.cli import ads, alerts, costs, database, deploy, feeds, health, profit, pulls, trial
from deployments.cli.setup import commands as setup
from deployments.output import terminal
from deployments.server.process import exit_without_shutdown
from sellerflow.errors import BadInput, SellerflowError

app = typer.Typer(
    name="sellerflow",
    help="Keep a seller's sales, ad spend and profit in Postgres, and their stock, prices and listings on Amazon.",
    epilog="Example: sellerflow demo\n\nExit status: 0 done or healthy, 1 failed or stale, 2 bad settings or input.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for commands in (trial, setup, pulls, health, profit, deploy):
    app.add_typer(commands.app)
app.add_typer(setup.auth, name="auth")
app.add_typer(setup.accounts, name="accounts")
app.add_typer(feeds.app, name="feeds")
app.add_typer(ads.app, name="ads")
app.add_typer(costs.app, name="costs")
app.add_typer(alerts.app, name="alerts")
app.add_typer(database.app, name="db")


def _show_version(wanted: bool) -> None:
    if wanted:
        terminal.show(f"sellerflow {version('sellerflow')}")
        raise typer.Exit


@app.callback()
def _options(
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Show logs, and a traceback for an error.")
    ] = False,
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Declared only for --help. `main` reads --verbose itself, so that it may follow the command's name too."""


@exit_without_shutdown()
def main() -> None:
    # Imports and rows make many objects and few reference cycles, so frequent garbage collection is wasted time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # While a thread parses rows, the event loop would otherwise wait 5 ms for the GIL at each call to Postgres.
    sys.setswitchinterval(0.0005)
    terminal.verbose = "--verbose" in sys.argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A SKU or a path that the locale cannot encode must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    for stop in (signal.SIGTERM, signal.SIGHUP):
        # Raise SystemExit in place of dying at once, so that the command stops the servers that it started.
        if signal.getsignal(stop) is signal.SIG_DFL:
            signal.signal(stop, lambda number, _frame: sys.exit(128 + number))
    try:
        app([argument for argument in sys.argv[1:] if argument != "--verbose"], prog_name="sellerflow")
    except Exception as error:
        if terminal.verbose:
            traceback.print_exc()
        expected = isinstance(error, SellerflowError)
        terminal.show_error(
            str(error) if expected else f"unexpected {type(error).__name__}; --verbose shows where"
        )
        sys.exit(2 if isinstance(error, BadInput) else 1)

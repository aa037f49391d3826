"""The commands for the private Postgres."""

from typing import TYPE_CHECKING

import typer

from deployments import terminal
from sellerflow.errors import SettingsError

if TYPE_CHECKING:
    from sellerflow.warehouse.private import PrivatePostgres

app = typer.Typer(
    help="Reach or stop the private Postgres, which serves when no database_url is set.",
    epilog='Example: psql "$(sellerflow db url)"',
    no_args_is_help=True,
)


def _private() -> "PrivatePostgres":
    from sellerflow.settings import load_settings
    from sellerflow.warehouse.private import PrivatePostgres

    settings = load_settings()
    if settings.database_url:
        raise SettingsError("database_url: it is set, so there is no private Postgres")
    return PrivatePostgres(settings.home)


@app.command(epilog='Example: psql "$(sellerflow db url)"')
def url() -> None:
    """Print the private Postgres's URL, and start it if it is down."""
    terminal.show(_private().start())


@app.command(epilog="Example: sellerflow db stop")
def stop() -> None:
    """Stop the private Postgres. Its data stays, and the next command starts it again."""
    _private().stop()
    terminal.show("The private Postgres is stopped.")

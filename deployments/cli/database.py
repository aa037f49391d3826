"""The commands for the private Postgres."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deployments.output import terminal
from sellerflow.errors import SettingsError

if TYPE_CHECKING:
    from sellerflow.warehouse.private import PrivatePostgres

app = typer.Typer(
    help="Reach, back up or stop the private Postgres, which serves when no database_url is set.",
    epilog='Example: psql "$(sellerflow db url)"',
    no_args_is_help=True,
)


def _private_postgres() -> "PrivatePostgres":
    from sellerflow.settings import load_before_consent
    from sellerflow.warehouse.private import PrivatePostgres

    settings, _ = load_before_consent()
    if settings.database_url:
        raise SettingsError(
            "database_url: it is set, so there is no private Postgres. Use your server's own tools"
        )
    return PrivatePostgres(settings.home)


@app.command(epilog='Example: psql "$(sellerflow db url)"')
def url() -> None:
    """Print the private Postgres's URL, and start it if it is down."""
    terminal.show(_private_postgres().start())


@app.command(epilog="Example: sellerflow db stop")
def stop() -> None:
    """Stop the private Postgres. Its data stays, and the next command starts it again."""
    _private_postgres().stop()
    terminal.show("The private Postgres is stopped.")


@app.command(epilog="Example: sellerflow db backup sellerflow.dump")
def backup(
    file: Annotated[Path, typer.Argument(help="The file to write. An earlier backup is replaced.")],
) -> None:
    """Save the private Postgres to one file. Runs may go on meanwhile."""
    from sellerflow.warehouse.backup import back_up

    with terminal.spinner("Backing up"):
        back_up(_private_postgres(), file)
    terminal.show(f"Saved the private Postgres to {file}.")


@app.command(epilog="Example: sellerflow db restore sellerflow.dump")
def restore(file: Annotated[Path, typer.Argument(help="A file from `db backup`.")]) -> None:
    """Fill a new private Postgres from a backup. One that has tables is never overwritten."""
    from sellerflow.warehouse import backup

    with terminal.spinner("Restoring"):
        backup.restore(_private_postgres(), file)
    terminal.show(f"Restored {file}. `sellerflow nightly` pulls the days since it was made.")

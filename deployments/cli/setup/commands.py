"""The commands that write and check the settings."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from deployments.cli.options import text_option

app = typer.Typer()
auth = typer.Typer(
    help="Get a refresh token from Amazon.", epilog="Example: sellerflow auth ads", no_args_is_help=True
)
accounts = typer.Typer(
    help="Add or rename an account.", epilog="Example: sellerflow accounts add", no_args_is_help=True
)


def _option(help: str, metavar: str = "TEXT") -> object:
    return Annotated[str | None, typer.Option(metavar=metavar, help=help)]


_ACCOUNT_OPTIONS = {
    "marketplaces": _option("Country codes of one region, such as GB,DE.", "CODES"),
    "seller_id": _option("The merchant token."),
    "account": _option("The account's name. The default is its region.", "NAME"),
    "ads_client_id": _option("The Ads app's client id."),
    "ads_client_secret": _option("Its client secret."),
    "ads_refresh_token": _option("Its refresh token, if you have one already."),
    "sp_api_client_id": _option("The SP-API app's client id."),
    "sp_api_client_secret": _option("Its client secret."),
    "sp_api_refresh_token": _option("Its refresh token."),
}


def _with_options(**options: object) -> Callable[[Any], Any]:
    """Add options to a command's signature, where Typer reads them. Typer itself cannot share a group of options."""

    def decorate(command: Any) -> Any:
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=options[name])
            for name in options
        ]
        command.__signature__ = Signature([signature(command).parameters["context"], *added])
        return command

    return decorate


@app.command(epilog="Example: sellerflow init --marketplaces GB,DE --seller-id A1EXAMPLE --ads-client-id ID")
@_with_options(
    **_ACCOUNT_OPTIONS,
    database_url=_option("Your Postgres. The default is a private one.", "URL"),
    alert_url=_option("A Slack or Discord webhook, or an Apprise URL.", "URL"),
    timezone=_option("Of the schedules. The default is UTC.", "ZONE"),
)
def init(context: typer.Context, **_: object) -> None:
    """Write a first settings file, from prompts or flags.

    It is sellerflow.toml, or the file that SELLERFLOW_CONFIG names, and is never overwritten. A secret that
    you leave out is asked for, which keeps it out of the shell's history.
    """
    from deployments.cli.setup.prompts import run_init

    run_init(context.params)


@accounts.command(epilog="Example: sellerflow accounts add --marketplaces US,CA --seller-id A2EXAMPLE")
@_with_options(**_ACCOUNT_OPTIONS)
def add(context: typer.Context, **_: object) -> None:
    """Add another region or seller to the settings file.

    The rest of the file stays as it is. A secret that you leave out is asked for, which keeps it out of the
    shell's history.
    """
    from deployments.cli.setup.prompts import run_add_account

    run_add_account(context.params)


@accounts.command(epilog="Example: sellerflow accounts rename eu europe")
def rename(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The name that the data is stored under.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Lower-case letters, digits, - and _.")],
) -> None:
    """Rename an account, with its data, blocks and settings.

    Nothing is pulled or sent again. If this is cut off, or another machine still has the old name, run it
    again there.
    """
    from deployments.cli.setup.rename import rename_account

    raise typer.Exit(rename_account(old.strip(), new.strip()))


@auth.command("ads", epilog="Example: sellerflow auth ads --account eu")
def authorise(
    account: Annotated[str, text_option("NAME", "The account, if there are several.")] = "",
    redirect_uri: Annotated[
        str, typer.Option(metavar="URL", help="One of the app's Allowed Return URLs.")
    ] = "https://amazon.com",
) -> None:
    """Get an Ads refresh token, and store it in the settings file.

    This prints Amazon's consent link, and reads the code, or the address that the consent leads to.
    """
    from deployments.cli.setup.prompts import authorise_ads

    authorise_ads(account, redirect_uri)


@app.command(epilog="Example: sellerflow doctor --json > doctor.json")
def doctor(
    json: Annotated[
        bool, typer.Option("--json", help="Print what a bug report needs, with no secret.")
    ] = False,
    timeout: Annotated[
        int, typer.Option(min=1, max=3600, metavar="SECONDS", help="How long one check may take.")
    ] = 30,
) -> None:
    """Check every connection, and say how to fix what fails.

    This changes nothing on Amazon, and sends no alert. Exits 1 if a check fails.
    """
    from deployments.cli.setup.doctor import run_doctor

    raise typer.Exit(run_doctor(as_json=json, seconds=timeout))

"""The command that records a file."""

from pathlib import Path
from typing import Annotated

import typer

from deployments.cli.columns import column_option, mapped_columns
from deployments.cli.options import KindChoice
from deployments.output import terminal


def enqueue(
    kind: Annotated[KindChoice, typer.Argument(case_sensitive=False, help="What the file holds.")],
    file: Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, xlsm or JSON.")],
    account: Annotated[str, typer.Option(metavar="NAME", help="The account that the file is for.")],
    marketplace: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="For rows that name no marketplace, as in Amazon's reports."),
    ] = None,
    column: Annotated[list[str] | None, column_option("quantity=Available")] = None,
    as_of: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help='When the values were true, such as "2027-01-31 14:30", or now. '
            "The default is when the file was saved.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and record nothing.")
    ] = False,
    full_resend: Annotated[
        bool, typer.Option("--full-resend", help="Send every value, even those that Amazon has accepted.")
    ] = False,
    zero_missing: Annotated[
        bool, typer.Option("--zero-missing", help="Set the stock of SKUs that the file lacks to zero.")
    ] = False,
) -> None:
    """Record the values in a file as wanted. `feeds send`, or the next scheduled run, sends what differs."""
    from deployments.output.summary import show_summary
    from sellerflow import feeds
    from sellerflow.feeds.status.summary import of_recording

    with terminal.working(f"Reading {file}"):
        recorded = feeds.enqueue(
            kind.kind,
            file,
            account=account,
            as_of=as_of,
            marketplace=marketplace,
            columns=mapped_columns(column),
            dry_run=dry_run,
            full_resend=full_resend,
            zero_missing=zero_missing,
        )
    show_summary(of_recording(recorded, dry_run=dry_run))

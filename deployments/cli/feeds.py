"""The `sellerflow feeds` commands, for stock, prices and listings. Only `send` starts Prefect."""

from collections.abc import Awaitable, Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deployments.cli.options import OneAccount, column_option, parse_columns, text_option, with_runtime
from deployments.cli.pulls import run
from deployments.output import terminal
from sellerflow.errors import BadInput

if TYPE_CHECKING:
    from sellerflow.feeds.controls.proposal import Proposal
    from sellerflow.feeds.model.change import Kind
    from sellerflow.feeds.model.outcome import Audit
    from sellerflow.runtime import Runtime

app = typer.Typer(
    help="Keep stock, prices and listings current on Amazon.",
    epilog="Example: sellerflow feeds enqueue price prices.csv --account eu && sellerflow feeds send",
    no_args_is_help=True,
)


class KindChoice(StrEnum):
    INVENTORY = "inventory"
    PRICE = "price"
    LISTING = "listing"


@app.command(epilog="Example: sellerflow feeds enqueue inventory stock.csv --account eu --dry-run")
def enqueue(
    kind: Annotated[KindChoice, typer.Argument(case_sensitive=False, help="What the file holds.")],
    file: Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, xlsm or JSON.")],
    account: Annotated[str, text_option("NAME", "The account that the file is for.")],
    marketplace: Annotated[
        str | None, text_option("CODE", "For rows that name no marketplace, as in Amazon's reports.")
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
    from sellerflow import feeds
    from sellerflow.feeds.status.summary import summarise_recording

    with terminal.spinner(f"Reading {file}"):
        recorded = feeds.enqueue(
            kind.value,
            file,
            account=account,
            as_of=as_of,
            marketplace=marketplace,
            columns=parse_columns(column),
            dry_run=dry_run,
            full_resend=full_resend,
            zero_missing=zero_missing,
        )
    terminal.show_summary(summarise_recording(recorded, dry_run=dry_run))


@app.command(epilog="Example: sellerflow feeds send --record price --account eu")
def send(
    account: OneAccount = "",
    record: Annotated[
        KindChoice | None, typer.Option(case_sensitive=False, help="Read this configured source first.")
    ] = None,
    full_resend: Annotated[
        bool, typer.Option("--full-resend", help="Read the stock and price sources, and send every value.")
    ] = False,
) -> None:
    """Send what is due and collect Amazon's results.

    This takes up to feeds.max_wait. What has to wait for quota is left for the next run, which is no failure.
    """
    from sellerflow.feeds.model.accounts import require_feed_accounts
    from sellerflow.feeds.record.sources import sources_to_record
    from sellerflow.settings import load_settings

    settings = load_settings()
    kind: Kind | None = record.value if record else None
    names = require_feed_accounts(settings, account)
    sources = sources_to_record(settings, names, kind, full_resend=full_resend)
    if record and not any(sources.values()):
        raise BadInput(f"the settings name no {record} source. Add [accounts.{names[0]}.sources.{record}]")
    run("flows.feeds.feeds", record=kind or "none", account=account, full_resend=full_resend)


@app.command(epilog="Example: sellerflow feeds status --account eu")
def status(
    account: OneAccount = "",
    json: Annotated[bool, typer.Option("--json", help="Print it as JSON.")] = False,
    limit: Annotated[
        int, typer.Option(min=0, max=10**9, help="How many holds and issues to list an account.")
    ] = 20,
) -> None:
    """Show where each marketplace stands.

    Holds and Amazon's errors follow, by SKU. Deferrals are those of the last day.
    """
    from sellerflow.feeds.model.accounts import require_feed_accounts
    from sellerflow.feeds.status.overview import feed_status
    from sellerflow.feeds.status.summary import summarise_status

    async def show(runtime: "Runtime") -> None:
        require_feed_accounts(runtime.settings, account)
        statuses = await feed_status(runtime, account, limit=limit)
        if json:
            terminal.show_json({"accounts": statuses})
            return
        for each in statuses:
            terminal.show_summary(summarise_status(each, runtime.settings))

    with_runtime(show)


@app.command(epilog="Example: sellerflow feeds audit --account eu")
def audit(account: OneAccount = "") -> None:
    """Compare what is wanted with what is live.

    This reports unknown SKUs, FBA SKUs and drift, and changes nothing on Amazon.
    The next sender resends a price that has drifted.
    """
    import asyncio

    from sellerflow.feeds.model.accounts import require_feed_accounts
    from sellerflow.feeds.readback import audit as auditing
    from sellerflow.feeds.status.summary import summarise_audit

    async def read(runtime: "Runtime") -> list["Audit"]:
        names = require_feed_accounts(runtime.settings, account)
        return await asyncio.gather(*(auditing.audit(runtime, name) for name in names))

    with terminal.spinner("Reading listings, about 100 a second"):
        audits = with_runtime(read)
    for each in audits:
        terminal.show_summary(summarise_audit(each))
        for failure in each.failures:
            terminal.show_error(f"{each.account}: {failure}")
    raise typer.Exit(1 if any(each.failures for each in audits) else 0)


RequiredAccount = Annotated[str, text_option("NAME", "The account.")]
RequiredKind = Annotated[KindChoice, typer.Argument(case_sensitive=False, help="Which values.")]
Marketplace = Annotated[str, text_option("CODE", "Only this marketplace's prices or listings.")]
Skus = Annotated[list[str] | None, typer.Option(help="Only this SKU. Can be repeated.", show_default=False)]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


def _confirm_and_apply(make: Callable[["Runtime"], Awaitable["Proposal"]], *, yes: bool) -> None:
    from sellerflow.core.threads import run_in_daemon_thread

    def confirm() -> bool:
        try:
            return typer.confirm("Go ahead?")
        except typer.Abort:
            typer.echo()
            return False

    async def review(runtime: "Runtime") -> None:
        proposal = await make(runtime)
        terminal.show_summary(proposal.summary)
        if proposal.apply:
            if not (yes or await run_in_daemon_thread(confirm)):
                raise BadInput("nothing was changed. Answer y, or add --yes")
            terminal.show_summary(await proposal.apply())

    with_runtime(review)


@app.command(epilog="Example: sellerflow feeds pause --account eu")
def pause(account: OneAccount = "") -> None:
    """Stop all sending, on every worker, until `feeds resume`.

    A sender that is at work stops too, and feeds that Amazon has not begun are cancelled. Recording goes on.
    """
    from sellerflow.feeds.controls import pausing

    for summary in with_runtime(lambda runtime: pausing.pause(runtime, account)):
        terminal.show_summary(summary)


@app.command(epilog="Example: sellerflow feeds resume --account eu")
def resume(account: OneAccount = "") -> None:
    """End a pause."""
    from sellerflow.feeds.controls import pausing

    for summary in with_runtime(lambda runtime: pausing.resume(runtime, account)):
        terminal.show_summary(summary)


@app.command(epilog="Example: sellerflow feeds release --account eu --kind price --sku MAT-120")
def release(
    account: OneAccount = "",
    kind: Annotated[KindChoice | None, typer.Option(case_sensitive=False, help="Only this kind.")] = None,
    marketplace: Marketplace = "",
    sku: Skus = None,
    rejected: Annotated[
        bool, typer.Option("--rejected", help="Also try again the values and fields that Amazon rejected.")
    ] = False,
) -> None:
    """Pass changes that are held, out of attempts or from a restored database. The next sender takes them."""
    from sellerflow.feeds.controls import unsent

    released = with_runtime(
        lambda runtime: unsent.release(
            runtime,
            account,
            kind=kind.value if kind else None,
            marketplace=marketplace,
            skus=sku or (),
            rejected=rejected,
        )
    )
    terminal.show_summary(unsent.summarise_release(released))


@app.command(epilog="Example: sellerflow feeds discard price --account eu --marketplace DE")
def discard(
    kind: RequiredKind,
    account: RequiredAccount,
    marketplace: Marketplace = "",
    sku: Skus = None,
    yes: Yes = False,
) -> None:
    """Drop changes that have not gone, held ones included. It shows them first."""
    from sellerflow.feeds.controls import unsent

    _confirm_and_apply(
        lambda runtime: unsent.discard(runtime, kind.value, account, marketplace=marketplace, skus=sku or ()),
        yes=yes,
    )


@app.command(epilog='Example: sellerflow feeds undo price --account eu --to "2027-01-04 09:00"')
def undo(
    kind: RequiredKind,
    account: RequiredAccount,
    to: Annotated[
        str, text_option("TIME", "Go back to this time. With no offset, it is in the settings' timezone.")
    ] = "",
    marketplace: Marketplace = "",
    sku: Skus = None,
    yes: Yes = False,
) -> None:
    """Want the earlier prices again. It shows them first, and no guard holds them.

    Without --to, they are those before the last snapshot that changed any. Stock is only ever undone downward.
    """
    from sellerflow.feeds.controls import undo as undoing

    _confirm_and_apply(
        lambda runtime: undoing.undo(
            runtime, kind.value, account, to=to, marketplace=marketplace, skus=sku or ()
        ),
        yes=yes,
    )


@app.command(epilog="Example: sellerflow feeds explain MAT-120")
def explain(sku: Annotated[str, typer.Argument(help="The seller's SKU.")], account: OneAccount = "") -> None:
    """Show one SKU: what is wanted, accepted and live, what it waits for, and what was sent."""
    from sellerflow.feeds.controls import explain as explaining

    for summary in with_runtime(lambda runtime: explaining.explain(runtime, sku, account)):
        terminal.show_summary(summary)


@app.command(epilog="Example: sellerflow feeds forget MAT-090 --account eu")
def forget(
    sku: Annotated[list[str], typer.Argument(help="The seller's SKUs.")], account: RequiredAccount
) -> None:
    """Stop managing SKUs, until a file or source names them again. Nothing changes on Amazon."""
    from sellerflow.feeds.controls import unsent

    terminal.show_summary(with_runtime(lambda runtime: unsent.forget(runtime, account, sku)))

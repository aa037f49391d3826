"""The commands with which an operator stops, passes, drops, undoes and explains feeds. None starts Prefect."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from deployments.cli.options import KindChoice, OneAccount, with_runtime
from deployments.output.summary import show_summary
from sellerflow.core.summary import Summary
from sellerflow.core.threads import run_in_daemon_thread
from sellerflow.errors import BadInput

if TYPE_CHECKING:
    from sellerflow.feeds.controls.proposal import Proposal
    from sellerflow.runtime import Runtime

app = typer.Typer()

RequiredAccount = Annotated[str, typer.Option(metavar="NAME", help="The account.", show_default=False)]
RequiredKind = Annotated[KindChoice, typer.Argument(case_sensitive=False, help="Which values.")]
Marketplace = Annotated[
    str, typer.Option(metavar="CODE", help="Only this marketplace's prices or listings.", show_default=False)
]
Skus = Annotated[list[str] | None, typer.Option(help="Only this SKU. Can be repeated.", show_default=False)]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


def _show_all(summaries: Iterable[Summary]) -> None:
    for summary in summaries:
        show_summary(summary)


def _confirm_and_apply(make: Callable[["Runtime"], Awaitable["Proposal"]], *, yes: bool) -> None:
    def confirm() -> bool:
        try:
            return typer.confirm("Go ahead?")
        except typer.Abort:
            typer.echo()
            return False

    async def run(runtime: "Runtime") -> None:
        proposal = await make(runtime)
        show_summary(proposal.summary)
        if proposal.apply:
            if not (yes or await run_in_daemon_thread(confirm)):
                raise BadInput("nothing was changed. Answer y, or add --yes")
            show_summary(await proposal.apply())

    with_runtime(run)


@app.command(epilog="Example: sellerflow feeds pause --account eu")
def pause(account: OneAccount = "") -> None:
    """Stop all sending, on every worker, until `feeds resume`.

    A sender that is at work stops too, and feeds that Amazon has not begun are cancelled. Recording goes on.
    """
    from sellerflow.feeds.controls import pausing

    _show_all(with_runtime(lambda runtime: pausing.pause(runtime, account)))


@app.command(epilog="Example: sellerflow feeds resume --account eu")
def resume(account: OneAccount = "") -> None:
    """End a pause."""
    from sellerflow.feeds.controls import pausing

    _show_all(with_runtime(lambda runtime: pausing.resume(runtime, account)))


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
            kind=kind.kind if kind else None,
            marketplace=marketplace,
            skus=sku or (),
            rejected=rejected,
        )
    )
    show_summary(unsent.of_release(released))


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
        lambda runtime: unsent.discard(runtime, kind.kind, account, marketplace=marketplace, skus=sku or ()),
        yes=yes,
    )


@app.command(epilog='Example: sellerflow feeds undo price --account eu --to "2027-01-04 09:00"')
def undo(
    kind: RequiredKind,
    account: RequiredAccount,
    to: Annotated[
        str,
        typer.Option(
            metavar="TIME",
            help="Go back to this time. With no offset, it is in the settings' timezone.",
            show_default=False,
        ),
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
            runtime, kind.kind, account, to=to, marketplace=marketplace, skus=sku or ()
        ),
        yes=yes,
    )


@app.command(epilog="Example: sellerflow feeds explain MAT-120")
def explain(sku: Annotated[str, typer.Argument(help="The seller's SKU.")], account: OneAccount = "") -> None:
    """Show one SKU: what is wanted, accepted and live, what it waits for, and what was sent."""
    from sellerflow.feeds.controls import explain as explaining

    _show_all(with_runtime(lambda runtime: explaining.explain(runtime, sku, account)))


@app.command(epilog="Example: sellerflow feeds forget MAT-090 --account eu")
def forget(
    sku: Annotated[list[str], typer.Argument(help="The seller's SKUs.")], account: RequiredAccount
) -> None:
    """Stop managing SKUs, until a file or source names them again. Nothing changes on Amazon."""
    from sellerflow.feeds.controls import unsent

    show_summary(with_runtime(lambda runtime: unsent.forget(runtime, account, sku)))

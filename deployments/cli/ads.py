"""The `sellerflow ads` commands."""

import asyncio
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deployments.cli.options import column_option, day_option, parse_columns, text_option
from deployments.output import terminal
from sellerflow.core.days import requested_range
from sellerflow.errors import BadInput

if TYPE_CHECKING:
    from sellerflow.settings import Settings
    from sellerflow.sources.ads.history.reading import HistoryInput

app = typer.Typer(
    help="Compare Amazon's two reporting APIs, or bring in older history.",
    epilog="Example: sellerflow ads compare --start 2026-11-01 --end 2026-11-30",
    no_args_is_help=True,
)


@app.command(epilog="Example: sellerflow ads compare --start 2026-11-01 --end 2026-11-30")
def compare(
    start: Annotated[date, day_option("The first day to compare.")],
    end: Annotated[date, day_option("The last day to compare.")],
) -> None:
    """Show how Reporting v1 differs from v3, by marketplace and product. Nothing stored changes."""
    from deployments.local.runs import run_command
    from deployments.output.ads import show_differences
    from sellerflow.settings import load_settings

    requested_range(start, end)
    raise typer.Exit(
        run_command("flows.compare.compare", load_settings(), show=show_differences, start=start, end=end)
    )


@app.command("import", epilog='Example: sellerflow ads import --query "SELECT * FROM raw.ad_spend_daily_old"')
def import_(
    file: Annotated[Path | None, typer.Argument(help="CSV, TSV, xlsx or JSON.")] = None,
    query: Annotated[str, text_option("SQL", "In place of a file, a query. It runs in the warehouse.")] = "",
    url: Annotated[
        str, typer.Option("--url", metavar="URL", help="Run it at this SQLAlchemy URL.", show_default=False)
    ] = "",
    block: Annotated[str, text_option("NAME", "Run it through this SQLAlchemy Connector block.")] = "",
    account: Annotated[str, text_option("NAME", "For rows that name no account.")] = "",
    marketplace: Annotated[str, text_option("CODE", "For rows that name no marketplace.")] = "",
    profile: Annotated[str, text_option("ID", "For rows that name no profile_id.")] = "",
    product: Annotated[str, text_option("SP|SB|SD", "For rows that name no ad_product.")] = "",
    column: Annotated[list[str] | None, column_option("cost=Ausgaben")] = None,
    start: Annotated[
        date | None, day_option("The first day covered. The default is the first row's.")
    ] = None,
    end: Annotated[date | None, day_option("The last day covered. The default is the last row's.")] = None,
) -> None:
    """Bring in campaign spend from a file or a query. Pulled days always win.

    A row is a campaign and day: date, campaign_id or campaign_name, cost, marketplace and ad_product, and optionally
    impressions, clicks, purchases, sales and units. Days between rows count as days without spend.
    """
    from deployments.output.ads import show_import
    from deployments.server.environment import prepare_prefect
    from deployments.server.watchdog import while_prefect_answers
    from sellerflow.runtime import open_runtime
    from sellerflow.settings import load_settings
    from sellerflow.sources.ads.history.importing import import_history

    given = {"account": account, "marketplace": marketplace, "profile_id": profile, "ad_product": product}
    defaults = {name: value for name, value in given.items() if value}
    columns = parse_columns(column)
    settings = load_settings()

    async def main() -> None:
        data = await _find_rows(settings, file, query, url, block)
        with terminal.spinner("Importing"):
            async with open_runtime(settings) as runtime:
                imported = await import_history(
                    runtime, data, defaults=defaults, columns=columns, start=start, end=end
                )
        show_import(imported)

    if block and query and not (file or url):
        prepare_prefect(settings)
        while_prefect_answers(main)
    else:
        asyncio.run(main())


async def _find_rows(
    settings: "Settings", file: Path | None, query: str, url: str, block: str
) -> "HistoryInput":
    from deployments.server.environment import prepare_prefect
    from sellerflow.core.deadline import with_deadline
    from sellerflow.runtime import database_url
    from sellerflow.settings.sources import FeedSource
    from sellerflow.warehouse.connection import read_query

    if bool(file) == bool(query.strip()) or (url and block) or (file and (url or block)):
        raise BadInput("give either a FILE, or --query with at most one of --url and --block")
    if file:
        return file
    if not (url or block):
        rows = read_query(await asyncio.to_thread(database_url, settings), query)
        return with_deadline(settings.feeds.source_timeout, rows)
    try:
        source = FeedSource.model_validate({"query": query, "url": url or None, "block": block or None})
    except ValueError:
        raise BadInput("--block takes a block's name, of lower-case letters, digits and dashes") from None
    if url:  # For a block, the command has already prepared Prefect, to reach the server that holds it.
        prepare_prefect(settings)
    from blocks.source_database import query_rows

    return with_deadline(settings.feeds.source_timeout, query_rows(source, ""))

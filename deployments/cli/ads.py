"""The `sellerflow ads` commands."""

from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from deployments.cli.options import column_option, day_option, parse_columns, text_option
from deployments.cli.pulls import run
from deployments.output import terminal
from sellerflow.core.days import requested_range
from sellerflow.errors import BadInput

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
    from deployments.output.ads import show_differences

    requested_range(start, end)
    run("flows.compare.compare", show=show_differences, start=start, end=end)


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
    import asyncio

    from deployments.output.ads import show_import
    from deployments.server.environment import prepare_prefect
    from deployments.server.watchdog import while_prefect_answers
    from sellerflow.core.deadline import with_deadline
    from sellerflow.runtime import database_url, open_runtime
    from sellerflow.settings import load_settings
    from sellerflow.settings.sources import FeedSource
    from sellerflow.sources.ads.history.importing import import_history
    from sellerflow.warehouse.connection import read_query

    given = {"account": account, "marketplace": marketplace, "profile_id": profile, "ad_product": product}
    defaults = {name: value for name, value in given.items() if value}
    columns = parse_columns(column)
    settings = load_settings()
    if bool(file) == bool(query.strip()) or (url and block) or (file and (url or block)):
        raise BadInput("give either a FILE, or --query with at most one of --url and --block")
    data: Path | Iterator[Mapping[str, object]]
    if file:
        data = file
    elif url or block:
        try:
            source = FeedSource.model_validate({"query": query, "url": url or None, "block": block or None})
        except ValueError:
            raise BadInput("--block takes a block's name, of lower-case letters, digits and dashes") from None
        prepare_prefect(settings)
        from blocks.source_database import query_rows

        data = with_deadline(settings.feeds.source_timeout, query_rows(source, ""))
    else:
        data = with_deadline(settings.feeds.source_timeout, read_query(database_url(settings), query))

    async def main() -> None:
        with terminal.spinner("Importing"):
            async with open_runtime(settings) as runtime:
                imported = await import_history(
                    runtime, data, defaults=defaults, columns=columns, start=start, end=end
                )
        show_import(imported)

    if block:
        while_prefect_answers(main)
    else:
        asyncio.run(main())

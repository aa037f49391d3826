"""`sellerflow ads import`: find the rows, import them, and say what was stored."""

import asyncio
from pathlib import Path

from rich.table import Column, Table

from deployments.output import terminal
from deployments.server.environment import prepare_prefect
from sellerflow.core.text import counted
from sellerflow.errors import BadInput
from sellerflow.feeds.record.deadline import with_deadline
from sellerflow.runtime import database_url
from sellerflow.settings import Settings
from sellerflow.settings.sources import FeedSource
from sellerflow.sources.ads.history.importing import Imported
from sellerflow.sources.ads.history.reading import NAME_PREFIX, Data
from sellerflow.warehouse.connection import read_query


async def find_rows(settings: Settings, file: Path | None, query: str, url: str, block: str) -> Data:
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


def show_import(imported: Imported) -> None:
    figures = (Column(name, justify="right") for name in ("Days", "Rows", "Cost"))
    table = Table("Source", "From", "To", *figures, box=None, pad_edge=False)
    for each in imported.sources:
        table.add_row(
            terminal.plain(f"{each.profile.account} {each.profile.marketplace} {each.product}"),
            str(each.window.start),
            str(each.window.end),
            f"{each.days:,}",
            f"{each.rows:,}",
            f"{each.cost:,f} {each.profile.currency}",
        )
    terminal.show(table)
    rows = sum(each.rows for each in imported.sources)
    terminal.show(f"Imported {counted(rows, 'row')} into raw.ad_spend_daily.", "green")
    if pulled := sum(len(each.window) - each.days for each in imported.sources):
        terminal.show(f"Kept {counted(pulled, 'day')} already pulled from Amazon.")
    for why, count in imported.left_out.items():
        terminal.show(f"Rows left out, {why}: {count:,}.")
    if imported.named_only:
        terminal.show(
            f"The input has no campaign ids, so campaign_id holds {NAME_PREFIX}NAME for each campaign."
        )
    for column in imported.unused_defaults:
        terminal.warn(
            f"every row has its own {column}, so the flag for it was not used. It fills empty cells, and picks no rows"
        )
    if imported.empty_columns:
        terminal.warn(f"the input has no {', '.join(imported.empty_columns)}; they are stored as null")

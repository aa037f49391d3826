"""`sellerflow ads import`: find the rows, import them, and say what was stored."""

import asyncio
from datetime import date
from pathlib import Path

from rich.table import Column, Table

from deployments.output import terminal
from deployments.server.environment import prepare_prefect
from sellerflow.errors import BadInput
from sellerflow.feeds.record.deadline import with_deadline
from sellerflow.runtime import database_url, open_runtime
from sellerflow.settings import Settings
from sellerflow.settings.sources import FeedSource
from sellerflow.sources.ads.history.importing import Imported, import_history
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
    prepare_prefect(settings)
    from blocks.source_database import query_rows

    return with_deadline(settings.feeds.source_timeout, query_rows(source, ""))


async def run_import(
    settings: Settings,
    data: Data,
    defaults: dict[str, str],
    columns: dict[str, str],
    start: date | None,
    end: date | None,
) -> None:
    with terminal.working("Importing"):
        async with open_runtime(settings) as runtime:
            imported = await import_history(
                runtime, data, defaults=defaults, columns=columns, start=start, end=end
            )
    _show(imported)


def _show(imported: Imported) -> None:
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
    terminal.show(f"Imported {terminal.counted(rows, 'row')} into raw.ad_spend_daily.", "green")
    if pulled := sum(len(each.window) - each.days for each in imported.sources):
        terminal.show(f"Kept {terminal.counted(pulled, 'day')} already pulled from Amazon.")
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

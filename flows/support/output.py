"""What a run tells people: lines in its log, notes on the terminal, and artifacts."""

import asyncio
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from textwrap import shorten
from typing import Any

from prefect import State, get_run_logger
from prefect.artifacts import acreate_image_artifact, acreate_markdown_artifact
from prefect.exceptions import MissingContextError
from prefect.states import Completed

import blocks
from flows.context import current_listener, current_origin
from sellerflow.core.summary import Summary
from sellerflow.ingest import pulls
from sellerflow.profit.statement import has_sales, read_statement, usual_window
from sellerflow.profit.tables import lines_grid, summarise
from sellerflow.report.contents import read_sections
from sellerflow.report.rendering import render_image
from sellerflow.runtime import Runtime

_MAX_DESCRIPTION_LENGTH = 200
_SUMMARY_TIMEOUT_SECONDS = 30
_PICTURES_TIMEOUT_SECONDS = 20
_PROFIT_TIMEOUT_SECONDS = 60


def log(text: str, level: int = logging.WARNING) -> None:
    get_run_logger().log(level, "%s", current_origin().add_block_hints(text))


def _forward_to_run_log(record: logging.LogRecord) -> bool:
    """A logging filter, which takes a record for the current task or flow. Outside a run, it lets the record pass."""
    try:
        log(record.getMessage(), record.levelno)
    except MissingContextError:
        return True
    return False


blocks.log.addFilter(_forward_to_run_log)
pulls.log.addFilter(_forward_to_run_log)
pulls.log.setLevel(logging.INFO)
pulls.log.propagate = False


def show_note(text: str) -> None:
    """Log a warning, and show it to whoever started the run."""
    log(text)
    current_listener().show_note(current_origin().add_block_hints(text))


async def complete_with(key: str, summaries: Sequence[Summary], name: str = "Completed") -> State[Any]:
    """Show and store the summaries, and return a completed state that has their headlines."""
    for summary in summaries:
        current_listener().show_summary(summary)
    await store_artifact(key, summaries)
    return Completed(name=name, message="; ".join(summary.headline for summary in summaries) + ".")


async def store_artifact(key: str, summaries: Sequence[Summary]) -> None:
    """A failure is only logged, since the work that it describes is done."""
    # The UI's list of artifacts shows the description, and reads it as Markdown too.
    description = _escape(shorten("; ".join(each.headline for each in summaries), _MAX_DESCRIPTION_LENGTH))
    try:
        async with asyncio.timeout(_SUMMARY_TIMEOUT_SECONDS):
            await acreate_markdown_artifact(
                "\n\n".join(map(markdown, summaries)), key=key, description=description
            )
    except Exception as error:
        log(f"The summary could not be stored ({type(error).__name__})")


async def publish_pictures(runtime: Runtime) -> None:
    """Store the report's pictures and tables as artifacts. A failure or a timeout is only logged."""
    try:
        async with asyncio.timeout(_PICTURES_TIMEOUT_SECONDS):
            sections = await read_sections(runtime, runtime.clock.now())
            for section in sections:
                if section.pictures:
                    key = re.sub(r"[^a-z0-9]", "-", f"report-{section.key}".lower())
                    about = f"{section.title}. {section.about}"
                    await acreate_image_artifact(render_image(section), key=key, description=about)
            if tables := [section.summary for section in sections if section.summary]:
                await store_artifact("report-tables", tables)
    except Exception as error:
        log(f"The pictures could not be published ({type(error).__name__})")


async def publish_profit(runtime: Runtime) -> None:
    """Store the last 30 days' profit as an artifact. A failure is only logged."""
    try:
        async with asyncio.timeout(_PROFIT_TIMEOUT_SECONDS):
            if not await has_sales(runtime, window := usual_window(runtime)):
                return
            statement = await read_statement(runtime, "marketplace", window)
    except Exception as error:
        log(f"The profit could not be worked out ({type(error).__name__})")
        return
    if any(part.total.sales for part in statement.parts):
        summary = summarise(statement)
        stores = (lines_grid(statement, part) for part in statement.parts)
        await store_artifact("profit", [replace(summary, grids=(*stores, *summary.grids))])


def markdown(summary: Summary) -> str:
    parts = [f"### {_escape(summary.headline)}"]
    for grid in summary.grids:
        parts += [f"**{_escape(grid.title)}**"] if grid.title else []
        parts.append("\n".join([_row(grid.columns), "|" + "---|" * len(grid.columns), *map(_row, grid.rows)]))
    return "\n\n".join([*parts, *(_escape(current_origin().add_block_hints(note)) for note in summary.notes)])


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escape, cells))} |"


def _escape(text: str) -> str:
    """Escape Markdown, so that outside text cannot add a disguised link, a picture, a tag or a table cell.

    Prefect's V1 UI does not decode character references, so this uses backslashes. Its V2 UI turns a bare
    address into a link, however it is escaped.
    """
    return re.sub(r"[\\`*_\[\]<>|&~!#:@]", r"\\\g<0>", " ".join(text.split()))

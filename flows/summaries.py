"""Publish what a run did, to whoever started it and as an artifact."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from textwrap import shorten

from prefect import get_run_logger
from prefect.artifacts import acreate_markdown_artifact

from flows.context import watcher
from sellerflow.core.origin import located
from sellerflow.core.summary import Summary

_MAX_DESCRIPTION_LENGTH = 200
_TIMEOUT_SECONDS = 30


async def publish(key: str, summaries: Sequence[Summary]) -> None:
    for summary in summaries:
        watcher().summarise(summary)
    await store(key, summaries)


async def store(key: str, summaries: Sequence[Summary]) -> None:
    """An artifact that cannot be stored fails nothing, since the work that it describes is done."""
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            await acreate_markdown_artifact(
                "\n\n".join(map(markdown, summaries)), key=key, description=_description(summaries)
            )
    except Exception as error:
        get_run_logger().warning("The summary could not be stored (%s)", type(error).__name__)


def _description(summaries: Sequence[Summary]) -> str:
    """What the UI's list of artifacts shows of one. It is read as Markdown too."""
    return _escape(shorten("; ".join(each.headline for each in summaries), _MAX_DESCRIPTION_LENGTH))


def markdown(summary: Summary) -> str:
    parts = [f"### {_escape(summary.headline)}"]
    for grid in summary.grids:
        parts += [f"**{_escape(grid.title)}**"] if grid.title else []
        parts.append("\n".join([_row(grid.columns), "|" + "---|" * len(grid.columns), *map(_row, grid.rows)]))
    return "\n\n".join([*parts, *(_escape(located(note)) for note in summary.notes)])


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escape, cells))} |"


def _escape(text: str) -> str:
    """Text that Markdown shows as it is: no disguised link, picture, tag or new cell.

    Prefect's V1 UI does not decode character references, so these are backslash escapes. Its V2 UI makes a bare
    address a link, however it is escaped.
    """
    return re.sub(r"[\\`*_\[\]<>|&~!#:@]", r"\\\g<0>", " ".join(text.split()))

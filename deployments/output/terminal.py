"""Writing to the terminal. Text is never read as markup, since much of it comes from Amazon or the user."""

import re
from contextlib import AbstractContextManager, nullcontext

import msgspec
import typer
from rich.console import Console, RenderableType
from rich.text import Text

from sellerflow.core.money import UNKNOWN
from sellerflow.core.summary import Summary

_FIGURE = re.compile(rf"-?[\d,.]+%?|-|{UNKNOWN}")

verbose = False
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def printable(text: str, style: str = "") -> Text:
    """Text without the control characters that could drive the terminal."""
    return Text("".join(c if c.isprintable() or c == "\n" else " " for c in text), style)


def show(what: RenderableType = "", style: str = "") -> None:
    """Print a result. A line of text is never wrapped, so that it can be searched and copied."""
    if isinstance(what, str):
        out.print(printable(what, style), soft_wrap=True)
    else:
        out.print(what)


def show_summary(summary: Summary) -> None:
    from rich import box, table  # Imported here to keep `--help` quick.

    show(summary.headline, "bold")
    for grid in summary.grids:
        if grid.title:
            show(f"{grid.title}:")
        drawn = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for column, cells in zip(grid.columns, zip(*grid.rows, strict=True), strict=True):
            numbers = column != "SKU" and all(map(_FIGURE.fullmatch, cells))
            drawn.add_column(column, justify="right" if numbers else "left", overflow="fold")
        for row in (rows := grid.rows[: grid.brief]):
            drawn.add_row(*map(printable, row))
        show(drawn)
        if more := len(grid.rows) - len(rows):
            show(f"and {more:,} more")
        show()
    for note in summary.notes:
        show(note, "yellow")


def show_json(document: object) -> None:
    """Print UTF-8, whatever the locale."""
    typer.echo(msgspec.json.format(msgspec.json.encode(document)))


def show_error(message: str) -> None:
    err.print(Text("error: ", "bold red") + printable(message), soft_wrap=True)


def warn(message: str) -> None:
    err.print(Text("warning: ", "bold yellow") + printable(message), soft_wrap=True)


def spinner(doing: str) -> AbstractContextManager[object]:
    """A spinner around long work. Nothing is drawn when the output is piped."""
    return err.status(printable(doing)) if err.is_terminal else nullcontext()

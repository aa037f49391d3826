"""The result of a command or run as plain text and tables, to be shown in a terminal or a Prefect artifact."""

from dataclasses import dataclass


class ErrorText(str):
    """A cell that reports an error. The page shows it in red."""


@dataclass(frozen=True)
class Grid:
    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    brief: int | None = None
    """If set, a terminal shows only this many rows."""


@dataclass(frozen=True)
class Summary:
    headline: str
    grids: tuple[Grid, ...] = ()
    notes: tuple[str, ...] = ()

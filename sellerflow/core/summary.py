"""What a command or run has to say, as plain text that a terminal or an artifact can lay out."""

from dataclasses import dataclass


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

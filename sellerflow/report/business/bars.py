"""Where bars lie on a shared scale. They are drawn in HTML and not in SVG, so that their labels can wrap."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

ZERO = Decimal()


@dataclass(frozen=True)
class Span:
    """Percentages of the scale, from its low end."""

    start: float
    size: float
    zero: float
    end: float
    """Where the bar stops, which is its low end if it falls."""


@dataclass(frozen=True, kw_only=True)
class Row:
    """A labelled bar of a chart or table."""

    label: str
    note: str = ""
    figure: str
    span: Span | None = None
    tag: str = ""
    """The figure in short, for the end of an upright bar."""
    style: str = ""
    """Classes of business.css."""
    cells: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Card:
    title: str
    about: str = ""
    columns: tuple[str, ...] = ()
    """The headings of a table: that of the label, that of the figure, and one for each cell."""
    rows: tuple[Row, ...] = ()
    notes: tuple[str, ...] = ()


def place(moves: Sequence[tuple[Decimal, Decimal]]) -> list[Span]:
    """Put bars, each from one amount to another, on the smallest scale that holds them all and zero."""
    ends = [ZERO, *(amount for move in moves for amount in move)]
    low, length = min(ends), max(ends) - min(ends) or 1

    def at(amount: Decimal) -> float:
        return float((amount - low) / length * 100)

    return [Span(at(min(move)), at(max(move)) - at(min(move)), at(ZERO), at(move[1])) for move in moves]


def place_from_zero(amounts: Sequence[Decimal]) -> list[Span]:
    return place([(ZERO, amount) for amount in amounts])

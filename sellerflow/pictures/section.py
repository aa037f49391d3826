"""One part of the report, before it becomes a piece of the page or an image."""

from dataclasses import dataclass

from sellerflow.core.summary import Summary
from sellerflow.pictures.drawing import Picture


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    about: str
    """How to read it or, where there is nothing to show, what would fill it."""
    pictures: tuple[Picture, ...] = ()
    legend: tuple[tuple[str, str], ...] = ()
    """The styles in its pictures, each with its meaning."""
    summary: Summary | None = None

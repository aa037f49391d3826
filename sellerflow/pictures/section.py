"""One part of the report, before it becomes a piece of the page or an image."""

from dataclasses import dataclass

from sellerflow.core.summary import Summary
from sellerflow.pictures.drawing import Picture


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    about: str
    """How to read the section. If it has nothing to show, how to get data into it."""
    pictures: tuple[Picture, ...] = ()
    legend: tuple[tuple[str, str], ...] = ()
    """The styles in its pictures, each with its meaning."""
    summary: Summary | None = None

"""SVG pictures. Each is as wide as a phone. A wider screen shows several side by side, so text keeps its size."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from xml.etree.ElementTree import Element, SubElement, tostring

from sellerflow.core.summary import Summary

WIDTH = 360
LEFT, RIGHT = 12, WIDTH - 12
_LINE_HEIGHT = 15
_LETTER_WIDTH = 6.2
"""The mean width of a letter in a wide font. SVG cannot wrap or measure text by itself."""
_BOLD_LETTER_WIDTHS = {"heading": 9.6, "strong": 7.6}


def _printable(text: str) -> str:
    """Replace control characters, which XML cannot hold."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def short_date(day: date) -> str:
    return f"{day.day} {day:%b}"


class Picture:
    """Drawn from the top down: `bottom` is where the next thing goes. Styles are classes of pictures.css."""

    def __init__(self, title: str = "", *lines: str) -> None:
        self.root = Element("svg", role="img")
        self.bottom = 8.0 if title else 0.0
        self._paragraphs: list[str] = []
        if title:
            self.paragraph(title, "heading")
            self.bottom += 3
        for line in lines:
            self.paragraph(line)

    @property
    def height(self) -> float:
        return self.bottom + 10

    @property
    def description(self) -> str:
        """Its text, for screen readers."""
        return ". ".join(self._paragraphs)

    def add(self, tag: str, style: str, tip: str = "", **attributes: float | str) -> Element:
        values = {
            name: value if isinstance(value, str) else f"{round(value, 1):g}"
            for name, value in attributes.items()
        }
        element = SubElement(self.root, tag, {"class": style, **values})
        if tip:
            SubElement(element, "title").text = _printable(tip)
        return element

    def box(self, style: str, x: float, y: float, width: float, height: float, tip: str = "") -> None:
        self.add("rect", style, tip, x=x, y=y, width=width, height=height)

    def line(self, style: str, x1: float, y1: float, x2: float, y2: float) -> None:
        self.add("line", style, x1=x1, y1=y1, x2=x2, y2=y2)

    def text(self, text: str, x: float, y: float, style: str = "") -> None:
        self.add("text", style, x=x, y=y).text = _printable(text)

    def paragraph(self, text: str, style: str = "", x: float = LEFT) -> None:
        self._paragraphs.append(_printable(text))
        for line in textwrap.wrap(text, int((RIGHT - x) / _BOLD_LETTER_WIDTHS.get(style, _LETTER_WIDTH))):
            self.bottom += _LINE_HEIGHT
            self.text(line, x, self.bottom - 2, style)

    def mark(
        self, style: str, x: float, y: float, width: float = 12, height: float = 12, tip: str = ""
    ) -> None:
        """Draw the shape of `style` in a cell. Styles have different shapes, so that colour is never the only cue."""
        middle, centre = y + height / 2, x + width / 2
        if style in ("limit", "sales"):
            self.line(style, x, middle, x + width, middle)
        elif style == "median":
            self.add("circle", style, tip, cx=centre, cy=middle, r=2.8)
        elif style == "unfinished":
            self.add("path", style, tip, d=f"M{centre - 3.5:.1f} {middle - 3.5:.1f}l7 7m0 -7l-7 7")
        elif style == "idle":
            self.box(style, x, y + height - 4, width, 4, tip)
        else:
            self.box(style, x, y, width, height, tip)

    def legend(self, *entries: tuple[str, str]) -> "Picture":
        """Add a legend of styles and their meanings."""
        x: float = LEFT
        self.bottom += 20
        for style, meaning in entries:
            entry_width = 17 + len(meaning) * _LETTER_WIDTH
            if x + entry_width > WIDTH:
                x, self.bottom = LEFT, self.bottom + 18
            self.mark(style, x, self.bottom - 12)
            self.text(meaning, x + 17, self.bottom - 2)
            x += entry_width + 14
        return self

    def svg(self, **position: float) -> str:
        attributes = {"viewBox": f"0 0 {WIDTH} {self.height:g}", "aria-label": self.description}
        root = Element(
            "svg", self.root.attrib | attributes | {name: f"{at:g}" for name, at in position.items()}
        )
        root.extend(self.root)
        return tostring(root, encoding="unicode")


def swatch(style: str) -> str:
    """One shape of a legend, as an SVG to put in a line of HTML text."""
    picture = Picture()
    picture.mark(style, 1, 1)
    root = Element("svg", {"viewBox": "0 0 14 14", "aria-hidden": "true"})
    root.extend(picture.root)
    return tostring(root, encoding="unicode")


def date_labels(days: Sequence[date]) -> dict[int, str]:
    """At most five labels, evenly spaced and ending at the last day, by position."""
    step = 7 * ((len(days) - 1) // 35 + 1) if len(days) > 15 else 3
    return {index: short_date(days[index]) for index in range(len(days) - 1, -1, -step)}


@dataclass(frozen=True)
class Section:
    """One part of the report, before it becomes a piece of the page or an image."""

    key: str
    title: str
    about: str
    """How to read the section. If it has nothing to show, how to get data into it."""
    pictures: tuple[Picture, ...] = ()
    legend: tuple[tuple[str, str], ...] = ()
    """The styles in its pictures, each with its meaning."""
    summary: Summary | None = None

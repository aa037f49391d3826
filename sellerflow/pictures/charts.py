"""The kinds of chart that the sections share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from sellerflow.core.days import DAY, Window
from sellerflow.core.durations import rough_duration
from sellerflow.pictures.drawing import LEFT, RIGHT, WIDTH, Picture, date_labels, short_date

SPREAD_LEGEND = (("wait", "longest"), ("median", "median"))
_PLOT_LEFT = 56
_UNITS = (("h", timedelta(hours=1)), ("min", timedelta(minutes=1)), ("s", timedelta(seconds=1)))


def label_columns(picture: Picture, labels: Mapping[int, str], left: float, step: float) -> None:
    for index, label in labels.items():
        x = left + (index + 0.5) * step
        picture.line("axis", x, picture.bottom, x, picture.bottom + 4)
        picture.text(label, min(x, WIDTH - 28), picture.bottom + 15, "middle")
    picture.bottom += 17


def _round_step(minimum: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least `minimum`."""
    power = 10.0 ** math.floor(math.log10(minimum))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= minimum)


def _format_compact(number: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"


class Plot:
    """Columns along time, over a scale that starts at zero."""

    def __init__(
        self, picture: Picture, columns: int, highest: float, unit: str = "", height: float = 110
    ) -> None:
        self.picture, self.step, self._height = picture, (RIGHT - _PLOT_LEFT) / columns, height
        tick = _round_step(max(highest / (height // 22), 1))
        ticks = max(math.ceil(highest / tick), 1)
        self._highest = tick * ticks
        self.top = picture.bottom + 14
        picture.bottom = self._floor = self.top + height
        for value in (tick * index for index in range(ticks + 1)):
            picture.line("grid" if value else "axis", _PLOT_LEFT, self.y(value), RIGHT, self.y(value))
            picture.text(f"{_format_compact(value)} {unit}".strip(), _PLOT_LEFT - 5, self.y(value) + 4, "end")

    def label(self, labels: Mapping[int, str]) -> None:
        label_columns(self.picture, labels, _PLOT_LEFT, self.step)

    def x(self, index: float) -> float:
        return _PLOT_LEFT + index * self.step

    def y(self, value: float) -> float:
        return self._floor - self._height * max(value, 0) / self._highest

    def column(self, style: str, index: int, value: float, tip: str) -> None:
        height = max(self._floor - self.y(value), 1 if value else 0)
        self.picture.box(style, self.x(index + 0.14), self._floor - height, self.step * 0.72, height, tip)

    def band(self, style: str, index: int, columns: int, tip: str) -> None:
        self.picture.box(style, self.x(index), self.top, self.step * columns, self._height, tip)

    def mark(self, style: str, index: int, y: float, tip: str) -> None:
        self.picture.mark(style, self.x(index), y, self.step, 0, tip)

    def limit(self, value: float) -> None:
        self.picture.line("limit", _PLOT_LEFT, self.y(value), RIGHT, self.y(value))


@dataclass(frozen=True)
class Spread:
    median: timedelta
    longest: timedelta
    alarming: bool


def days_to_plot(days: Window, *with_data: date) -> Window:
    """Leave out the days before the first that has data, but keep at least two weeks."""
    return days & Window(min(*with_data, days.end - DAY * 13), days.end)


def plot_waits(picture: Picture, days: Window, waits: Mapping[date, Spread], limit: timedelta) -> Plot:
    """Each day's median and longest wait, against a limit."""
    highest = max([limit, *(spread.longest for spread in waits.values())]) * 1.05
    name, unit = next((each for each in _UNITS if highest > each[1] * 3), _UNITS[-1])
    plot = Plot(picture, len(days), highest / unit, name)
    plot.label(date_labels(list(days)))
    for index, day in enumerate(days):
        if spread := waits.get(day):
            tip = f"{short_date(day)}: median {rough_duration(spread.median)}, longest {rough_duration(spread.longest)}"
            plot.column("over" if spread.alarming else "wait", index, spread.longest / unit, tip)
            plot.mark("median", index, plot.y(spread.median / unit), tip)
    plot.limit(limit / unit)
    return plot


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    figure: str
    style: str = "wait"


def draw_bars(picture: Picture, bars: Sequence[Bar], limit: float = 0) -> None:
    """A row for each bar, with its figure written out. The limit is drawn only if a bar reaches a quarter of it."""
    left, max_width, top = LEFT + 42, 150, picture.bottom + 8
    highest = max(bar.value for bar in bars) or 1
    shows_limit = 0 < limit <= highest * 4
    highest = max(highest, limit) if shows_limit else highest
    picture.bottom = top
    for bar in bars:
        picture.text(bar.label, LEFT, picture.bottom + 12, "strong")
        if bar.value:
            picture.box(bar.style, left, picture.bottom + 3, max(max_width * bar.value / highest, 1.5), 11)
        picture.paragraph(bar.figure, "bad" if bar.style == "over" else "", left + max_width + 8)
        picture.bottom += 3
    picture.line("axis", left, top, left, picture.bottom)
    if shows_limit:
        x = left + max_width * limit / highest
        picture.line("limit", x, top, x, picture.bottom)
        picture.bottom += 12
        picture.text("limit", x, picture.bottom - 1, "middle")

"""The state of each recent day of one stream, and how it is drawn as a row of cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from enum import StrEnum
from itertools import groupby
from typing import Self

from sellerflow.core.days import DAY, Window, describe_days, last_days, start_of
from sellerflow.pictures.charts import label_columns
from sellerflow.pictures.drawing import LEFT, RIGHT, Picture, date_labels
from sellerflow.warehouse.coverage import Coverage

_ROW_LEFT, _ROW_HEIGHT = LEFT + 24, 14
# The maximum is longer than Reporting v3 keeps any report, so that a day which was just lost is still in view.
_MIN_DAYS, _MAX_DAYS = 14, 105


class DayState(StrEnum):
    """The values are classes of pictures.css."""

    LOADED = "loaded"
    NO_SPEND = "idle"
    MISSING = "missing"
    LOST = "lost"
    NOT_DUE = "undue"
    """Before the stream's history, or so recent that the next night will still load it in time."""


LEGEND = {
    DayState.LOADED: "loaded",
    DayState.NO_SPEND: "no spend",
    DayState.MISSING: "missing",
    DayState.LOST: "lost for good",
    DayState.NOT_DUE: "not due, or before the history",
}


@dataclass(frozen=True)
class Calendar:
    days: Mapping[date, DayState]
    missing: tuple[date, ...]
    lost: tuple[date, ...]
    """`missing` and `lost` also hold days that are too old to be in `days`."""

    @classmethod
    def of(
        cls,
        coverage: Coverage,
        window: Window,
        backfill_window: Window,
        zone: tzinfo,
        grace: timedelta,
        now: datetime,
        no_spend: Sequence[date] = (),
    ) -> Self:
        # The seller could not spend on a product before the day on which Amazon last refused it.
        first = coverage.refused_at.astimezone(zone).date() if coverage.refused_at else date.min
        gaps = coverage.missing(backfill_window & Window(first, date.max))
        missing = [day for day in gaps if now - start_of(day + DAY, zone) > grace]
        lost = coverage.missing(Window(max(first, coverage.tracked_from), backfill_window.start - DAY))
        days = dict.fromkeys(window, DayState.LOADED)
        for state, its_days in (
            (DayState.NOT_DUE, coverage.missing(window)),
            (DayState.NO_SPEND, [*no_spend, *(day for day in coverage.missing(window) if day < first)]),
            (DayState.MISSING, missing),
            (DayState.LOST, lost),
        ):
            days.update({day: state for day in its_days if day in window})
        return cls(days, tuple(missing), tuple(lost))

    @property
    def gap_lines(self) -> list[tuple[str, str]]:
        """A line of text, with its style, for each kind of gap."""
        kinds = (("Missing", self.missing, "bad"), ("Lost", self.lost, ""))
        return [(f"{kind} {describe_days(days, 2)}", style) for kind, days, style in kinds if days]


def calendar_window(streams: Iterable[Coverage], end: date) -> Window:
    """The days to draw: from the oldest that any of the streams tracks or has loaded, within limits."""
    start = min(day for each in streams for day in (each.tracked_from, *(run.start for run in each.covered)))
    return last_days(min(max(len(Window(start, end)), _MIN_DAYS), _MAX_DAYS), end)


def draw_calendars(
    title: str, rows: Sequence[tuple[str, Calendar, str]], no_gaps: str = "No gaps"
) -> Picture:
    """Each row is a label, a calendar and a caption. A gap that all the rows have is named once, at the top."""
    picture, gaps = Picture(title), [calendar.gap_lines for _, calendar, _ in rows]
    shared_gaps = [gap for gap in gaps[0] if all(gap in others for others in gaps)]
    for text, style in shared_gaps if any(gaps) else [(no_gaps, "")]:
        picture.paragraph(text, style)
    for label, calendar, caption in rows:
        _draw_row(picture, label, calendar)
        if caption:
            picture.paragraph(caption, x=_ROW_LEFT)
        for text, style in (gap for gap in calendar.gap_lines if gap not in shared_gaps):
            picture.paragraph(text, style, _ROW_LEFT)
    picture.bottom += 3
    days = list(calendar.days)
    label_columns(picture, date_labels(days), _ROW_LEFT, (RIGHT - _ROW_LEFT) / len(days))
    return picture


def _draw_row(picture: Picture, label: str, calendar: Calendar) -> None:
    top, x, step = picture.bottom + 5, float(_ROW_LEFT), (RIGHT - _ROW_LEFT) / len(calendar.days)
    picture.text(label, LEFT, top + 11, "strong")
    for state, run in groupby(calendar.days, calendar.days.__getitem__):
        days = list(run)
        tip = f"{label} {Window(days[0], days[-1])}: {LEGEND[state]}".strip()
        picture.mark(state, x, top, step * len(days), _ROW_HEIGHT, tip)
        x += step * len(days)
    # One dashed stroke cuts the whole row into days.
    middle, gap = top + _ROW_HEIGHT / 2, min(step / 8, 1)
    cuts = picture.add("line", "cuts", x1=_ROW_LEFT, y1=middle, x2=RIGHT, y2=middle)
    cuts.set("stroke-dasharray", f"0 {step - gap:.4f} {gap:.4f} 0")
    picture.bottom = top + _ROW_HEIGHT

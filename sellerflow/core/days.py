"""Ranges of days, and the choice of which days to request."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from sellerflow.core.text import counted
from sellerflow.errors import BadInput

DAY = timedelta(days=1)


@dataclass(frozen=True, order=True)
class Window:
    """The days from `start` to `end`, both included."""

    start: date
    end: date

    def __iter__(self) -> Iterator[date]:
        return (self.start + DAY * offset for offset in range(len(self)))

    def __len__(self) -> int:
        return max((self.end - self.start).days + 1, 0)

    def __contains__(self, day: object) -> bool:
        return isinstance(day, date) and self.start <= day <= self.end

    def __and__(self, other: "Window") -> "Window":
        """The days in both. The result is empty, and so false, when they share none."""
        return Window(max(self.start, other.start), min(self.end, other.end))

    def __str__(self) -> str:
        return str(self.start) if self.start == self.end else f"{self.start} to {self.end}"


def last_days(count: int, end: date) -> Window:
    return Window(end - DAY * (count - 1), end)


def plan_windows(days: Iterable[date], max_days: int) -> list[Window]:
    """Cover `days` with the fewest windows of at most `max_days` days, newest first.

    A window may span days that were not asked for, since reading a day again does no harm.
    """
    windows: list[Window] = []
    for day in sorted(set(days), reverse=True):
        if windows and (windows[-1].end - day).days < max_days:
            windows[-1] = Window(day, windows[-1].end)
        else:
            windows.append(Window(day, day))
    return windows


def days_to_reread(recent: Window, requested_at: Mapping[date, datetime], zone: tzinfo) -> set[date]:
    """The recent days, and any older day that missed nights left with a reading from before it stopped changing."""
    return {*recent, *_read_within(len(recent), requested_at, zone)}


def weekly_reread_days(
    requested_at: Mapping[date, datetime], restated_days: int, zone: tzinfo, now: datetime
) -> set[date]:
    """The days last read while Amazon could still restate them, once any of those readings is a week old."""
    provisional = _read_within(restated_days, requested_at, zone)
    # 6.5 days and not 7, so that the seventh night counts even if it starts a minute early.
    return provisional if any(now - requested_at[day] > DAY * 6.5 for day in provisional) else set()


def _read_within(age: int, requested_at: Mapping[date, datetime], zone: tzinfo) -> set[date]:
    return {day for day, at in requested_at.items() if (at.astimezone(zone).date() - day).days < age}


def consecutive_runs(days: Iterable[date]) -> list[Window]:
    """Group consecutive days into windows, oldest first."""
    found: list[Window] = []
    for day in sorted(set(days)):
        if found and found[-1].end + DAY == day:
            found[-1] = Window(found[-1].start, day)
        else:
            found.append(Window(day, day))
    return found


def describe_days(days: Iterable[date], limit: int = 3) -> str:
    """Name days for a message: `9 days (2026-03-01 to 2026-03-09)`."""
    found = consecutive_runs(days)
    named = ", ".join(map(str, found[:limit])) + (", ..." if len(found) > limit else "")
    return f"{counted(sum(map(len, found)), 'day')} ({named})"


def start_of(day: date, zone: tzinfo) -> datetime:
    """When `day` begins in `zone`. In UTC, so that adding to it is not skewed by daylight saving."""
    return datetime.combine(day, time(), zone).astimezone(UTC)


def requested_range(start: date | None, end: date | None) -> Window | None:
    """The window between a user's start and end dates. None if they gave neither."""
    if start is None and end is None:
        return None
    if start is None or end is None:
        raise BadInput("give both a start and an end date, or neither")
    if start > end:
        raise BadInput(f"the start date {start} is after the end date {end}")
    return Window(start, end)

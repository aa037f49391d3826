"""Durations as people write and read them."""

import re
from datetime import timedelta

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_PART = re.compile(rf"({_NUMBER})\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)\s*")
_MAX_DURATION = timedelta(days=3650)


def parse_duration(value: object) -> timedelta:
    """Read seconds, or text such as `30m`, `26 hours` or `1h30m`."""
    if isinstance(value, timedelta):
        return value
    text = (f"{value:f}" if isinstance(value, float) else str(value)).strip().lower()
    if re.fullmatch(_NUMBER, text):
        text += "s"
    if not text or _PART.sub("", text):
        raise ValueError('must be a number of seconds, or text such as "30m" or "26h"')
    seconds = sum(float(amount) * _UNITS[unit[0]] for amount, unit in _PART.findall(text))
    if seconds > _MAX_DURATION.total_seconds():
        raise ValueError("must be at most ten years")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """Write a duration exactly, in a form that `parse_duration` reads back."""
    seconds = duration.total_seconds()
    for unit in "hm":
        if seconds and seconds % _UNITS[unit] == 0:
            return f"{seconds // _UNITS[unit]:.0f}{unit}"
    return f"{seconds:f}".rstrip("0").rstrip(".") + "s"


def rough_duration(duration: timedelta) -> str:
    """Write a duration in one unit, for a message."""
    seconds = max(duration.total_seconds(), 0)
    for unit, size, minimum in (("days", 86400, 3), ("h", 3600, 2), ("min", 60, 2)):
        if seconds >= size * minimum:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"

"""The `[schedules]` table, and what follows from a cron expression."""

import re
from datetime import datetime, timedelta
from itertools import pairwise, takewhile
from typing import Annotated

from cronsim import CronSim, CronSimError
from pydantic import BeforeValidator

from sellerflow.settings.fields import Table

OFF = "off"

_TIME = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", re.ASCII)
# Numbers and names only. Cron libraries disagree on L, W and #.
_FIELD = re.compile(r"(?:[\d*,/-]|[a-z]{3})+", re.ASCII)
_FORMS = 'a time of day such as "06:00", a cron expression of five fields such as "20 * * * *", or "off"'
# Eight years hold two leap days, and so the longest pause of any expression in practice.
_FIRST_DAY, _LAST_DAY = datetime(2024, 1, 1), datetime(2032, 12, 31)  # noqa: DTZ001


def _schedule(value: object) -> str:
    text = " ".join(str(value).lower().split())
    if text in (OFF, "false"):
        return OFF
    if time := _TIME.fullmatch(text):
        return f"{int(time[2])} {int(time[1])} * * *"
    if len(text.split()) != 5 or not all(map(_FIELD.fullmatch, text.split())):
        raise ValueError(f"must be {_FORMS}")
    try:
        next(CronSim(text, _FIRST_DAY))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"{str(error).lower() or 'never comes due'}. It must be {_FORMS}") from None
    return text


Schedule = Annotated[str, BeforeValidator(_schedule)]


class Schedules(Table):
    nightly: Schedule = "0 6 * * *"
    """When the night runs: a time such as 06:00, a cron expression, or off. Read by sellerflow deploy."""
    backfill: Schedule = "20 * * * *"
    """The same for collecting late reports and healing gaps."""
    freshness: Schedule = "0 * * * *"
    """The same for the freshness check, which sends the alerts and the heartbeat."""
    inventory: Schedule = "0 * * * *"
    """The same for recording the stock source."""
    price: Schedule = "30 * * * *"
    """The same for recording the price source."""
    listing: Schedule = "45 * * * *"
    """The same for recording the listing source."""
    sender: Schedule = "2-59/5 * * * *"
    """The same for the feed sender."""
    audit: Schedule = "10 4 * * *"
    """The same for reading listings back."""


def is_schedule(cron: str) -> bool:
    """Whether the functions below understand a cron expression that did not come from the settings."""
    try:
        return _schedule(cron) != OFF
    except ValueError:
        return False


def runs_every_hour(cron: str) -> bool:
    """Such a schedule belongs in UTC. In a local zone, Prefect skips the hour that repeats in autumn."""
    parsed = CronSim(cron, _FIRST_DAY)
    return len(parsed.hours) == 24 and cron.split()[2:] == ["*"] * 3


def longest_gap(cron: str) -> timedelta:
    """The longest time between two runs. A local schedule's includes the hour that a clock change can add."""
    parsed = CronSim(cron, _FIRST_DAY)
    times = sorted(
        timedelta(hours=hour, minutes=minute) for hour in parsed.hours for minute in parsed.minutes
    )
    days_apart = timedelta(days=1)
    if (dates := cron.split()[2:]) != ["*"] * 3:
        days = takewhile(lambda day: day <= _LAST_DAY, CronSim(" ".join(["0", "0", *dates]), _FIRST_DAY))
        days_apart = max((b - a for a, b in pairwise(days)), default=_LAST_DAY - _FIRST_DAY)
    gap = max(b - a for a, b in pairwise([*times, times[0] + days_apart]))
    return gap if runs_every_hour(cron) else gap + timedelta(hours=1)

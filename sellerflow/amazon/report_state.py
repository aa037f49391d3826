"""The result of polling a report, in the same terms for every API that produces reports."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal


@dataclass(frozen=True)
class ReportState:
    status: Literal["queued", "done", "failed", "cancelled", "too large"]
    """`cancelled` can mean that there is no data, and also that the request was withdrawn."""
    created_at: datetime
    finished_at: datetime | None = None
    links: tuple[str, ...] = field(default=(), repr=False)
    """A signed link for each part of the report. They are secrets."""
    failure: str = ""
    warnings: tuple[tuple[str, str], ...] = ()
    """Each is a field and Amazon's code for what is wrong with it."""

    def queue_time(self, now: datetime) -> timedelta:
        return (self.finished_at or now) - self.created_at

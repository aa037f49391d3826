"""Decide each row's `as_of`: from its own cell, else from the caller, else from the file's modification time."""

from datetime import UTC, datetime, timedelta

from sellerflow.errors import BadInput
from sellerflow.feeds.model.change import LONG_AGO, Kind, Snapshot
from sellerflow.files.cells import is_blank, quote_cell
from sellerflow.files.dates import Calendar

CLOCK_SKEW = timedelta(minutes=5)
_JUST_BEFORE = timedelta(minutes=10)

AsOf = tuple[datetime, datetime | None]
"""A change's `as_of` and `earliest`."""


class AsOfResolver:
    """No `as_of` is later than now, because a value from the future would outrank every correction until then."""

    def __init__(
        self,
        snapshot: Snapshot,
        calendar: Calendar,
        *,
        now: datetime,
        given: datetime | str | None,
        saved: datetime | None = None,
    ) -> None:
        """`given` is the caller's time for rows without one, and `saved` is a file's modification time."""
        self._snapshot, self.calendar, self._now = snapshot, calendar, now.astimezone(UTC)
        wrong = saved is not None and (saved > now + CLOCK_SKEW or saved in snapshot.future_times)
        self._written = min(snapshot.future_times.get(saved, saved), self._now) if saved else self._now
        self._future = saved if wrong and given is None else None
        self._default_used, self._given = False, given
        self._default: AsOf = (self._written, LONG_AGO if self._future else None)
        if isinstance(given, str) and given.strip().lower() == "now":
            self._default = (self._now, None)
        elif given is not None:
            try:
                # The caller's clock may run ahead of ours. Its rows then count as from now.
                self._default = self._parse(given, lenient=saved is None and isinstance(given, datetime))
            except ValueError as error:
                raise BadInput(f"the as-of time {error}") from None

    def resolve(self, cell: object) -> AsOf:
        if not is_blank(cell):
            return self._parse(cell)
        self._default_used = True
        return self._default

    def _parse(self, cell: object, *, lenient: bool = False) -> AsOf:
        earlier, later = self.calendar.instants(cell)
        # When the clocks go back, a local time occurs twice. The time at which it was written may tell which.
        if later > self._written + CLOCK_SKEW:
            later = earlier
        elif later >= self._written - _JUST_BEFORE:
            earlier = later
        if later > self._now + CLOCK_SKEW and not lenient:
            zone = self.calendar.zone
            raise ValueError(f"{quote_cell(cell)} is in the future; a time with no offset is read in {zone}")
        return min(later, self._now), earlier if earlier < later else None

    def report(self, kind: Kind, *, any_rows: bool) -> None:
        """Add notes to the snapshot if rows relied on a file time from the future, or ignored the time given."""
        if self._future and self._default_used:
            self._snapshot.future_time = self._future
            if kind == "inventory":
                self._snapshot.notes.append(
                    f"The file's modification time, {self._future:%Y-%m-%d %H:%M} UTC, was in the future when it "
                    "was first read, so its age is unknown and it raises no quantity. Correct the clock of the "
                    "machine that writes it and save it again, or give an as_of column or --as-of."
                )
        if self._given is not None and any_rows and not self._default_used:
            self._snapshot.notes.append("Every row has its own as_of, so the time given was not used.")

"""What this machine remembers of an account's feeds outside the database, where a restore cannot put it back.

A machine that cannot write here relies on the marks in the database alone.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from sellerflow.feeds.change import LONG_AGO


@dataclass(frozen=True)
class LocalMarks:
    home: Path
    account: str

    def generation(self, token: str) -> int:
        """The count of the account's transactions that was last seen in the database that has this token."""
        return self._number(token)

    def keep_generation(self, token: str, generation: int) -> None:
        self._write(token, generation)

    def last_seen(self) -> datetime:
        """When this machine last changed the account's feeds."""
        return LONG_AGO + timedelta(microseconds=self._number("seen"))

    def keep_seen(self, moment: datetime) -> None:
        self._write("seen", (moment - LONG_AGO) // timedelta(microseconds=1))

    def was_paused(self) -> bool:
        return bool(self._number("paused"))

    def keep_paused(self, paused: bool) -> None:
        self._write("paused", int(paused))

    def _file(self, name: str) -> Path:
        return self.home / "feed-marks" / f"{self.account}.{name}"

    def _number(self, name: str) -> int:
        try:
            return int(self._file(name).read_text(encoding="ascii"))
        except (OSError, ValueError):
            return 0

    def _write(self, name: str, number: int) -> None:
        with suppress(OSError):
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file(name).parent.mkdir(exist_ok=True)
            # Of one width, so that two processes writing at once leave one of their numbers.
            self._file(name).write_text(f"{number:020}", encoding="ascii")

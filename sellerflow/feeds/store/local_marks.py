"""Small files in which this machine keeps an account's feed state, so that a database restore cannot reset it.

If the machine cannot write them, only the marks in the database can reveal a restore.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from sellerflow.feeds.model.change import LONG_AGO


@dataclass(frozen=True)
class LocalMarks:
    home: Path
    account: str

    def generation(self, token: str) -> int:
        """The account's transaction count, as this machine last saw it in the database that has this token."""
        # Match any account name, since another machine may have renamed the account.
        with suppress(OSError):
            return max(map(_read, self._folder.glob(f"*.{token}")), default=0)
        return 0

    def store_generation(self, token: str, generation: int) -> None:
        self._write(token, generation)

    def last_seen(self) -> datetime:
        """When this machine last changed the account's feeds."""
        return LONG_AGO + timedelta(microseconds=_read(self._file("seen")))

    def store_last_seen(self, moment: datetime) -> None:
        self._write("seen", (moment - LONG_AGO) // timedelta(microseconds=1))

    def was_paused(self) -> bool:
        return bool(_read(self._file("paused")))

    def store_paused(self, paused: bool) -> None:
        self._write("paused", int(paused))

    def move_to(self, account: str) -> None:
        """Follow a rename of the account. A file that already has the new name is newer, and is kept."""
        with suppress(OSError):
            for file in self._folder.glob(f"{self.account}.*"):
                if (moved := file.with_stem(account)).exists():
                    file.unlink()
                else:
                    file.rename(moved)

    @property
    def _folder(self) -> Path:
        return self.home / "feed-marks"

    def _file(self, name: str) -> Path:
        return self._folder / f"{self.account}.{name}"

    def _write(self, name: str, number: int) -> None:
        with suppress(OSError):
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(exist_ok=True)
            # A fixed width, so that two processes that write at once leave one whole number.
            self._file(name).write_text(f"{number:020}", encoding="ascii")


def _read(file: Path) -> int:
    try:
        return int(file.read_text(encoding="ascii"))
    except (OSError, ValueError):
        return 0

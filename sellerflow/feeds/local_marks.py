"""What this machine remembers of an account's feeds outside the database, where a restore cannot put it back.

A machine that cannot write here relies on the marks in the database alone.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class LocalMarks:
    home: Path
    account: str

    def generation(self, token: str) -> int:
        """The count of the account's transactions that was last seen in the database that has this token."""
        try:
            return int(self._file(token).read_text(encoding="ascii"))
        except (OSError, ValueError):
            return 0

    def keep_generation(self, token: str, generation: int) -> None:
        # Of one width, so that two processes writing at once leave one of their numbers.
        self._write(token, f"{generation:020}")

    def was_paused(self) -> bool:
        with suppress(OSError):
            return self._file("paused").exists()
        return False

    def keep_paused(self, paused: bool) -> None:
        if paused:
            self._write("paused", "")
        else:
            with suppress(OSError):
                self._file("paused").unlink()

    def _file(self, name: str) -> Path:
        return self.home / "feed-marks" / f"{self.account}.{name}"

    def _write(self, name: str, text: str) -> None:
        with suppress(OSError):
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file(name).parent.mkdir(exist_ok=True)
            self._file(name).write_text(text, encoding="ascii")

"""Read a file, and detect whether it changes while its rows are being used."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sellerflow.files import limits
from sellerflow.files.problems import InputError, Problem, Problems

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_MICROSECOND = (datetime(9000, 1, 1, tzinfo=UTC) - _EPOCH) // timedelta(microseconds=1)


class SavedFile:
    modified_at: datetime
    """Known once the file has been read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._version: tuple[int, ...] | None = None

    def read(self, problems: Problems) -> bytes:
        try:
            with self.path.open("rb") as file:
                status = os.fstat(file.fileno())
                # A pipe has no size, so the read is bounded too.
                data = (
                    file.read(limits.MAX_FILE_BYTES + 1) if status.st_size <= limits.MAX_FILE_BYTES else None
                )
                if stat.S_ISREG(status.st_mode):
                    self._version = _version(status)
        except OSError as error:
            problems.stop(None, f"it cannot be read: {error.strerror}")
        if data is None or len(data) > limits.MAX_FILE_BYTES:
            problems.stop(None, f"the file is larger than {limits.MAX_FILE_BYTES // limits.MB} MB; split it")
        microseconds = min(max(status.st_mtime_ns // 1000, 0), _LAST_MICROSECOND)
        self.modified_at = _EPOCH + timedelta(microseconds=microseconds)
        return data

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Raise at the end if the file has changed. That error replaces any other, which it probably caused."""
        try:
            yield
        except InputError:
            self._check()
            raise
        self._check()

    def _check(self) -> None:
        try:
            same = self._version is None or self._version == _version(self.path.stat())
        except OSError:
            same = False
        if not same:
            cause = "it changed while it was being read; try again once it has been saved in full"
            raise InputError(str(self.path), [Problem(None, None, cause)]) from None


def _version(status: os.stat_result) -> tuple[int, ...]:
    # A copy that keeps the size and the modification time still changes the ctime.
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

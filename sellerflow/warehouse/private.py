"""The private Postgres that serves as the warehouse when no `database_url` is set.

It has no TCP port. Its socket lies inside a folder that only this user can enter, which is its whole
access control. It starts on demand and stays up, so that commands, workers and the user's own queries
can share it.
"""

import errno
import fcntl
import hashlib
import os
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from urllib.parse import quote

from sellerflow.core.durations import format_duration
from sellerflow.errors import WarehouseError, WarehouseUnavailable
from sellerflow.warehouse.programs import PROGRAM_TIMEOUT, Programs, find_programs, server_user

_SOCKET = ".s.PGSQL.5432"
_MAX_SOCKET_PATH = 100
_CONFIGURATION = """
listen_addresses = ''
port = 5432
unix_socket_directories = '.'
unix_socket_permissions = 0700
max_wal_size = 2GB
log_checkpoints = off
"""


class PrivatePostgres:
    def __init__(self, home: Path) -> None:
        self._folder = home / "postgres"
        self.data = self._folder / "data"

    def start(self) -> str:
        """Create the cluster if it is missing, start it if it is down, and return its URL."""
        with self._locked():
            if not self.is_running():
                if not self.data.exists():
                    self._create()
                if failure := self._pg_ctl("start", "--log", "{data}/server.log"):
                    raise WarehouseError(
                        f"the private Postgres did not start ({failure}). See {self.data / 'server.log'}"
                    )
            return f"postgresql://sellerflow@/postgres?host={quote(str(self._socket_folder()))}&port=5432"

    def stop(self) -> None:
        """Stop the server if it is up. The data stays."""
        if not self.data.exists():
            return
        with self._locked():
            if self.is_running() and (failure := self._pg_ctl("stop", "--mode", "fast")):
                raise WarehouseError(f"the private Postgres did not stop ({failure})")
            if (link := self._socket_folder()) != self.data:
                link.unlink()

    def exists(self) -> bool:
        return self.data.exists()

    def is_running(self) -> bool:
        if not self.data.exists():
            return False
        with socket.socket(socket.AF_UNIX) as probe:
            # A frozen server's queue of connections fills up, and a blocking call would then never return.
            probe.setblocking(False)
            return probe.connect_ex(str(self._socket_folder() / _SOCKET)) in (0, errno.EAGAIN)

    def programs(self) -> Programs:
        """The programs of the Postgres version that created the cluster."""
        return find_programs(int((self.data / "PG_VERSION").read_text()))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _ensure_private_folder(self._folder)
            with (self._folder / "lock").open("w") as lock:
                _lock(lock)
                yield
        except OSError as error:
            raise WarehouseError(
                f"cannot keep the private Postgres in {self._folder}: {error.strerror}. "
                "Set SELLERFLOW_HOME to a folder that you can write to"
            ) from None

    def _create(self) -> None:
        programs = find_programs()
        # Build it in a temporary folder and then move it, so that a kill cannot leave half a cluster.
        temporary = self._folder / "draft"
        shutil.rmtree(temporary, ignore_errors=True)
        temporary.mkdir(mode=0o700)
        if user := server_user():
            os.chown(temporary, user.pw_uid, user.pw_gid)
        options = ("--username=sellerflow", "--auth=trust", "--encoding=UTF8", "--locale=C")
        if failure := programs.run_on(temporary, "initdb", *options):
            raise WarehouseError(f"the private Postgres could not be created ({failure})")
        with (temporary / "postgresql.conf").open("a") as configuration:
            configuration.write(_CONFIGURATION)
        temporary.rename(self.data)

    def _pg_ctl(self, *arguments: str) -> str:
        return self.programs().run_on(self.data, "pg_ctl", "--wait", "--timeout=300", *arguments)

    def _socket_folder(self) -> Path:
        """The data folder, or a short link to it where its path does not fit a socket's address."""
        if len(bytes(self.data / _SOCKET)) <= _MAX_SOCKET_PATH and "," not in str(self.data):
            return self.data
        links = Path(f"/tmp/sellerflow-{os.geteuid()}")
        _ensure_private_folder(links)
        link = links / hashlib.sha256(bytes(self.data)).hexdigest()[:16]
        if not link.is_symlink():
            link.symlink_to(self.data)
        return link


def _lock(file: TextIO) -> None:
    deadline = time.monotonic() + PROGRAM_TIMEOUT.total_seconds()
    while time.monotonic() < deadline:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
    raise WarehouseUnavailable(
        f"another command has been starting or stopping the private Postgres for {format_duration(PROGRAM_TIMEOUT)}",
        f"End the process that has {file.name} open",
    )


def _ensure_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise WarehouseError(
            f"{folder} guards the private Postgres, so it must be a folder of yours that nobody else can "
            f"enter. Run `chmod 700 {folder}` as its owner, or set SELLERFLOW_HOME to another place"
        )

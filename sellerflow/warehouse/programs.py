"""Find the machine's PostgreSQL programs, and run them as a user that Postgres accepts."""

import os
import pwd
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from sellerflow.core.durations import format_duration
from sellerflow.errors import WarehouseError

PROGRAM_TIMEOUT = timedelta(minutes=6)
"""Longer than the five minutes that pg_ctl is given, so that its own message comes first."""

MIN_POSTGRES = 15
_PACKAGE_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
)


def server_user() -> pwd.struct_passwd | None:
    """The user to run the server as when the caller is root, since Postgres refuses root. Otherwise None."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


@dataclass(frozen=True)
class Programs:
    folder: Path

    def major(self) -> int:
        found = re.search(r"\) (\d+)", self._run("postgres", ["--version"]).stdout)
        return int(found[1]) if found else 0

    def run_on(self, data: Path, name: str, *arguments: str) -> str:
        """Run a program on a data folder, which replaces `{data}` in its arguments. Returns its error, or ""."""
        handle = os.open(data, os.O_RDONLY)
        try:
            # The server's user cannot enter root's folders, so it reaches the data through an open handle.
            # Other callers use ".", which keeps special characters in the path out of the shell that pg_ctl runs.
            where, cwd = (f"/proc/self/fd/{handle}", Path("/")) if server_user() else (".", data)
            filled = [argument.format(data=where) for argument in ("--pgdata={data}", *arguments)]
            result = self._run(name, filled, cwd, [handle])
        finally:
            os.close(handle)
        return "" if result.returncode == 0 else " ".join(result.stderr.split()) or "no reason given"

    def _run(
        self, name: str, arguments: list[str], cwd: Path = Path("/"), handles: Sequence[int] = ()
    ) -> subprocess.CompletedProcess[str]:
        user = server_user()
        try:
            return subprocess.run(
                [self.folder / name, *arguments],
                cwd=cwd,
                pass_fds=handles,
                # Drop PGPORT, PGDATA and the like, which are meant for the user's other databases.
                env={"PATH": os.defpath, "LC_ALL": "C"},
                user=user and user.pw_uid,
                group=user and user.pw_gid,
                extra_groups=user and [],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                start_new_session=True,
                timeout=PROGRAM_TIMEOUT.total_seconds(),
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise WarehouseError(
                f"{self.folder / name} did not end within {format_duration(PROGRAM_TIMEOUT)}",
                "Check that the machine's disk still answers",
            ) from None


def find_programs(major: int | None = None) -> Programs:
    """The first installation of version 15 or newer. An existing cluster needs exactly its own `major`."""
    permission_note = ""
    for folder in _candidates():
        try:
            found = Programs(folder).major()
        except PermissionError:
            permission_note = (
                f" Those in {folder} are closed to other users, and Postgres will not run as root."
            )
            continue
        if found == major if major else found >= MIN_POSTGRES:
            return Programs(folder)
    wanted = f"{major}, which made the private database," if major else f"{MIN_POSTGRES} or newer"
    apt, conda = (f"postgresql-{major}", f"postgresql={major}") if major else ("postgresql", "postgresql")
    raise WarehouseError(
        f"PostgreSQL {wanted} is not installed.{permission_note} Install it with `sudo apt-get install {apt}`, "
        f"`brew install postgresql@{major or 17}` or `conda install -c conda-forge {conda}`; "
        "or set database_url to a server of your own"
    )


def _candidates() -> Iterator[Path]:
    folders = [Path(folder) for folder in os.get_exec_path()]
    for pattern in _PACKAGE_FOLDERS:
        folders += sorted(Path("/").glob(pattern), reverse=True)
    folders += [Path(prefix, "bin") for prefix in (os.environ.get("CONDA_PREFIX"), sys.prefix) if prefix]
    for folder in folders:
        if all(os.access(folder / name, os.X_OK) for name in ("postgres", "initdb", "pg_ctl")):
            yield (folder / "postgres").resolve().parent

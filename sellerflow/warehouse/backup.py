"""Back up and restore the private Postgres, with the pg_dump and pg_restore of its own installation."""

import os
import subprocess
from contextlib import aclosing
from datetime import timedelta
from pathlib import Path

from sellerflow.core.atomic_files import atomic_write
from sellerflow.core.durations import format_duration
from sellerflow.core.threads import run_blocking
from sellerflow.errors import BadInput, WarehouseError
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.private import PrivatePostgres
from sellerflow.warehouse.server import LOCK_WAIT
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_MAGIC = b"PGDMP"
_CHECK_EVERY = timedelta(seconds=5)
_MAX_DURATION = timedelta(hours=12)


def back_up(server: PrivatePostgres, file: Path) -> None:
    """Write one consistent snapshot. An earlier backup at `file` stays until the new one is whole."""
    if not server.exists():
        raise BadInput(
            f"there is no private Postgres in {server.data.parent} to back up. Check SELLERFLOW_HOME"
        )
    try:
        if file.exists() and not _is_backup(file):
            raise BadInput(f"{file} exists and is not a backup. Name another file")
        with atomic_write(file) as temporary:
            _run(
                server,
                "pg_dump",
                "--format=custom",
                f"--lock-wait-timeout={LOCK_WAIT.seconds}s",
                f"--file={temporary}",
            )
    except OSError as error:
        raise BadInput(f"cannot write {file}: {error.strerror}") from None


def restore(server: PrivatePostgres, file: Path) -> None:
    """Fill an empty private Postgres, in one transaction."""
    try:
        if not _is_backup(file):
            raise BadInput(
                f"{file} is not a backup made by `sellerflow db backup` or `pg_dump --format=custom`"
            )
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None
    if _has_tables(server.start()):
        raise BadInput(
            "the private Postgres already has tables, and a restore never overwrites them. "
            f"Run `sellerflow db stop`, move the folder {server.data.parent} aside, and restore again"
        )
    _run(server, "pg_restore", "--single-transaction", "--no-owner", "--no-privileges", str(file.absolute()))


def _is_backup(file: Path) -> bool:
    if file.exists() and not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(len(_MAGIC)) == _MAGIC


def _run(server: PrivatePostgres, name: str, *arguments: str) -> None:
    url = server.start()
    program = server.programs().folder / name
    if not program.exists():
        raise WarehouseError(f"{program} is missing. Install PostgreSQL's client programs of that version")
    # Run as the caller, even root. The user that runs the server for root could reach neither the socket nor the file.
    with subprocess.Popen(
        [program, f"--dbname={url}", *arguments],
        env={"PATH": os.defpath, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as process:
        try:
            stderr = _wait_for_exit(process, name, url)
        finally:
            process.kill()
    if process.returncode:
        raise WarehouseError(f"{name} failed, and nothing was changed ({' '.join(stderr.split())[:400]})")


def _wait_for_exit(process: subprocess.Popen[str], name: str, url: str) -> str:
    """Wait for as long as the server answers, up to a limit. Returns the program's error output."""
    for _ in range(_MAX_DURATION // _CHECK_EVERY):
        try:
            return process.communicate(timeout=_CHECK_EVERY.total_seconds())[1]
        except subprocess.TimeoutExpired:
            _has_tables(url)  # Any query will do: it raises if the server has frozen.
    raise WarehouseError(
        f"{name} did not end within {format_duration(_MAX_DURATION)}, and nothing was changed"
    )


def _has_tables(url: str) -> bool:
    async def ask() -> bool:
        async with aclosing(Warehouse(url)) as warehouse:
            return bool(await warehouse.fetch(_SQL["any_table"]))

    return run_blocking(ask())

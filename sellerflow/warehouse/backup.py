"""Back up and restore the private Postgres, with the programs that run it, wherever they are installed."""

import os
import subprocess
from pathlib import Path

from sellerflow.drafts import replacing
from sellerflow.errors import BadInput, WarehouseError
from sellerflow.warehouse.connection import read_query
from sellerflow.warehouse.private import PrivatePostgres
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_MAGIC = b"PGDMP"


def back_up(server: PrivatePostgres, file: Path) -> None:
    """Write one consistent snapshot. An earlier backup at `file` stays until the new one is whole."""
    if not server.exists():
        raise BadInput(
            f"there is no private Postgres in {server.data.parent} to back up. Check SELLERFLOW_HOME"
        )
    try:
        if file.exists() and not _is_backup(file):
            raise BadInput(f"{file} exists and is not a backup. Name another file")
        with replacing(file) as draft:
            _run(server, "pg_dump", "--format=custom", f"--file={draft}")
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
    if list(read_query(server.start(), _SQL["any_table"].as_string())):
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
    # As the caller, even root: the server's stand-in user could reach neither the socket nor the file.
    result = subprocess.run(
        [program, f"--dbname={url}", *arguments],
        env={"PATH": os.defpath, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode:
        raise WarehouseError(
            f"{name} failed, and nothing was changed ({' '.join(result.stderr.split())[:400]})"
        )

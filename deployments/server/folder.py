"""The folder of the server that `sellerflow up` starts, and how other commands find that server."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sellerflow.errors import BadInput
from sellerflow.settings import Settings


def local_login(settings: Settings) -> str:
    """The USER:PASSWORD of the server of `up`, or an empty string if it has none."""
    password = settings.server.password
    return os.environ.get("PREFECT_SERVER_API_AUTH_STRING") or (
        f"admin:{password.get_secret_value()}" if password else ""
    )


@contextmanager
def lock_server_folder(home: Path, port: int) -> Iterator[Path]:
    """Lock the folder against a second `up`, and write the server's port in the lock file."""
    folder = home / "server"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        lock = _lock_file(home).open("a")
    except OSError as error:
        raise BadInput(
            f"cannot write to {folder}: {error.strerror}. Set SELLERFLOW_HOME to another place"
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"`sellerflow up` is already running for {home}") from None
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            raise BadInput(
                f"cannot use port {port}: {os.strerror(error.errno or 0)}. Choose one with --port"
            ) from None
        lock.truncate(0)
        print(port, file=lock, flush=True)
        yield folder


def running_server(home: Path) -> str | None:
    """The address of the server of `up`, or None if `up` is not running."""
    with suppress(OSError), _lock_file(home).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            if port := lock.read().strip():
                return f"http://127.0.0.1:{port}"
    return None


def is_local_server(home: Path, api_url: str) -> bool:
    """Whether `up` listens at this address. No other server may be sent its password."""
    address = running_server(home)
    return bool(address) and api_url.lower().replace("//localhost:", "//127.0.0.1:").startswith(f"{address}/")


def _lock_file(home: Path) -> Path:
    return home / "server" / "lock"

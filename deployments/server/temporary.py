"""The process of a command's temporary Prefect server. Argument: the file descriptor of its listening socket.

It stops when its standard input closes, so that a command which is killed does not leave it running.
"""

import fcntl
import gc
import os
import signal
import socket
import sys
import threading
from pathlib import Path

import uvicorn


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Servers start one at a time, because two that migrate the same database break each other."""
        (home := Path(os.environ["PREFECT_HOME"])).mkdir(mode=0o700, exist_ok=True)
        with (home / "start.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            await super().startup(sockets)


def _stop_when_input_closes() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_when_input_closes, daemon=True).start()
    # Importing the server makes many objects and hardly any garbage.
    gc.disable()
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    gc.freeze()
    gc.enable()
    # Without the protocol's number, asyncio would leave Nagle's algorithm on.
    listener = socket.socket(proto=socket.IPPROTO_TCP, fileno=int(sys.argv[1]))
    _Server(uvicorn.Config(app, log_level="error", lifespan="on")).run([listener])

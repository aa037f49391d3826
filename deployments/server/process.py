"""Starting and stopping a command's temporary Prefect server, and exiting a process that has loaded Prefect."""

import atexit
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from deployments.output import terminal

# Prefect's own launcher would first import the whole server into this process, which takes two seconds.
_PROGRAM = ("-P", "-m", "deployments.server.temporary")
_MAX_START_SECONDS = 180
_MAX_STOP_SECONDS = 5
_started: list[subprocess.Popen[bytes]] = []


def start_temporary_server() -> str:
    """Start the server, and return its API's address. It ignores Ctrl-C, so that it can store the run's last states.

    The server inherits the signal mask of the calling thread, which must not be the main one.
    """
    import httpx

    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGHUP))
    atexit.register(stop_temporary_server)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, *_PROGRAM, str(listener.fileno())]
        environment = os.environ | {"PREFECT_UI_ENABLED": "0"}
        _started.append(
            subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, pass_fds=[listener.fileno()])
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
    timeout = float(os.environ.get("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS") or _MAX_START_SECONDS)
    # The call waits in the socket's backlog until the server is ready, and fails if the server dies.
    httpx.get(f"{url}/health", timeout=timeout, trust_env=False).raise_for_status()
    return url


def is_temporary_server() -> bool:
    return bool(_started)


def stop_temporary_server() -> None:
    while _started:
        server = _started[-1]
        server.terminate()
        try:
            server.communicate(timeout=_MAX_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()
        _started.pop()


@contextmanager
def exit_without_shutdown() -> Iterator[None]:
    """Wrap a whole command. When it has finished, skip Python's shutdown if Prefect was loaded.

    Prefect's exit handlers would retry a dead server for many minutes, and a thread that is inside an extension
    module during that shutdown can abort the process.
    """
    try:
        yield
    except SystemExit as end:
        if "prefect" not in sys.modules:
            raise
        try:
            stop_temporary_server()
            # An abandoned thread may still be showing a spinner, which hides the cursor.
            terminal.err.show_cursor()
            sys.stdout.flush()
        finally:
            os._exit(int(end.code or 0))

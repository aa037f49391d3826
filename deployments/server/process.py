"""Starting and stopping a command's temporary Prefect server, and exiting a process that has loaded Prefect."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from deployments.output import terminal


def start_temporary_server() -> str:
    """Start the server, and return its API's address. It ignores Ctrl-C, so that it can store the run's last states.

    The server inherits the signal mask of the calling thread, which must not be the main one.
    """
    from prefect.server.api.server import SubprocessASGIServer

    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGHUP))
    server = SubprocessASGIServer()
    server.start()
    return server.api_url


def is_temporary_server() -> bool:
    module = sys.modules.get("prefect.server.api.server")
    return bool(module and module.SubprocessASGIServer().port)


def stop_temporary_server() -> None:
    # Ctrl-C may have come while the module was still being imported.
    if server := getattr(sys.modules.get("prefect.server.api.server"), "SubprocessASGIServer", None):
        server().stop()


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

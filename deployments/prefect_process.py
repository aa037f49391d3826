"""Prefect inside a command's process: starting its temporary server, and getting away from it at the end."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from deployments import terminal

_PARTING_SECONDS = 45
_UNWINDING_SECONDS = 3


def start_temporary_server() -> None:
    """Start it deaf to the terminal's Ctrl-C, so that it can still take the run's last states.

    The server inherits the signal mask of the calling thread, which must not be the main one.
    """
    from prefect.server.api.server import SubprocessASGIServer

    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGHUP))
    SubprocessASGIServer().start()


def stop_temporary_server(*, drain: bool = True) -> None:
    """Stop it now, rather than when the process exits."""
    if "prefect.server.api.server" in sys.modules:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.server.api.server import SubprocessASGIServer

        if drain:
            APILogWorker.drain_all(timeout=10)
            EventsWorker.drain_all(timeout=10)
        SubprocessASGIServer().stop()


@contextmanager
def heeding_sigterm() -> Iterator[None]:
    """Around a flow: cancel it if it outlives a SIGTERM.

    Prefect's handler raises in whatever code is running, and asyncio swallows that in a callback or a
    background task. The event loop hears of a signal whichever handler is installed.
    """
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    timers: list[asyncio.TimerHandle] = []

    def insist() -> None:
        if task and not task.cancelling():
            task.cancel()

    before = signal.getsignal(signal.SIGTERM)
    loop.add_signal_handler(
        signal.SIGTERM, lambda: timers.append(loop.call_later(_UNWINDING_SECONDS, insist))
    )
    try:
        yield
    finally:
        loop.remove_signal_handler(signal.SIGTERM)
        signal.signal(signal.SIGTERM, before)
        for timer in timers:
            timer.cancel()
        if timers:
            sys.exit(128 + signal.SIGTERM)


@contextmanager
def leaving_prefect() -> Iterator[None]:
    """Around a whole command: SIGTERM during a flow ends it as at any other time, and its exit is bounded."""
    try:
        yield
    except SystemExit as end:
        _bound_the_exit(int(end.code or 0))
        raise
    except BaseException as error:
        errors = sys.modules.get("prefect.exceptions")
        if not (errors and isinstance(error, errors.TerminationSignal)):
            raise
        _bound_the_exit(status := 128 + signal.SIGTERM)
        sys.exit(status)


def _bound_the_exit(status: int) -> None:
    """At exit, Prefect tries each unsent event on a dead server for seconds, which adds up to many minutes."""

    def give_up() -> None:
        try:
            terminal.warn("the Prefect server did not take this run's last logs and events")
            stop_temporary_server(drain=False)
            sys.stdout.flush()
        finally:
            os._exit(status)

    if "prefect" in sys.modules:
        timer = threading.Timer(_PARTING_SECONDS, give_up)
        timer.daemon = True
        timer.start()

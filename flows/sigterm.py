"""Ending a deployment's run on SIGTERM, wherever in the event loop the signal lands."""

import asyncio
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from prefect.exceptions import TerminationSignal

_GRACE_SECONDS = 3


@contextmanager
def cancel_on_sigterm() -> Iterator[None]:
    """Around a flow's body: cancel it if it outlives a SIGTERM.

    Prefect's handler raises in whatever code is running, and asyncio swallows that in a callback or a
    background task. The event loop hears of a signal whichever handler is installed.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    timers: list[asyncio.TimerHandle] = []

    def cancel_flow() -> None:
        if task and not task.cancelling():
            task.cancel()

    prefect_handler = signal.getsignal(signal.SIGTERM)
    loop.add_signal_handler(
        signal.SIGTERM, lambda: timers.append(loop.call_later(_GRACE_SECONDS, cancel_flow))
    )
    # A run agrees to be cancelled from the UI only while Prefect's handler is the one installed.
    signal.signal(signal.SIGTERM, prefect_handler)
    try:
        yield
    finally:
        loop.remove_signal_handler(signal.SIGTERM)
        signal.signal(signal.SIGTERM, prefect_handler)
        for timer in timers:
            timer.cancel()
        if timers:
            raise TerminationSignal(signal.SIGTERM)

"""End a deployment's run on SIGTERM, whatever the event loop is running when the signal arrives."""

import asyncio
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from prefect.exceptions import TerminationSignal

_GRACE_SECONDS = 3


@contextmanager
def cancel_on_sigterm() -> Iterator[None]:
    """Cancel the flow's body if it is still running a few seconds after a SIGTERM.

    Prefect's handler raises an exception in whatever code is running. In a callback or a background task, asyncio
    swallows it. The event loop learns of the signal through its wakeup socket, whichever handler is installed.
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
    # Put Prefect's handler back: a run accepts a cancellation from the UI only while that one is installed.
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

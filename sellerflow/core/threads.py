"""Crossing between blocking and async code."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


def start_daemon_thread(work: Callable[[], T]) -> Future[T]:
    """Start blocking work in a thread. Unlike an executor's thread, one that hangs does not keep the process alive."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


async def run_in_daemon_thread(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(start_daemon_thread(work))


async def run_in_own_thread(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, for work that may wait long. That has only a few threads, and DNS needs them too."""
    thread = ThreadPoolExecutor(1)
    try:
        return await asyncio.get_running_loop().run_in_executor(thread, copy_context().run, work)
    finally:
        thread.shutdown(wait=False)


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but it also works in a thread that has a running loop. It blocks that loop until done."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(copy_context().run, asyncio.run, work).result()
    return asyncio.run(work)

"""Stop waiting for a source that hangs, as a query does behind a lock."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextvars import copy_context
from datetime import timedelta
from itertools import islice
from threading import Thread
from typing import TypeVar

from sellerflow.core.durations import format_duration
from sellerflow.errors import Transient

T = TypeVar("T")

_CHUNK_ROWS = 5000


def with_deadline(limit: timedelta, rows: Iterator[T]) -> Iterator[T]:
    """The same rows, or an error once `limit` has passed. This blocks, so iterate it in a thread."""
    deadline, context = time.monotonic() + limit.total_seconds(), copy_context()

    def fill(chunk: Future[list[T]]) -> None:
        try:
            chunk.set_result(list(islice(rows, _CHUNK_ROWS)))
        except Exception as error:
            chunk.set_exception(error)

    while True:
        chunk: Future[list[T]] = Future()
        # A database driver's call cannot be interrupted. In a daemon thread, it does not keep the process alive.
        Thread(target=context.run, args=(fill, chunk), daemon=True).start()
        if wait([chunk], deadline - time.monotonic()).not_done:
            raise Transient(f"the source was not read within feeds.source_timeout ({format_duration(limit)})")
        if not chunk.result():
            return
        yield from chunk.result()

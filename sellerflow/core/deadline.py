"""Stop waiting for a source that hangs, as a query does behind a lock."""

import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextvars import copy_context
from datetime import timedelta
from itertools import islice
from typing import TypeVar

from sellerflow.core.durations import format_duration
from sellerflow.core.threads import start_daemon_thread
from sellerflow.errors import Transient

T = TypeVar("T")


def with_deadline(limit: timedelta, rows: Iterator[T], *, at_once: int = 5000) -> Iterator[T]:
    """The same rows, or an error once `limit` has passed. This blocks, so iterate it in a thread."""
    deadline, context = time.monotonic() + limit.total_seconds(), copy_context()
    while True:
        # A database driver's call cannot be interrupted, so it is left behind in its thread.
        chunk = start_daemon_thread(lambda: context.run(lambda: list(islice(rows, at_once))))
        if wait([chunk], deadline - time.monotonic()).not_done:
            raise Transient(f"the source was not read within feeds.source_timeout ({format_duration(limit)})")
        if not chunk.result():
            return
        yield from chunk.result()

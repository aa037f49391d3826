"""Run a command's work against the Prefect server, for as long as that server answers.

Prefect's client has a timeout for each read, tries six times, and sometimes blocks the event loop. So the work
runs in a thread of its own, a second thread polls the server, and the main thread is always free to give up.
"""

import asyncio
import os
import secrets
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import wait
from contextlib import closing, suppress
from typing import Generic, TypeVar

import httpx

from deployments.output import terminal
from deployments.server.environment import (
    BATCHED_TASK_STATES,
    has_server,
    reload_prefect_settings,
    use_own_server,
)
from deployments.server.errors import server_failure, unavailable_error
from deployments.server.process import start_temporary_server
from sellerflow.core.threads import run_in_daemon_thread, start_daemon_thread
from sellerflow.errors import BadInput

T = TypeVar("T")

MAX_SILENCE_SECONDS = 25
_PROBE_PAUSE_SECONDS = 2
_MAX_CANCEL_SECONDS = 20
_MAX_DRAIN_SECONDS = 40


def while_prefect_answers(work: Callable[[], Awaitable[T]], max_silence: int = MAX_SILENCE_SECONDS) -> T:
    """Run `work` against the server that `prepare_prefect` chose, or else a temporary one.

    Ctrl-C and SIGTERM cancel the work.

    Raises:
        PrefectUnavailable: if the server refuses us, or gives no answer for `max_silence` seconds.
    """
    if not has_server():
        with terminal.spinner("Starting a temporary Prefect server"):
            _use_temporary_server()
    with closing(_ReadinessProbe()) as probe:
        running = _WorkThread(work)
        try:
            # Count the seconds in place of reading a clock, so that time spent suspended is not blamed on the server.
            while not running.ends_within(1):
                probe.silent_seconds += 1
                if probe.silent_seconds >= max_silence:
                    # Prefect tries to report the first cancellation to the server. The second cancels that attempt.
                    running.cancel(0.5)
                    running.cancel(0.5)
                    raise server_failure(f"has not answered for {max_silence} s")
        except (KeyboardInterrupt, SystemExit):
            running.cancel(_MAX_CANCEL_SECONDS)
            raise
    return running.outcome.result()


async def _check_server() -> None:
    from prefect import get_client

    try:
        async with get_client() as client:
            await client.hello()
    except Exception as error:
        raise unavailable_error(error) from error


def _use_temporary_server() -> None:
    # It needs a password, since other users of this machine and pages in a browser can reach its port.
    login = os.environ["PREFECT_SERVER_API_AUTH_STRING"] = f"admin:{secrets.token_hex(16)}"
    os.environ |= BATCHED_TASK_STATES | dict(os.environ)
    try:
        use_own_server(asyncio.run(run_in_daemon_thread(start_temporary_server)), login)
    except Exception as error:
        raise unavailable_error(error) from error
    reload_prefect_settings()


class _ReadinessProbe:
    """Sets `silent_seconds` back to zero each time that the server answers."""

    def __init__(self) -> None:
        # Import in the main thread, since importing Prefect from two threads at once can fail.
        from prefect import get_client

        self.silent_seconds = 0
        self._ended = threading.Event()
        try:
            self._client = get_client(sync_client=True)
        except Exception as error:
            raise unavailable_error(error) from error
        threading.Thread(target=self._poll, daemon=True).start()

    def close(self) -> None:
        self._ended.set()

    def _poll(self) -> None:
        from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

        with self._client as client, temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
            while not self._ended.wait(_PROBE_PAUSE_SECONDS):
                with suppress(Exception):
                    try:
                        client.request("GET", "/ready")
                    except httpx.HTTPStatusError as error:
                        # A 4xx shows that the server is up. A 5xx comes from a proxy, or a server without its database.
                        if error.response.is_server_error:
                            continue
                    self.silent_seconds = 0


class _WorkThread(Generic[T]):
    def __init__(self, work: Callable[[], Awaitable[T]]) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._task = self._loop.create_task(_run_with_server_checks(work))
        self.outcome = start_daemon_thread(self._run)

    def ends_within(self, seconds: float) -> bool:
        return bool(wait([self.outcome], seconds).done)

    def cancel(self, seconds: float) -> None:
        """Cancel the work, and wait up to `seconds` for it to end."""
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._task.cancel)
        self.ends_within(seconds)

    def _run(self) -> T:
        with self._runner:
            try:
                return self._loop.run_until_complete(self._task)
            finally:
                _send_last_logs_and_events()


async def _run_with_server_checks(work: Callable[[], Awaitable[T]]) -> T:
    await _check_server()
    try:
        return await work()
    except BadInput:
        raise
    except httpx.HTTPError as error:
        raise unavailable_error(error) from error
    except Exception:
        # Prefect raises many kinds of error when its server dies. If it has died, report that instead.
        await _check_server()
        raise


def _send_last_logs_and_events() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        if isinstance(sent := worker.drain_all(timeout=_MAX_DRAIN_SECONDS), tuple) and sent[1]:
            terminal.warn("the Prefect server did not take this run's last logs and events")

"""How a run gets its settings, its runtime and its audience.

Flow parameters are stored in clear, so none of these travels as one. Whatever starts a flow in its own
process sets a `RunContext` around the call. A run that a worker starts reads the blocks.
"""

import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from sellerflow.alerts.live import SettingsReader, note_settings
from sellerflow.core.clock import Clock
from sellerflow.core.origin import current_origin
from sellerflow.core.summary import Summary
from sellerflow.health.verdict import Health
from sellerflow.ingest.pulls import Outcome
from sellerflow.runtime import Runtime, open_runtime
from sellerflow.settings import Settings, load_settings

T = TypeVar("T")


class ProgressListener:
    """Hears how a run is going. This one ignores it all; the command line's draws it."""

    def begin(self, stage: str, steps: int) -> None:
        """A stage of `steps` steps starts."""

    def finish(self, outcome: Outcome) -> None:
        """One step of the current stage has ended."""

    def say(self, text: str) -> None:
        """Something that the person who started the run should read."""

    def summarise(self, summary: Summary) -> None:
        """What the run did, as its artifact also shows it."""

    def judged(self, health: Health) -> None:
        """The freshness check has ended."""


@dataclass(frozen=True)
class RunContext:
    settings: Settings
    clock: Clock = field(default_factory=Clock)
    watcher: ProgressListener = field(default_factory=ProgressListener)
    reader: SettingsReader = field(default_factory=SettingsReader.of_file)


_launch: ContextVar[RunContext | None] = ContextVar("launch", default=None)
_runtime: ContextVar[Runtime | None] = ContextVar("runtime", default=None)


@contextmanager
def holding(variable: ContextVar[T], value: T) -> Iterator[T]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


@contextmanager
def launched(launch: RunContext) -> Iterator[None]:
    """Flows called inside this block use `launch`."""
    with holding(_launch, launch):
        yield


def watcher() -> ProgressListener:
    return launch.watcher if (launch := _launch.get()) else ProgressListener()


async def current_launch() -> RunContext:
    """What this run was started with: a command's settings, a deployment's blocks, or else the settings file."""
    if launch := _launch.get():
        return launch
    # Commands import this module before they have set the environment that Prefect reads on import.
    from prefect.runtime import deployment

    from blocks.logs import warn
    from blocks.saves import last_stops
    from blocks.stored import faults_of, settings_for_worker

    if not deployment.id:
        return RunContext(load_settings())
    # Before the settings, or an account that is stopped between the two would seem to be live again.
    reader = SettingsReader.of_blocks(await last_stops())
    settings = await settings_for_worker()
    for fault in faults_of(settings).values():
        warn(fault)
    return RunContext(settings, reader=reader)


async def settings_in_users_flow() -> Settings | None:
    """For `sellerflow.feeds.enqueue`, which finds this by its entry point. None outside a flow or task."""
    # The variable reaches the threads and processes that a worker's run starts, which Prefect's context does not.
    if not os.environ.get("PREFECT__FLOW_RUN_ID"):
        if "prefect" not in sys.modules:
            return None
        from prefect.context import FlowRunContext, TaskRunContext

        if not (FlowRunContext.get() or TaskRunContext.get()):
            return None
    from blocks.stored import settings_for_worker

    return await settings_for_worker(alerts=False)


@asynccontextmanager
async def current_runtime(*, sending: bool = False) -> AsyncIterator[Runtime]:
    """The runtime of this run. A subflow shares its parent's. `sending` says that the run may send feeds."""
    if runtime := _runtime.get():
        yield runtime
        return
    launch = await current_launch()
    # Not reset on the way out, because a run's state and artifacts are written after that.
    current_origin.set(launch.settings.origin)
    async with open_runtime(launch.settings, launch.clock) as runtime:
        await note_settings(runtime, launch.reader, sending=sending)
        with holding(_runtime, runtime):
            yield runtime

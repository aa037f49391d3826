"""How a run gets its settings, its runtime and its audience.

Flow parameters are stored in clear, so none of these travels as one. Whatever starts a flow in its own
process sets a `Launch` around the call. A run that a worker starts reads the blocks.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from sellerflow.clock import Clock
from sellerflow.feeds.summary import Summary
from sellerflow.health.verdict import Health
from sellerflow.pulls import Outcome
from sellerflow.runtime import Runtime, open_runtime
from sellerflow.settings import Settings, load_settings

T = TypeVar("T")


class Watcher:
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
class Launch:
    settings: Settings
    clock: Clock = field(default_factory=Clock)
    watcher: Watcher = field(default_factory=Watcher)


_launch: ContextVar[Launch | None] = ContextVar("launch", default=None)
_runtime: ContextVar[Runtime | None] = ContextVar("runtime", default=None)


@contextmanager
def holding(variable: ContextVar[T], value: T) -> Iterator[T]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


@contextmanager
def launched(launch: Launch) -> Iterator[None]:
    """Flows called inside this block use `launch`."""
    with holding(_launch, launch):
        yield


def watcher() -> Watcher:
    return launch.watcher if (launch := _launch.get()) else Watcher()


async def current_launch() -> Launch:
    """What this run was started with: a command's settings, a deployment's blocks, or else the settings file."""
    if launch := _launch.get():
        return launch
    # Commands import this module before they have set the environment that Prefect reads on import.
    from prefect.runtime import deployment

    from blocks.stored import settings_for_worker

    return Launch(await settings_for_worker() if deployment.id else load_settings())


@asynccontextmanager
async def current_runtime() -> AsyncIterator[Runtime]:
    """The runtime of this run. A subflow shares its parent's."""
    if runtime := _runtime.get():
        yield runtime
        return
    launch = await current_launch()
    async with open_runtime(launch.settings, launch.clock) as runtime:
        with holding(_runtime, runtime):
            yield runtime

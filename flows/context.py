"""The run context: the settings, clock, listener and connections that a flow shares with its tasks and subflows.

Prefect stores flow parameters in clear, so none of these is passed as one. Code that calls a flow in its own process
wraps the call in `use_context`. A run that a worker starts builds its context from the blocks.

Prefect and the modules that use it are imported inside functions, because commands import this module before they
have set the environment variables that Prefect reads on import.
"""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from blocks import log
from sellerflow.alerts.live import SettingsReader, record_settings
from sellerflow.core.clock import Clock
from sellerflow.core.summary import Summary
from sellerflow.health.verdict import Health
from sellerflow.ingest.pulls import Outcome
from sellerflow.ingest.scope import Scope
from sellerflow.jobs.planner import Planner
from sellerflow.profit.settings import store_profit_settings
from sellerflow.runtime import Runtime, open_runtime
from sellerflow.settings import Settings, load_settings
from sellerflow.settings.origin import Origin
from sellerflow.settings.sources import FeedSource


class ProgressListener:
    """Receives a run's progress. This class ignores it, and the command line's subclass draws it."""

    def stage_started(self, stage: str, steps: int) -> None:
        """A stage of `steps` steps starts."""

    def pull_finished(self, outcome: Outcome) -> None:
        """One step of the current stage has ended."""

    def show_note(self, text: str) -> None:
        """Something that the person who started the run should read."""

    def show_summary(self, summary: Summary) -> None:
        """What the run did, as its artifact also shows it."""

    def health_checked(self, health: Health) -> None:
        """The freshness check has ended."""


@dataclass
class Stages:
    """The pulls so far. A nightly run shares this with its subflows."""

    runtime: Runtime
    scope: Scope
    planner: Planner
    outcomes: list[Outcome] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was not read, and why."""
    backfill_finished: bool = False


@dataclass(frozen=True)
class RunContext:
    settings: Settings
    clock: Clock = field(default_factory=Clock)
    listener: ProgressListener = field(default_factory=ProgressListener)
    reader: SettingsReader = field(default_factory=SettingsReader.of_file)
    runtime: Runtime | None = None
    """Set inside `current_runtime`."""
    stages: Stages | None = None
    """Set inside `current_stages`."""


_context: ContextVar[RunContext | None] = ContextVar("run_context", default=None)


@contextmanager
def use_context(context: RunContext | None) -> Iterator[None]:
    """Make `context` the current one for the length of the `with` block."""
    token = _context.set(context)
    try:
        yield
    finally:
        _context.reset(token)


def current_context() -> RunContext | None:
    """None until the run has read its settings."""
    return _context.get()


def current_listener() -> ProgressListener:
    return context.listener if (context := current_context()) else ProgressListener()


def current_origin() -> Origin:
    return context.settings.origin if (context := current_context()) else Origin()


@asynccontextmanager
async def current_runtime(*, sending: bool = False) -> AsyncIterator[Runtime]:
    """Open the run's runtime. A subflow gets its parent's. `sending` says that the run may send feeds."""
    context = await _ensure_context()
    if context.runtime:
        yield context.runtime
        return
    async with open_runtime(context.settings, context.clock) as runtime:
        runtime.query_rows = _query_rows
        await record_settings(runtime, context.reader, sending=sending)
        await store_profit_settings(runtime)
        with use_context(replace(context, runtime=runtime)):
            yield runtime


@asynccontextmanager
async def current_stages(scope: Scope) -> AsyncIterator[Stages]:
    """Start the run's record of pulls. A subflow gets its parent's."""
    from blocks.busy_server import retry_quickly_when_busy

    retry_quickly_when_busy()
    async with current_runtime() as runtime:
        context = await _ensure_context()
        stages = context.stages or Stages(runtime, scope, Planner(runtime, scope))
        with use_context(replace(context, stages=stages)):
            yield stages


async def _ensure_context() -> RunContext:
    """The current context, or else a new one from a deployment's blocks or from the settings file."""
    if context := current_context():
        return context
    from prefect.runtime import deployment

    from blocks.saves import last_stop_times
    from blocks.stored import faults_of, settings_for_worker

    if deployment.id:
        # Read the stops first. Otherwise an account that is stopped between the two reads would look live again.
        reader = SettingsReader.of_blocks(await last_stop_times())
        context = RunContext(await settings_for_worker(), reader=reader)
        for fault in faults_of(context.settings).values():
            log.warning("%s", fault)
    else:
        context = RunContext(load_settings())
    # The flow's state and artifacts need it after the runtime has closed. `errors_as_failed_state` resets it.
    _context.set(context)
    return context


def _query_rows(source: FeedSource, key: str) -> Iterator[Mapping[str, object]]:
    """Most runs have no query, and so need not import SQLAlchemy."""
    from blocks.source_database import query_rows

    return query_rows(source, key)

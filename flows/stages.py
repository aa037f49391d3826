"""What a night shares with its subflows: its scope, its planner, and how each pull so far has ended."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Annotated

from prefect.runtime import flow_run
from pydantic import BeforeValidator, WithJsonSchema

from flows.context import current_runtime, holding, watcher
from flows.pulls import fan_out, say
from sellerflow.health.verdict import Health, State
from sellerflow.ingest.pulls import Outcome, Plan
from sellerflow.ingest.scope import ALL, SOURCES, Scope
from sellerflow.jobs.planner import Planner
from sellerflow.runtime import Runtime

OptionalText = Annotated[str, BeforeValidator(lambda text: "" if text is None else str(text))]
SourceChoice = Annotated[OptionalText, WithJsonSchema({"type": "string", "enum": [ALL, *SOURCES]})]
"""A select in the form. It is no Enum, so that any case is taken and a wrong name gets our own message."""


def scope_of_run() -> Scope:
    """For a run's name, which is made before its parameters are checked."""
    return Scope.typed(
        *(str(flow_run.parameters.get(key) or "") for key in ("account", "marketplace", "source"))
    )


class Stages:
    def __init__(self, runtime: Runtime, scope: Scope) -> None:
        self.planner = Planner(runtime, scope)
        self.scope = scope
        self.settings = runtime.settings
        self.outcomes: list[Outcome] = []
        self.notes: list[str] = []
        """What was left unread, and why."""
        self.backfilled = False

    async def discover(self) -> list[Outcome]:
        pulls = self.planner.discoveries()
        return await self.run("Profiles", Plan(pulls)) if pulls else []

    async def run(self, stage: str, plan: Plan) -> list[Outcome]:
        notes = [
            note for note in (*self.scope.left_out(self.settings), *plan.notes) if note not in self.notes
        ]
        self.notes += notes
        outcomes = await fan_out(stage, replace(plan, notes=notes))
        # A pull that was left waiting and is taken over here is one pull.
        names = {outcome.name for outcome in outcomes}
        self.outcomes[:] = [
            each for each in self.outcomes if not (each.pulled.waiting and each.name in names)
        ]
        self.outcomes += outcomes
        return outcomes


_stages: ContextVar[Stages | None] = ContextVar("stages", default=None)


@asynccontextmanager
async def current_stages(scope: Scope) -> AsyncIterator[Stages]:
    """Those of this run. A subflow shares its parent's."""
    async with current_runtime() as runtime:
        stages = _stages.get() or Stages(runtime, scope)
        with holding(_stages, stages):
            yield stages


def is_narrowed() -> bool:
    return bool((stages := _stages.get()) and stages.scope)


def show_health(health: Health) -> None:
    """A narrowed night's exit status is that of its own sources. Of the others, it says how many are stale."""
    if not ((stages := _stages.get()) and stages.scope):
        watcher().judged(health)
        return
    own = Health(
        health.checked_at, tuple(v for v in health.verdicts if stages.scope.holds(stages.settings, v))
    )
    watcher().judged(own)
    if others := len(health.having(State.STALE)) - len(own.having(State.STALE)):
        stale = "1 source is" if others == 1 else f"{others:,} sources are"
        say(f"Outside this run, {stale} stale. Run `sellerflow status`.")

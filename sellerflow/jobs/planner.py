"""Decide what a run pulls, by asking each source's planner."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from sellerflow.core.days import Window
from sellerflow.core.text import name_some
from sellerflow.errors import BadInput, Permanent, ReportPending, SellerflowError
from sellerflow.ingest.connector import SourcePlanner, catch_fault
from sellerflow.ingest.pulls import Outcome, Plan, Pull, PullResult, RetryPolicy
from sellerflow.ingest.scope import EVERYTHING, Scope
from sellerflow.jobs.scope import check_scope
from sellerflow.runtime import Runtime
from sellerflow.sources import load_connectors


@dataclass(frozen=True)
class _PlanningFault:
    """Stands in for the pulls of a source that could not be planned, so that the run fails and names it."""

    name: str
    cause: str
    policy = RetryPolicy(0, timedelta(), timedelta(minutes=1))
    result = PullResult()

    async def run(self) -> PullResult:
        raise Permanent(f"its pulls could not be planned: {self.cause}")


class Planner:
    """A `SourcePlanner` for all sources. One whose planner raises is left out of the rest of the run."""

    def __init__(self, runtime: Runtime, scope: Scope = EVERYTHING) -> None:
        check_scope(scope, runtime.settings)
        connectors = [each for each in load_connectors() if scope.source in ("", each.name)]
        self._with_retention = {
            each.name
            for each in connectors
            if each.has_retention and each.accounts_in(scope, runtime.settings)
        }
        self._source_of_pull: dict[str, str] = {}
        self._faults: list[Pull] = []
        self._planners: dict[str, SourcePlanner] = {}
        for each in connectors:
            with self._drop_on_fault(each.name):
                self._planners[each.name] = each.planner(runtime, scope)

    def discoveries(self) -> list[Pull]:
        pulls = []
        for name, planner in list(self._planners.items()):
            with self._drop_on_fault(name):
                pulls += planner.discoveries()
        return pulls

    async def night(self) -> Plan:
        return await self._combine(lambda planner: planner.night())

    async def backfill(self) -> Plan:
        return await self._combine(lambda planner: planner.backfill())

    async def reread(self, window: Window) -> Plan:
        return await self._combine(lambda planner: planner.reread(window))

    def nothing_read(self, window: Window, plan: Plan, outcomes: Sequence[Outcome]) -> SellerflowError | None:
        """Why a re-read in which no pull failed read no day. None if it read any."""
        # One source's empty answer for any day must not hide that another source refused every day as too old.
        results = [
            each.result
            for each in outcomes
            if not self._with_retention
            or self._source_of_pull[each.name] in self._with_retention
            or each.result.rows
            or each.result.changed
        ]
        headline = f"no day of {window} could be read"
        if not results:
            reasons = "; ".join(note.removeprefix("Not read: ").rstrip(".") for note in plan.notes)
            return BadInput(f"{headline}: {reasons or 'the settings pull nothing'}")
        if not all(each.unread_reason or each.waiting for each in results):
            return None
        if any(each.waiting for each in results):
            return ReportPending(f"{headline} yet. The next backfill takes the reports over")
        return Permanent(
            f"{headline}: {name_some(list(dict.fromkeys(each.unread_reason for each in results)), 3)}"
        )

    async def _combine(self, ask: Callable[[SourcePlanner], Awaitable[Plan]]) -> Plan:
        combined = Plan()
        for name, planner in list(self._planners.items()):
            with self._drop_on_fault(name):
                plan = await ask(planner)
                self._source_of_pull |= {pull.name: name for pull in plan.pulls}
                combined += plan
        faults, self._faults = self._faults, []
        return combined + Plan(faults)

    @contextmanager
    def _drop_on_fault(self, name: str) -> Iterator[None]:
        with catch_fault() as faults:
            yield
        if faults:
            self._planners.pop(name, None)
            self._faults.append(_PlanningFault(name, faults[0]))

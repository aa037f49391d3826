"""Start the children, a few at a time, and see each account through to an end.

Nothing here cleans up after a parent that stops. Prefect cancels the children of a cancelled run. Those of a killed
run finish by themselves, and the next run does the accounts that had not begun.
"""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID, uuid4

import httpx
from prefect import State
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.deployments import arun_deployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed, Failed

from blocks.client import prefect_client
from flows.per_account.child import BEATS
from flows.per_account.results import Ends
from flows.support.output import log
from flows.support.runs import deployed_run, with_start_time
from flows.support.states import SERVER_BUSY
from sellerflow.core.durations import format_duration
from sellerflow.core.text import counted
from sellerflow.errors import Unreachable, error_message
from sellerflow.settings import Settings

_POLL_SECONDS = 2
_PAGE_SIZE = 200
_MAX_ATTEMPTS = 3

_DoHere = Callable[[str], Coroutine[Any, Any, State[Any]]]


def gives_accounts_runs(settings: Settings, accounts: Sequence[str]) -> bool:
    """Whether this run should be a parent. A command's run never is: its settings are not the workers'."""
    if not (settings.pool.run_per_account and len(accounts) > 1 and deployed_run()):
        return False
    # `deploy` refuses such settings, but an edit in the UI is not checked, and must not stop the work.
    if fault := settings.run_per_account_fault:
        log(f"This run does every account itself. {fault}")
    return not fault


@dataclass
class _Child:
    account: str
    taken: bool = False
    """Whether a worker has it."""
    started_at: float = field(default_factory=time.monotonic)
    sign_of_life: object = None
    seen_at: float = field(default_factory=time.monotonic)
    """When `sign_of_life` last changed."""


class Parent:
    """Gives accounts to the runs of the deployment `name`, each with `parameters` and its `account`."""

    def __init__(self, settings: Settings, name: str, parameters: Mapping[str, object]) -> None:
        self._settings, self._name, self._parameters = settings, name, parameters
        self._id = uuid4()
        self._waiting: deque[str] = deque()
        self._children: dict[UUID, _Child] = {}
        self._attempts: Counter[str] = Counter()
        self._ended: dict[str, State[Any]] = {}
        self._last_taken_at = time.monotonic()

    async def share(self, accounts: Sequence[str], do_here: _DoHere, *, urgent: bool = False) -> Ends:
        """See to every account, in this order. If no worker takes a child, `do_here` gets all that are left, at once.

        Parents that fill every slot of the workers would otherwise wait for ever. If the work is `urgent`, `do_here`
        also gets each account whose child no worker takes, while other children keep the slots.
        """
        self._waiting.extend(accounts)
        patience = self._settings.pool.take_over_after
        here: dict[str, asyncio.Task[State[Any]]] = {}

        async def take_over(why: str, run_ids: Sequence[UUID], unstarted: Sequence[str] = ()) -> None:
            """If a worker takes a child just now, its account is done twice at once, which is safe."""
            names = [*(self._children.pop(run_id).account for run_id in run_ids), *unstarted]
            log(f"{why}, so this run does {counted(len(names), 'account')} itself")
            here.update({name: asyncio.create_task(do_here(name)) for name in names})
            state: State[Any] = Cancelled(message="Its parent does this account itself.")
            await asyncio.gather(*(_set_state(run_id, state) for run_id in run_ids))

        no_worker = f"No worker has taken an account for {format_duration(patience)}"
        try:
            while self._waiting or self._children:
                overdue = time.monotonic() - patience.total_seconds()
                if self._last_taken_at < overdue:
                    await take_over(no_worker, list(self._children), self._waiting)
                    break
                if urgent and (untaken := self._untaken_since(overdue)):
                    await take_over(no_worker, untaken)
                try:
                    await self._start_children()
                except ObjectNotFound:
                    why = f"The deployment {self._name} is missing until you run `sellerflow deploy`"
                    await take_over(why, list(self._children), self._waiting)
                    break
                await asyncio.sleep(_POLL_SECONDS)
                await self._check_children()
            return self._ended | dict(zip(here, await asyncio.gather(*here.values()), strict=True))
        finally:
            for task in here.values():
                task.cancel()

    def _untaken_since(self, moment: float) -> list[UUID]:
        return [
            run_id for run_id, each in self._children.items() if not each.taken and each.started_at < moment
        ]

    async def _start_children(self) -> None:
        while self._waiting and len(self._children) < self._settings.pool.accounts_at_once:
            account, run = self._waiting[0], None
            async with _forgiving_client() as client:
                run = await arun_deployment(
                    f"{self._name}/{self._name}",
                    client=client,
                    parameters={**self._parameters, "account": account},
                    flow_run_name=with_start_time(f"{self._name.removesuffix('-account')} {account}"),
                    timeout=0,
                    # A request whose answer was lost is repeated, and must find the run that it made.
                    idempotency_key=f"{self._id} {account} {self._attempts[account]}",
                )
            if not run:
                return
            self._children[run.id] = _Child(self._waiting.popleft())

    async def _check_children(self) -> None:
        runs: dict[UUID, FlowRun] = {}
        ids = list(self._children)
        async with _forgiving_client() as client:
            for start in range(0, len(ids), _PAGE_SIZE):
                page = FlowRunFilter.model_validate({"id": {"any_": ids[start : start + _PAGE_SIZE]}})
                runs |= {run.id: run for run in await client.read_flow_runs(flow_run_filter=page)}
        for run_id, child in list(self._children.items()):
            state = await self._end_of(run_id, child, runs.get(run_id))
            if state:
                del self._children[run_id]
                self._store_end(child.account, state)
            if child.taken:
                self._last_taken_at = time.monotonic()

    async def _end_of(self, run_id: UUID, child: _Child, run: FlowRun | None) -> State[Any] | None:
        """None while the child may still end. `run` is None if the server did not list it."""
        if run and run.state:
            child.taken = not run.state.is_scheduled()
            if run.state.is_final() or run.state.is_cancelling():
                return run.state
            sign = run.state_id, (run.labels or {}).get(BEATS)
            if sign != child.sign_of_life or not child.taken:
                child.sign_of_life, child.seen_at = sign, time.monotonic()
        lost_after = self._settings.automations.lost_after
        if time.monotonic() - child.seen_at < lost_after.total_seconds():
            return None
        lost: State[Any] = Crashed(message=f"No sign of life for {format_duration(lost_after)}")
        await _set_state(run_id, lost)
        return lost

    def _store_end(self, account: str, state: State[Any]) -> None:
        if state.is_crashed() or state.name == SERVER_BUSY:
            self._attempts[account] += 1
            if self._attempts[account] < _MAX_ATTEMPTS:
                log(f"The run of {account} ended {state.name}, so it gets another. {state.message}")
                self._waiting.appendleft(account)
                return
            cause = " ".join(str(state.message).split())
            state = Failed(message=f"its run stopped {_MAX_ATTEMPTS} times: {cause}")
        log(f"The run of {account} ended {state.name}", logging.INFO)
        self._ended[account] = state


async def _set_state(run_id: UUID, state: State[Any]) -> None:
    with suppress(ObjectNotFound):
        async with _forgiving_client() as client:
            await client.set_flow_run_state(run_id, state)


@asynccontextmanager
async def _forgiving_client() -> AsyncIterator[PrefectClient]:
    """A failed request only ends the `with` block. The children go on without the server, so the parent must too."""
    try:
        async with prefect_client() as client:
            yield client
    except (Unreachable, httpx.HTTPError) as error:
        log(f"Prefect did not answer about the accounts' runs: {error_message(error)}")

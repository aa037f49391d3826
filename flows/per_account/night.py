"""The night, with a run for each account."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from prefect import State, flow

from flows.context import Stages
from flows.per_account.child import child_runtime
from flows.per_account.parent import Parent
from flows.per_account.results import Ends, state_of_accounts, summarise_accounts
from flows.support.output import store_artifact
from flows.support.parameters import OptionalText, SourceChoice
from flows.support.pulls import run_discovery, run_stage, state_of_pulls
from flows.support.states import errors_for_parent
from sellerflow.ingest.pulls import Outcome
from sellerflow.ingest.scope import ALL, Scope
from sellerflow.ingest.totals import summarise_pulls
from sellerflow.jobs.planner import Planner
from sellerflow.jobs.scope import accounts_with_pulls, common_scopes
from sellerflow.runtime import Runtime


async def _pull(runtime: Runtime, scope: Scope) -> Stages:
    stages = Stages(runtime, scope, Planner(runtime, scope))
    await run_discovery(stages)
    await run_stage(stages, "Recent days", await stages.planner.night())
    await run_stage(stages, "Gaps", await stages.planner.backfill())
    return stages


def _own_part(scope: Scope, account: str) -> Scope:
    return replace(scope, account=account, common=False)


@flow(name="nightly-account")
@errors_for_parent
async def nightly_account(
    account: str, marketplace: OptionalText = "", source: SourceChoice = ALL
) -> State[Any]:
    """Read one account's recent days again, and heal its gaps. The parent judges freshness, and alerts.

    Args:
        account: The account to pull.
        marketplace: Pull this marketplace only, such as DE. Leave empty for all of them.
        source: Pull this source only.
    """
    async with child_runtime() as runtime:
        runtime.settings.account(account)
        stages = await _pull(runtime, _own_part(Scope.parse("", marketplace, source), account))
    await store_artifact("nightly-account", [summarise_pulls(stages.outcomes, stages.notes)])
    return state_of_pulls(stages.outcomes, notes=stages.notes)


async def share_night(stages: Stages) -> Ends:
    """Have each account pulled. The sources that belong to no account are pulled here, and added to `stages`."""
    runtime, scope = stages.runtime, stages.scope
    accounts = accounts_with_pulls(scope, runtime.settings)
    random.shuffle(accounts)  # So that no account is always the last.
    parameters = {"marketplace": scope.marketplace, "source": scope.source or ALL}

    async def pull_here(account: str) -> State[Any]:
        pulled = await _pull(runtime, _own_part(scope, account))
        return state_of_pulls(pulled.outcomes, notes=pulled.notes)

    ends, common = await asyncio.gather(
        Parent(runtime.settings, nightly_account.name, parameters).share(accounts, pull_here),
        asyncio.gather(*(_pull(runtime, each) for each in common_scopes(scope, runtime.settings))),
    )
    for each in common:
        stages.outcomes += each.outcomes
        stages.notes += each.notes
    return ends


async def finish_shared_night(
    ends: Ends, outcomes: Sequence[Outcome], notes: Sequence[str], subflows: Sequence[State[Any]]
) -> State[Any]:
    """Store the parent's summary, and return its state. The last three arguments tell of its own work."""
    own = [summarise_pulls(outcomes, notes)] if outcomes else []
    await store_artifact("nightly", [summarise_accounts(ends), *own])
    accounts = state_of_accounts(ends)
    state = state_of_pulls(outcomes, accounts, *subflows)
    return accounts if state.is_completed() else state

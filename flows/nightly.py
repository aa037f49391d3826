"""The nightly flow."""

from contextlib import AsyncExitStack
from typing import Any

from prefect import State, flow
from prefect.states import Failed, aget_state_exception

from flows.backfill import backfill
from flows.context import current_listener, current_stages
from flows.freshness import freshness
from flows.per_account.night import finish_shared_night, share_night
from flows.per_account.parent import gives_accounts_runs
from flows.per_account.results import Ends
from flows.support.output import publish_profit, store_artifact
from flows.support.parameters import OptionalText, SourceChoice, scope_of_run
from flows.support.pulls import failed_outcome, run_discovery, run_stage, state_of_pulls
from flows.support.runs import cancel_overdue_runs, with_start_time
from flows.support.states import errors_as_failed_state
from sellerflow.core.summary import Summary
from sellerflow.errors import BadInput, Permanent, SellerflowError, SettingsError, WarehouseFailure
from sellerflow.ingest.pulls import Outcome
from sellerflow.ingest.scope import ALL, Scope
from sellerflow.ingest.totals import describe_totals, summarise_pulls
from sellerflow.jobs.judges.lost_tables import describe_lost_tables
from sellerflow.jobs.pruning import prune
from sellerflow.jobs.scope import accounts_with_pulls, needed_credentials


@flow(name="nightly", flow_run_name=lambda: with_start_time(f"nightly {scope_of_run()}".strip()))
@errors_as_failed_state
async def nightly(
    account: OptionalText = "", marketplace: OptionalText = "", source: SourceChoice = ALL
) -> State[Any]:
    """Read the recent days from Amazon again, heal every gap, and judge every source.

    Args:
        account: Pull this account only. Leave empty for all of them.
        marketplace: Pull this marketplace only, such as DE. Leave empty for all of them.
        source: Pull this source only.
    """
    scope = Scope.parse(account, marketplace, source)
    outcomes: list[Outcome] = []
    notes: list[str] = []
    subflows: list[State[Any]] = []
    ends: Ends = {}
    database_failure = None
    await cancel_overdue_runs()
    async with AsyncExitStack() as stack:
        try:
            stages = await stack.enter_async_context(current_stages(scope))
            # The backfill subflow appends to both lists.
            outcomes, notes = stages.outcomes, stages.notes
            settings = stages.runtime.settings
            if gives_accounts_runs(settings, accounts_with_pulls(scope, settings)):
                ends = await share_night(stages)
            else:
                await run_discovery(stages)
                await run_stage(stages, "Recent days", await stages.planner.night())
                state = await backfill(
                    account=account, marketplace=marketplace, source=source, return_state=True
                )
                # If the backfill ran its pulls, their outcomes are in the list, and its state would repeat them.
                subflows += [] if stages.backfill_finished else [state]
            current_listener().show_summary(Summary(f"In all: {describe_totals(outcomes)}"))
            lost = await describe_lost_tables(stages.runtime, needed_credentials(scope), scope.account)
            outcomes += [failed_outcome("nightly", Permanent(line)) for line in lost]
            await prune(stages.runtime)
            await publish_profit(stages.runtime)
        except SellerflowError as error:
            if isinstance(error, BadInput) and not isinstance(error, SettingsError):
                raise
            outcomes.append(failed_outcome("nightly", error))
            database_failure = error if isinstance(error, WarehouseFailure) else None
        except Exception:
            # Not `finally`: a cancelled run must not alert on what it had no time to load.
            await freshness(return_state=True)
            raise
        subflows.append(check := await freshness(return_state=True))
        # If the database went down during the pulls, the check is the first to fail on it as a whole.
        if check.is_failed() and isinstance(cause := await aget_state_exception(check), WarehouseFailure):
            database_failure = cause
    if ends:
        state = await finish_shared_night(ends, outcomes, notes, subflows)
    else:
        await store_artifact("nightly", [summarise_pulls(outcomes, notes)])
        state = state_of_pulls(outcomes, *subflows, notes=notes)
    # A command alerts on this error, since the freshness check cannot.
    return Failed(message=state.message, data=database_failure) if database_failure else state

"""The backfill flow."""

from typing import Any

from prefect import State, flow
from prefect.runtime import flow_run

from flows.context import current_stages
from flows.support.output import store_artifact
from flows.support.parameters import OptionalDay, OptionalText, SourceChoice, parse_day, scope_of_run
from flows.support.pulls import failed_outcome, run_discovery, run_stage, state_of_pulls
from flows.support.runs import cancel_overdue_runs, with_start_time
from flows.support.states import errors_as_failed_state
from sellerflow.core.days import requested_range
from sellerflow.errors import BadInput, Permanent
from sellerflow.ingest.scope import ALL, Scope
from sellerflow.ingest.totals import summarise_pulls
from sellerflow.jobs.scope import needed_credentials


def _run_name() -> str:
    days = [str(day) for day in (flow_run.parameters.get("start"), flow_run.parameters.get("end")) if day]
    name = f"backfill {scope_of_run()}".strip()
    return f"{name} {' to '.join(days)}" if days else with_start_time(f"{name} gaps")


@flow(name="backfill", flow_run_name=_run_name)
@errors_as_failed_state
async def backfill(
    start: OptionalDay = None,
    end: OptionalDay = None,
    account: OptionalText = "",
    marketplace: OptionalText = "",
    source: SourceChoice = ALL,
) -> State[Any]:
    """Collect late reports and heal every gap. With dates, read that range again instead.

    Args:
        start: The first day to read again. Leave both dates empty to heal gaps.
        end: The last day to read again.
        account: Pull this account only. Leave empty for all of them.
        marketplace: Pull this marketplace only, such as DE. Leave empty for all of them.
        source: Pull this source only.
    """
    window = requested_range(parse_day("start", start), parse_day("end", end))
    scope = Scope.parse(account, marketplace, source)
    await cancel_overdue_runs()
    async with current_stages(scope) as stages:
        outcomes = await run_discovery(stages)
        plan = await (stages.planner.reread(window) if window else stages.planner.backfill())
        pulls = await run_stage(stages, "Re-read" if window else "Gaps", plan)
        stages.backfill_finished = True
    unusable = stages.runtime.settings.origin.failures(needed_credentials(scope), scope.account)
    outcomes += [*pulls, *(failed_outcome("backfill", Permanent(line)) for line in unusable)]
    failed = any(each.error for each in outcomes)
    nothing_read = stages.planner.nothing_read(window, plan, pulls) if window and not failed else None
    outcomes += [failed_outcome("backfill", nothing_read)] if nothing_read else []
    await store_artifact("backfill", [summarise_pulls(outcomes, stages.notes)])
    if isinstance(nothing_read, BadInput):
        raise nothing_read
    return state_of_pulls(outcomes, notes=stages.notes)

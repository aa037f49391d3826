"""The backfill flow."""

from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run

from flows.pulls import conclude, current_planner, discover, fan_out
from flows.runs import OptionalDay, dated, stand_in_for_overdue_runs
from flows.states import failing_plainly
from flows.summaries import of_pulls, store
from sellerflow.days import requested_range


def _run_name() -> str:
    days = [str(day) for day in (flow_run.parameters.get("start"), flow_run.parameters.get("end")) if day]
    return f"backfill {' to '.join(days)}" if days else dated("backfill gaps")


@flow(name="backfill", flow_run_name=_run_name)
@failing_plainly
async def backfill(start: OptionalDay = None, end: OptionalDay = None) -> State[Any]:
    """Collect late reports and heal every gap. With dates, read that range again instead.

    Args:
        start: The first day to read again. Leave both dates empty to heal gaps.
        end: The last day to read again.
    """
    window = requested_range(start, end)
    await stand_in_for_overdue_runs()
    async with current_planner() as planner:
        outcomes = await discover(planner)
        if window:
            outcomes += await fan_out("Re-read", await planner.reread(window))
        else:
            outcomes += await fan_out("Gaps", await planner.backfill())
    await store("backfill", [of_pulls(outcomes)])
    return conclude(outcomes)

"""The backfill flow."""

from datetime import date
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State

from flows.pulls import conclude, current_planner, discover, fan_out
from flows.states import failing_plainly
from sellerflow.days import requested_range


@flow(name="backfill")
@failing_plainly
async def backfill(start: date | None = None, end: date | None = None) -> State[Any]:
    """Collect late reports and heal every gap. With dates, read that range again instead.

    Args:
        start: The first day to read again. Leave both dates empty to heal gaps.
        end: The last day to read again.
    """
    window = requested_range(start, end)
    async with current_planner() as planner:
        outcomes = await discover(planner)
        if window:
            outcomes += await fan_out("Re-read", await planner.reread(window))
        else:
            outcomes += await fan_out("Gaps", await planner.backfill())
    return conclude(outcomes)

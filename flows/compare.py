"""The flow that compares Amazon's two reporting APIs."""

from datetime import date
from typing import Any

from prefect import State, flow
from prefect.states import Completed, Failed

from flows.context import current_runtime
from flows.support.pulls import STILL_QUEUED, fan_out, state_of_pulls
from flows.support.states import errors_as_failed_state
from sellerflow.core.days import Window
from sellerflow.ingest.pulls import Plan
from sellerflow.sources.ads.compare import Comparison


@flow(name="ads-compare", flow_run_name="compare {start} to {end}")
@errors_as_failed_state
async def compare(start: date, end: date) -> State[Any]:
    """Pull campaign totals from Reporting v3 and v1, and change no stored row.

    Args:
        start: The first day to compare.
        end: The last day to compare.
    """
    async with current_runtime() as runtime:
        comparison = Comparison(runtime, Window(start, end))
        outcomes = await fan_out("Profiles", Plan(comparison.discoveries()))
        if not any(outcome.error for outcome in outcomes):
            outcomes = await fan_out("Reports", await comparison.plan())
        if not (state := state_of_pulls(outcomes)).is_completed():
            return state
        if (differences := await comparison.differences()) is None:
            return Failed(
                name=STILL_QUEUED, message="a v1 report is still waiting its turn; run this again later"
            )
    return Completed(data=differences)

"""The nightly flow."""

from contextlib import AsyncExitStack
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State

from flows.backfill import backfill
from flows.freshness import freshness
from flows.pulls import conclude, current_planner, discover, fan_out
from flows.runs import dated
from flows.summaries import of_pulls, store
from sellerflow.errors import SellerflowError
from sellerflow.pulls import Outcome


@flow(name="nightly", flow_run_name=lambda: dated("nightly"))
async def nightly() -> State[Any]:
    """Read the recent days from Amazon again, heal every gap, and judge every source."""
    outcomes: list[Outcome] = []
    subflows: list[State[Any]] = []
    async with AsyncExitStack() as stack:
        try:
            planner = await stack.enter_async_context(current_planner())
            outcomes += await discover(planner)
            outcomes += await fan_out("Recent days", await planner.night())
            subflows.append(await backfill(return_state=True))
        except SellerflowError as error:
            outcomes.append(Outcome("nightly", error=error))
        finally:
            subflows.append(await freshness(return_state=True))
    await store("nightly", [of_pulls(outcomes)])
    return conclude(outcomes, *subflows)

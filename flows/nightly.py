"""The nightly flow."""

from contextlib import AsyncExitStack
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State

from blocks.launch import current_runtime
from flows.backfill import backfill
from flows.freshness import freshness
from flows.pulls import conclude, current_planner, discover, fan_out
from flows.runs import dated
from flows.summaries import of_pulls, store
from sellerflow.errors import Permanent, SellerflowError
from sellerflow.health.lost_tables import lost_tables
from sellerflow.pruning import prune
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
            async with current_runtime() as runtime:
                lost = await lost_tables(runtime, ("ads", "sp_api"))
                outcomes += [Outcome("nightly", error=Permanent(line)) for line in lost]
                await prune(runtime)
        except SellerflowError as error:
            outcomes.append(Outcome("nightly", error=error))
        except Exception:
            # Not `finally`: a night that somebody cancels must not alert on what it had no time to load.
            await freshness(return_state=True)
            raise
        subflows.append(await freshness(return_state=True))
    await store("nightly", [of_pulls(outcomes)])
    return conclude(outcomes, *subflows)

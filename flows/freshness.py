"""The freshness flow."""

from typing import Any

from prefect import flow, get_run_logger
from prefect.client.schemas.objects import State
from prefect.states import Completed

from blocks.launch import current_runtime, watcher
from flows.states import failing_plainly
from sellerflow.health.check import check_health, mark_reported
from sellerflow.health.groups import group_problems


@flow(name="freshness")
@failing_plainly
async def freshness() -> State[Any]:
    """Judge every source. Finding one stale is this flow's job, so it still ends Completed."""
    async with current_runtime() as runtime:
        health = await check_health(runtime)
        for group in group_problems(health.verdicts):
            get_run_logger().warning("%s", group)
        watcher().judged(health)
        await mark_reported(runtime, health.verdicts)
    return Completed(message=f"{health.headline}.")

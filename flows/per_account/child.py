"""What a child does besides its account's work."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count

from prefect.runtime import flow_run

from blocks.client import prefect_client
from flows.context import current_runtime
from flows.support.output import log
from sellerflow.errors import error_message
from sellerflow.runtime import Runtime

BEATS = "sellerflow.beats"
"""A label of the run, which grows while its process is alive.

Prefect's own heartbeats are events. Only an automation sees them stop, and it misses a run that dies before the first.
"""
_BEATS_BEFORE_LOST = 5


@asynccontextmanager
async def child_runtime(*, sending: bool = False) -> AsyncIterator[Runtime]:
    """Open the run's runtime, and keep showing the parent that this run is alive."""
    async with current_runtime(sending=sending) as runtime:
        pause = runtime.settings.automations.lost_after.total_seconds() / _BEATS_BEFORE_LOST
        beating = asyncio.create_task(_beat(pause))
        try:
            yield runtime
        finally:
            beating.cancel()


async def _beat(pause: float) -> None:
    for beats in count(1):
        await asyncio.sleep(pause)
        try:
            async with prefect_client() as client:
                await client.update_flow_run_labels(flow_run.id, {BEATS: beats})
        except Exception as error:
            log(f"Prefect was not told that this run is alive: {error_message(error)}")

"""The settings for `sellerflow.feeds.enqueue` in a user's own flow, which finds them by an entry point.

This imports nothing from `flows`, which a user's package of that name would hide. It imports Prefect only inside a run.
"""

import os
import sys

from sellerflow.settings import Settings


async def settings_in_users_flow() -> Settings | None:
    """The blocks' settings, or None outside a flow or task."""
    # Threads and processes that a worker's run starts inherit this variable, but not Prefect's context.
    if not os.environ.get("PREFECT__FLOW_RUN_ID"):
        if "prefect" not in sys.modules:
            return None
        from prefect.context import FlowRunContext, TaskRunContext

        if not (FlowRunContext.get() or TaskRunContext.get()):
            return None
    from blocks.stored import settings_for_worker

    return await settings_for_worker(alerts=False)

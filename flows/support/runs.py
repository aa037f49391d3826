"""A run's name, and the other runs of its deployment."""

from datetime import UTC, datetime

from prefect import get_run_logger
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled
from prefect.utilities.callables import get_parameter_defaults

from blocks.client import prefect_client
from sellerflow.errors import Unreachable, error_message

_REPLACED = "A later run did this run's work."


def with_start_time(name: str) -> str:
    return f"{name} {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"


def deployed_run() -> FlowRun | None:
    """This run if a deployment started it. None for a command's run and for a subflow."""
    context = FlowRunContext.get()
    return context.flow_run if context and context.flow_run and context.flow_run.deployment_id else None


async def other_runs(run: FlowRun, **filters: object) -> list[FlowRun]:
    """The runs of the same deployment that pass `filters`, which are fields of a `FlowRunFilter`."""
    wanted = FlowRunFilter.model_validate({"deployment_id": {"any_": [run.deployment_id]}, **filters})
    found: list[FlowRun] = []
    async with prefect_client() as client:
        while page := await client.read_flow_runs(flow_run_filter=wanted, offset=len(found)):
            found += page
    return found


async def cancel_overdue_runs() -> None:
    """Cancel this deployment's scheduled runs that are already due and have the same parameters as this one.

    A deployment that queues its runs would otherwise work through every hour of an outage. A run that
    somebody started by hand is left alone.
    """
    context = FlowRunContext.get()
    if not (context and context.flow and (run := deployed_run())):
        return
    defaults = get_parameter_defaults(context.flow.fn)

    def given_parameters(run: FlowRun) -> dict[str, object]:
        return {
            name: value for name, value in run.parameters.items() if value and value != defaults.get(name)
        }

    due = {"before_": datetime.now(UTC)}
    replaced = 0
    try:
        for other in await other_runs(run, state={"type": {"any_": ["SCHEDULED"]}}, expected_start_time=due):
            if other.auto_scheduled and given_parameters(other) == given_parameters(run):
                async with prefect_client() as client:
                    await client.set_flow_run_state(other.id, Cancelled(message=_REPLACED))
                replaced += 1
    except (Unreachable, ObjectNotFound) as error:
        get_run_logger().warning("Some overdue runs were not cancelled: %s", error_message(error))
    if replaced:
        get_run_logger().info("This run stands in for %d that were overdue.", replaced)

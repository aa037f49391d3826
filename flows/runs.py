"""How runs look in the Prefect UI, and what becomes of those that piled up."""

from datetime import UTC, date, datetime
from typing import Annotated

from prefect import get_client, get_run_logger
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.states import Cancelled
from pydantic import BeforeValidator, Field, WithJsonSchema

OptionalDay = Annotated[
    date | None,
    BeforeValidator(lambda day: day or None),
    WithJsonSchema({"type": "string", "format": "date"}),
    Field(json_schema_extra={"default": ""}),
]
"""A date that may be left empty. The form shows one picker for it, where `date | None` would show tabs."""


def dated(name: str) -> str:
    """A name for a run that starts now."""
    return f"{name} {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"


async def stand_in_for_overdue_runs() -> None:
    """Cancel this deployment's scheduled runs that are already due and would do what this run is about to.

    A deployment that queues its runs would otherwise work through every hour of an outage. A run that
    somebody started by hand is left alone.
    """
    context = FlowRunContext.get()
    if not (context and (run := context.flow_run) and run.deployment_id):
        return
    overdue = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [run.deployment_id]},
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
    )
    async with get_client() as client:
        usual = (await client.read_deployment(run.deployment_id)).parameters
        if any(usual.get(name) != value for name, value in run.parameters.items() if value or name in usual):
            return
        waiting: list[FlowRun] = []
        while page := await client.read_flow_runs(flow_run_filter=overdue, offset=len(waiting)):
            waiting += page
        replaced = [other for other in waiting if other.auto_scheduled]
        for other in replaced:
            await client.set_flow_run_state(other.id, Cancelled(message="A later run did this run's work."))
    if replaced:
        get_run_logger().info("This run stands in for %d that were overdue.", len(replaced))

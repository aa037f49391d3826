"""A run's name and parameters, and the other runs of its deployment."""

from datetime import UTC, date, datetime
from typing import Annotated

from prefect import get_run_logger
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Cancelled
from prefect.utilities.callables import get_parameter_defaults
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, WithJsonSchema

from blocks.client import prefect_client
from sellerflow.errors import BadInput, Unreachable, explain
from sellerflow.ingest.scope import ALL, Scope
from sellerflow.sources import CONNECTORS

_REPLACED = "A later run did this run's work."

OptionalDay = Annotated[
    date | str | None,
    WithJsonSchema({"type": "string", "format": "date"}),
    Field(json_schema_extra={"default": ""}),
]
"""A date that may be left empty. The schema makes the form show one picker, where a union would show tabs."""
OptionalText = Annotated[str, BeforeValidator(lambda text: "" if text is None else str(text))]
SourceChoice = Annotated[OptionalText, WithJsonSchema({"type": "string", "enum": [ALL, *CONNECTORS]})]
"""A select in the form. An Enum would be case-sensitive, and would refuse a wrong name with Prefect's message."""


def scope_of_run() -> Scope:
    """The scope for the run's name, which Prefect asks for before it validates the parameters."""
    return Scope.typed(
        *(str(flow_run.parameters.get(key) or "") for key in ("account", "marketplace", "source"))
    )


def parse_day(name: str, day: date | str | None) -> date | None:
    """Validate an `OptionalDay` inside the flow. Prefect's own validation would not log the reason in the run."""
    try:
        return TypeAdapter(date).validate_python(str(day).strip()) if day else None
    except ValidationError:
        raise BadInput(f"the {name} date {day!r} is not a date. Write it as YYYY-MM-DD") from None


def with_start_time(name: str) -> str:
    """A name for a run that starts now."""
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
        get_run_logger().warning("Some overdue runs were not cancelled: %s", explain(error))
    if replaced:
        get_run_logger().info("This run stands in for %d that were overdue.", replaced)

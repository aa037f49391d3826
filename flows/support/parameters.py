"""The types of the flows' parameters, which decide how Prefect's forms show them."""

from datetime import date
from typing import Annotated, Any

from prefect.runtime import flow_run
from pydantic import BeforeValidator, Field, GetPydanticSchema, TypeAdapter, ValidationError, WithJsonSchema

from sellerflow.errors import BadInput
from sellerflow.ingest.scope import ALL, Scope
from sellerflow.sources import CONNECTORS

OptionalDay = Annotated[
    date | str | None,
    WithJsonSchema({"type": "string", "format": "date"}),
    Field(json_schema_extra={"default": ""}),
]
"""A date that may be left empty. The schema makes the form show one picker, where a union would show tabs."""
OptionalText = Annotated[str, BeforeValidator(lambda text: "" if text is None else str(text))]
SourceChoice = Annotated[OptionalText, WithJsonSchema({"type": "string", "enum": [ALL, *CONNECTORS]})]
"""A select in the form. An Enum would be case-sensitive, and would refuse a wrong name with Prefect's message."""


def _with_labels(literal: Any, make_schema: Any) -> Any:
    return make_schema(literal) | {"x-enum-varnames": [choice.upper() for choice in literal["expected"]]}


UPPER_CASE_LABELS = GetPydanticSchema(get_pydantic_json_schema=_with_labels)
"""Makes the V2 UI label a Literal's choices as it does an Enum's."""


def scope_of_run() -> Scope:
    """The scope for the run's name, which Prefect asks for before it validates the parameters."""
    return Scope.parse(
        *(str(flow_run.parameters.get(key) or "") for key in ("account", "marketplace", "source"))
    )


def parse_day(name: str, day: date | str | None) -> date | None:
    """Validate an `OptionalDay` inside the flow. Prefect's own validation would not log the reason in the run."""
    try:
        return TypeAdapter(date).validate_python(str(day).strip()) if day else None
    except ValidationError:
        raise BadInput(f"the {name} date {day!r} is not a date. Write it as YYYY-MM-DD") from None

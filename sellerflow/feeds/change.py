"""What one row of input asks for."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

Kind = Literal["inventory", "price", "listing"]


class Change(NamedTuple):
    row: int
    """As the user sees it."""
    sku: str
    marketplace: str | None
    """A country code. None only for stock that names no store."""
    as_of: datetime
    values: dict[str, Any]
    """Only the fields given, in one spelling, so that equal values compare equal. None clears a field."""

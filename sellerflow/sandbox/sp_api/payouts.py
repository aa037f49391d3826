"""The switches of listFinancialEventGroups. The groups themselves come from the trade."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Group = dict[str, Any]


@dataclass
class Payouts:
    page_size: int = 100
    """The most groups in a page, whatever the caller asks for."""
    empty_pages: int = 0
    kept_days: int = 365
    edit_group: Callable[[Group], Group | None] = lambda group: group
    """Returns the group to serve, or None to leave it out."""
    queries: list[Mapping[str, str]] = field(default_factory=list)

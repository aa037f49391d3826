"""A change that is shown first, and made only once the operator agrees."""

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sellerflow.core.summary import Grid, Summary
from sellerflow.feeds.model.messages import Json, decode
from sellerflow.feeds.status.summary import describe_change, grid_if_any

MAX_ROWS_SHOWN = 200


@dataclass(frozen=True)
class Proposal:
    summary: Summary
    apply: Callable[[], Awaitable[Summary]] | None = None
    """None if there is nothing to do."""
    last_load: int | None = None

    @property
    def code(self) -> str:
        """A digest of the proposal. A later run passes it as `confirm`, to prove that it does what was shown."""
        return hashlib.sha256(repr((self.summary, self.last_load)).encode()).hexdigest()[:6]


def changes_grid(
    title: str, rows: Sequence[Any], describe: Callable[[Json, Json], str] = describe_change
) -> tuple[Grid, ...]:
    """Rows have `marketplace`, `sku`, the values `after` and `before` as JSON, and the `total` of such rows."""
    cells = [
        (row.sku, row.marketplace or "all", describe(decode(row.after), decode(row.before)))
        for row in rows[:MAX_ROWS_SHOWN]
    ]
    return grid_if_any(title, ("SKU", "Marketplace", "Change"), cells, rows[0].total)

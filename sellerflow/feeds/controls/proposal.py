"""A change that is shown first, and made only once the operator agrees."""

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from psycopg.sql import SQL

from sellerflow.core.summary import Grid, Summary
from sellerflow.errors import BadInput
from sellerflow.feeds.controls.selection import SELECTED, Selection
from sellerflow.feeds.model.messages import Json, decode
from sellerflow.feeds.status.summary import describe_change, grid_if_any, limited_title
from sellerflow.warehouse.connection import Session

MAX_ROWS_SHOWN = 200
_LAST_LOAD = SELECTED + SQL(" SELECT max(changed_in) AS id FROM selected")


@dataclass(frozen=True)
class Proposal:
    summary: Summary
    apply: Callable[[], Awaitable[Summary]] | None = None
    """None if there is nothing to do."""
    last_load: int | None = None

    @property
    def code(self) -> str:
        """Names what is proposed, so that a later run can tell that it is about to do what was shown."""
        return hashlib.sha256(repr((self.summary, self.last_load)).encode()).hexdigest()[:6]


def changes_grid(
    title: str, rows: Sequence[Any], describe: Callable[[Json, Json], str] = describe_change
) -> tuple[Grid, ...]:
    """Rows have `marketplace`, `sku`, the values `after` and `before` as JSON, and the `total` of such rows."""
    cells = [
        (row.sku, row.marketplace or "all", describe(decode(row.after), decode(row.before)))
        for row in rows[:MAX_ROWS_SHOWN]
    ]
    return grid_if_any(
        limited_title(title, len(cells), rows[0].total), ("SKU", "Marketplace", "Change"), cells
    )


async def require_unchanged(session: Session, selection: Selection, last_load: int | None) -> None:
    """A snapshot that came while the operator was reading must not be undone or dropped unseen."""
    if (await session.fetch_one(_LAST_LOAD, **selection.values(selection.accounts[0]))).id != last_load:
        raise BadInput(
            "a snapshot changed these SKUs meanwhile, so nothing was done. Run this again to see it"
        )

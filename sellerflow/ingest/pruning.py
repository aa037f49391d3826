"""How long bookkeeping is kept, and how a statement that deletes it is run."""

from datetime import timedelta

from psycopg.sql import SQL

from sellerflow.runtime import Runtime
from sellerflow.warehouse.locks import lock_transaction

_HISTORY_KEPT = timedelta(days=100)


async def run_pruning(runtime: Runtime, statement: SQL, **values: object) -> None:
    """The statement also gets the values `now` and `history_from`. A lock keeps two runs from deadlocking."""
    now = runtime.clock.now()
    async with runtime.warehouse.transaction() as session:
        await lock_transaction(session, "sellerflow pruning")
        await session.execute(statement, now=now, history_from=now - _HISTORY_KEPT, **values)

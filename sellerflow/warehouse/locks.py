"""Advisory locks that a stalled process (suspended, asleep or cut off) cannot hold for ever.

Postgres disconnects a holder that has been idle for `STALL_TIMEOUT`. It has no such timeout for one that stalls in
the middle of a statement, so a waiter terminates that one a little later. Waiters poll, because Postgres could
otherwise grant the lock to a waiter that has stalled too.
"""

import asyncio
import time
from datetime import timedelta

from sellerflow.core.durations import format_duration
from sellerflow.errors import WarehouseUnavailable
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.driver_errors import LOCK_FIX, STALL_TIMEOUT
from sellerflow.warehouse.server import LOCK_WAIT
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_TERMINATE_AFTER = STALL_TIMEOUT + timedelta(seconds=5)
_MIN_POLL, _MAX_POLL = 0.005, 0.2
_TIMEOUT = f"{STALL_TIMEOUT.seconds}s"


async def lock_transaction(session: Session, name: str, limit: timedelta = LOCK_WAIT) -> None:
    """Wait for a lock, which is held until the transaction ends."""
    pause, began = _MIN_POLL, time.monotonic()
    while not (await session.fetch_one(_SQL["try_transaction"], name=name, timeout=_TIMEOUT)).locked:
        _check_deadline(name, began, limit)
        await _end_stalled_holder(session, name)
        await asyncio.sleep(pause := min(2 * pause, _MAX_POLL))


async def lock_session(session: Session, name: str) -> bool:
    """Take a lock until `unlock_session`. Returns False if another process holds it and is seen to be active.

    A holder must run a statement on its session several times within `STALL_TIMEOUT`, which shows that it is active.
    """
    first, began = None, time.monotonic()
    while not (await session.fetch_one(_SQL["try_session"], name=name, timeout=_TIMEOUT)).locked:
        _check_deadline(name, began, LOCK_WAIT)
        if holder := await _end_stalled_holder(session, name):
            first = first or holder
            if holder != first:
                return False
        await asyncio.sleep(_MAX_POLL)
    return True


async def unlock_session(session: Session) -> None:
    await session.execute(_SQL["unlock"])


def _check_deadline(name: str, began: float, limit: timedelta) -> None:
    if time.monotonic() - began > limit.total_seconds():
        raise WarehouseUnavailable(
            f'another process has kept the database lock "{name}" for over {format_duration(limit)}', LOCK_FIX
        )


async def _end_stalled_holder(session: Session, name: str) -> object:
    """Returns the holder's pid and last activity. If this role may not see that, it looks active on every call."""
    await session.execute(_SQL["clear_activity_snapshot"])
    row = await session.fetch_one(_SQL["end_stalled_holder"], name=name, after=_TERMINATE_AFTER)
    return row and (row.pid, row.active_at)

"""Locks that a stalled process cannot keep, be it suspended, asleep or cut off.

Postgres ends a holder that has been silent for `STALL`. It has no such timeout for one that stalls in the middle of
a statement, so a waiter ends that one a little later. Waiters poll, because a lock granted to a stalled waiter
would start the wait again.
"""

import asyncio
import time
from datetime import timedelta

from sellerflow.core.durations import spell_duration
from sellerflow.errors import WarehouseUnavailable
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.driver_errors import LOCK_FIX, STALL
from sellerflow.warehouse.server import LOCK_WAIT
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_END_AFTER = STALL + timedelta(seconds=5)
_FIRST_POLL, _LAST_POLL = 0.005, 0.2
_TIMEOUT = f"{STALL.seconds}s"


async def lock_transaction(session: Session, name: str, limit: timedelta = LOCK_WAIT) -> None:
    """Wait for a lock, which is held until the transaction ends."""
    pause, began = _FIRST_POLL, time.monotonic()
    while not (await session.fetch_one(_SQL["try_transaction"], name=name, timeout=_TIMEOUT)).locked:
        _refuse_to_wait_longer(name, began, limit)
        await _end_stalled_holder(session, name)
        await asyncio.sleep(pause := min(2 * pause, _LAST_POLL))


async def lock_session(session: Session, name: str) -> bool:
    """Take a lock until `unlock_session`, or return False once its holder has shown that it is alive.

    The holder shows that by running a statement on its session, as it must several times within `STALL`.
    """
    first, began = None, time.monotonic()
    while not (await session.fetch_one(_SQL["try_session"], name=name, timeout=_TIMEOUT)).locked:
        _refuse_to_wait_longer(name, began, LOCK_WAIT)
        if holder := await _end_stalled_holder(session, name):
            first = first or holder
            if holder != first:
                return False
        await asyncio.sleep(_LAST_POLL)
    return True


async def unlock_session(session: Session) -> None:
    await session.execute(_SQL["unlock"])


def _refuse_to_wait_longer(name: str, began: float, limit: timedelta) -> None:
    if time.monotonic() - began > limit.total_seconds():
        raise WarehouseUnavailable(
            f'another process has kept the database lock "{name}" for over {spell_duration(limit)}', LOCK_FIX
        )


async def _end_stalled_holder(session: Session, name: str) -> object:
    """Returns the holder's last sign of life. It differs from call to call if this role may not see that."""
    await session.execute(_SQL["forget_activity"])
    row = await session.fetch_one(_SQL["end_stalled_holder"], name=name, after=_END_AFTER)
    return row and (row.pid, row.heard_at)

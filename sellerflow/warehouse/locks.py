"""Advisory locks that a stalled process (suspended, asleep or cut off) cannot hold for ever.

Postgres disconnects a holder that has been idle for `STALL_TIMEOUT`. It has no such timeout for one that stalls in
the middle of a statement, so a waiter terminates that one a little later. Waiters poll, because Postgres could
otherwise grant the lock to a waiter that has stalled too.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from typing import NamedTuple

from sellerflow.core.durations import format_duration
from sellerflow.errors import WarehouseUnavailable
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.driver_errors import LOCK_FIX, STALL_TIMEOUT
from sellerflow.warehouse.server import LOCK_WAIT
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_TERMINATE_AFTER = STALL_TIMEOUT + timedelta(seconds=5)
_MIN_POLL, _MAX_POLL = 0.005, 0.2
_TIMEOUT = f"{STALL_TIMEOUT.seconds}s"


class Holder(NamedTuple):
    """The session that has a lock. If this role may not see its activity, `active_at` is always the present."""

    pid: int | None
    """None if the lock was freed a moment after it was refused."""
    active_at: datetime | None


async def lock_transaction(session: Session, name: str, limit: timedelta = LOCK_WAIT) -> None:
    """Wait for a lock, which is held until the transaction ends."""
    pauses = _pauses(name, limit)
    while not await _try_transaction_lock(session, name):
        await asyncio.sleep(next(pauses))


@asynccontextmanager
async def locked_transaction(warehouse: Warehouse, name: str) -> AsyncIterator[Session]:
    """A transaction that begins with a lock. Between tries, its connection is free for other work."""
    for pause in _pauses(name, LOCK_WAIT):
        async with warehouse.transaction() as session:
            if await _try_transaction_lock(session, name):
                yield session
                return
        await asyncio.sleep(pause)


async def try_session_locks(session: Session, names: Collection[str]) -> dict[str, Holder]:
    """Take locks until `unlock_session`, and return the holder of each one that was refused.

    A holder must run a statement on its session several times within `STALL_TIMEOUT`, which shows that it is active.
    """
    if not names:
        return {}
    rows = await session.fetch(_SQL["try_session"], names=sorted(names), timeout=_TIMEOUT)
    refused = [row.name for row in rows if not row.locked]
    holders = await _end_stalled_holders(session, refused) if refused else {}
    return {name: holders.get(name, Holder(None, None)) for name in refused}


async def wait_unless_active(name: str, try_lock: Callable[[], Awaitable[Holder | None]]) -> None:
    """Call `try_lock` until no other process holds the lock, or until one that does is seen to be active."""
    first, pauses = None, _pauses(name, LOCK_WAIT, shortest=_MAX_POLL)
    while holder := await try_lock():
        if holder.pid:
            first = first or holder
            if holder != first:
                return
        await asyncio.sleep(next(pauses))


async def unlock_session(session: Session, names: list[str]) -> None:
    await session.execute(_SQL["unlock"], names=names)


def _pauses(name: str, limit: timedelta, shortest: float = _MIN_POLL) -> Iterator[float]:
    """The seconds to sleep after each try. Raises once they have gone on for `limit`."""
    pause, began = shortest, time.monotonic()
    while time.monotonic() - began <= limit.total_seconds():
        yield (pause := min(2 * pause, _MAX_POLL))
    raise WarehouseUnavailable(
        f'another process has kept the database lock "{name}" for over {format_duration(limit)}', LOCK_FIX
    )


async def _try_transaction_lock(session: Session, name: str) -> bool:
    if (await session.fetch_one(_SQL["try_transaction"], name=name, timeout=_TIMEOUT)).locked:
        return True
    await session.execute(_SQL["clear_activity_snapshot"])
    await _end_stalled_holders(session, [name])
    return False


async def _end_stalled_holders(session: Session, names: list[str]) -> dict[str, Holder]:
    """Returns each lock's holder, whether or not it had stalled."""
    rows = await session.fetch(_SQL["end_stalled_holders"], names=names, after=_TERMINATE_AFTER)
    return {row.name: Holder(row.pid, row.active_at) for row in rows}

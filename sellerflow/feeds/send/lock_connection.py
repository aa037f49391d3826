"""One connection that holds the locks of all a run's senders.

A task of its own runs every statement on it, so cancelling a sender cannot break the others' locks. That task works in
rounds: it frees locks, tries for those that were asked for, and looks for pauses. A round runs whenever a sender
needs one, and otherwise as a heartbeat, which shows other processes that this one has not stalled.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from sellerflow.errors import WarehouseFailure
from sellerflow.feeds.store.pause import paused_accounts
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.locks import Holder, try_session_locks, unlock_session, wait_unless_active

_HEARTBEAT_SECONDS = 0.5
"""In real time, whatever the injected clock says, because the heartbeat shows that the process is alive."""

_in_use: dict[Warehouse, "_LockConnection"] = {}


@asynccontextmanager
async def hold_lock(warehouse: Warehouse, account: str) -> AsyncIterator[asyncio.Event | None]:
    """Hold the account's sender lock, and yield an event that a pause sets. None if another sender holds the lock."""
    for is_retry in (False, True):
        connection = _in_use.get(warehouse)
        if connection is None or connection.is_lost:
            connection = _in_use[warehouse] = _LockConnection(warehouse)
        async with connection.claim(account) as claim:
            try:
                await wait_unless_active(claim.lock, partial(connection.try_lock, claim))
            except WarehouseFailure:
                # Postgres may have restarted since the last heartbeat.
                if is_retry or not (connection.is_lost and connection.has_answered):
                    raise
            else:
                yield claim.paused if connection.holds(claim) else None
                return


@dataclass(eq=False)
class _Claim:
    """One sender's wish for its account's lock."""

    account: str
    rival: Holder | None = None
    """The other process that held the lock at the last try."""
    paused: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def lock(self) -> str:
        """Every release must use this name, so that their senders exclude each other."""
        return f"sellerflow feed sender {self.account}"


class _LockConnection:
    """It is open from the first claim to the last. If it is lost so are its locks, and later senders get a new one."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.has_answered = False
        self._warehouse = warehouse
        self._claims: set[_Claim] = set()
        self._to_try: list[_Claim] = []
        self._held: dict[str, _Claim] = {}
        """Postgres grants a lock again to the session that has it, so this keeps out a second sender of this run."""
        self._round_wanted = asyncio.Event()
        self._next_round: asyncio.Future[None] = asyncio.Future()
        self._task = asyncio.create_task(self._run())

    @property
    def is_lost(self) -> bool:
        return self._task.done()

    def holds(self, claim: _Claim) -> bool:
        return self._held.get(claim.lock) is claim

    @asynccontextmanager
    async def claim(self, account: str) -> AsyncIterator[_Claim]:
        self._claims.add(claim := _Claim(account))
        try:
            yield claim
        finally:
            await self._withdraw(claim)

    async def try_lock(self, claim: _Claim) -> Holder | None:
        """Returns the holder, if another process has the lock."""
        self._to_try.append(claim)
        await self._wait_for_round()
        return claim.rival

    async def _withdraw(self, claim: _Claim) -> None:
        """Wait until its lock is free. Closing the connection frees it too, but too late for the next sender."""
        self._claims.remove(claim)
        self._round_wanted.set()
        if not self._claims:
            if _in_use.get(self._warehouse) is self:
                del _in_use[self._warehouse]
            if not self._held:
                self._task.cancel()
            await asyncio.wait([self._task])
        elif self.holds(claim):
            await asyncio.wait([self._next_round, self._task], return_when=asyncio.FIRST_COMPLETED)
        if self._task.done() and not self._task.cancelled():
            with suppress(WarehouseFailure):
                self._task.result()

    async def _wait_for_round(self) -> None:
        self._round_wanted.set()
        await asyncio.wait([self._next_round, self._task], return_when=asyncio.FIRST_COMPLETED)
        if self._task.done():
            self._task.result()

    async def _run(self) -> None:
        async with self._warehouse.dedicated() as session:
            while self._claims or self._held:
                self._round_wanted.clear()
                this_round, self._next_round = self._next_round, asyncio.Future()
                await self._run_round(session)
                self.has_answered = True
                this_round.set_result(None)
                if self._claims:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_HEARTBEAT_SECONDS):
                            await self._round_wanted.wait()

    async def _run_round(self, session: Session) -> None:
        to_try, self._to_try = [claim for claim in self._to_try if claim in self._claims], []
        if ended := [lock for lock, claim in self._held.items() if claim not in self._claims]:
            await unlock_session(session, ended)
            for lock in ended:
                del self._held[lock]
        rivals = await try_session_locks(session, {claim.lock for claim in to_try} - self._held.keys())
        for claim in to_try:
            claim.rival = rivals.get(claim.lock)
            if not claim.rival:
                self._held.setdefault(claim.lock, claim)
        if self._held:
            paused = await paused_accounts(session)
            for claim in self._held.values():
                if claim.account in paused:
                    claim.paused.set()

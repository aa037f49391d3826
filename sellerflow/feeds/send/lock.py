"""An account has one sender at a time. This takes that turn, and keeps it for as long as the process is alive."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg

from sellerflow.feeds.store.pause import is_paused
from sellerflow.feeds.store.submissions import SubmissionStore
from sellerflow.feeds.store.transactions import account_transaction, store_settings
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.locks import lock_session, unlock_session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_HEARTBEAT_SECONDS = 0.5
"""Seconds of real time, because it is the process and not the shop whose life is shown."""


@dataclass(frozen=True)
class SenderLock:
    submissions: SubmissionStore
    paused: asyncio.Event = field(default_factory=asyncio.Event)

    async def unless_paused(self, work: Coroutine[Any, Any, None]) -> None:
        """Do work that may be cut short at any line, and cut it short when a pause begins."""
        working, watching = asyncio.create_task(work), asyncio.create_task(self.paused.wait())
        try:
            await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
            watching.cancel()
            await asyncio.wait([working, watching])
        if not working.cancelled():
            working.result()


@asynccontextmanager
async def sender_lock(runtime: Runtime, account: str) -> AsyncIterator[SenderLock | None]:
    """Become the account's one sender, or yield None if another is at work."""
    async with runtime.warehouse.dedicated() as connection:
        if not await lock_session(connection, f"sellerflow feed sender {account}"):
            yield None
            return
        paused, ended = asyncio.Event(), asyncio.Event()
        heartbeat = asyncio.create_task(_watch_for_pause(runtime, connection, account, paused, ended))
        try:
            sources = [kind for kind, source in runtime.settings.accounts[account].sources if source]
            async with account_transaction(runtime, account) as session:
                await store_settings(runtime, session, account)
                row = await session.fetch_one(
                    _SQL["start_sender"], account=account, sources=sources, now=runtime.clock.now()
                )
            yield SenderLock(SubmissionStore(runtime, account, row.fencing_token), paused)
        finally:
            ended.set()
            await heartbeat
            # Closing frees the lock too, but only a moment after the next sender may have asked for it.
            with suppress(psycopg.OperationalError):
                await unlock_session(connection)


async def _watch_for_pause(
    runtime: Runtime, connection: Session, account: str, paused: asyncio.Event, ended: asyncio.Event
) -> None:
    """Watch for a pause on the lock's own connection, which also shows that its holder has not stalled."""
    with suppress(psycopg.OperationalError):
        while not ended.is_set():
            if await is_paused(runtime, account, connection):
                paused.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(_HEARTBEAT_SECONDS):
                    await ended.wait()

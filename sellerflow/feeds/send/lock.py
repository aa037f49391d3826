"""The lock that allows one sender for each account.

It is an advisory lock on a connection of its own. A sender can lose it without knowing, as when it is suspended. So
each new sender also takes a higher fencing token, and `store_intent` refuses a sender whose token is old.
"""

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
"""In real time, whatever the injected clock says, because the heartbeat shows that the process is alive."""


@dataclass(frozen=True)
class SenderLock:
    submissions: SubmissionStore
    paused: asyncio.Event = field(default_factory=asyncio.Event)

    async def unless_paused(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work`, and cancel it if the account is paused. It must be safe to cancel at any line."""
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
    """Become the account's sender. Yields None if another process holds the lock."""
    async with runtime.warehouse.dedicated() as connection:
        if not await lock_session(connection, f"sellerflow feed sender {account}"):
            yield None
            return
        paused, ended = asyncio.Event(), asyncio.Event()
        heartbeat = asyncio.create_task(_watch_for_pause(runtime, connection, account, paused, ended))
        try:
            sources = runtime.settings.accounts[account].sources.feed_kinds
            async with account_transaction(runtime, account) as session:
                await store_settings(runtime, session, account)
                row = await session.fetch_one(
                    _SQL["start_sender"], account=account, sources=sources, now=runtime.clock.now()
                )
            yield SenderLock(SubmissionStore(runtime, account, row.fencing_token), paused)
        finally:
            ended.set()
            await heartbeat
            # Closing the connection frees the lock too, but so late that the next sender could find it taken.
            with suppress(psycopg.OperationalError):
                await unlock_session(connection)


async def _watch_for_pause(
    runtime: Runtime, connection: Session, account: str, paused: asyncio.Event, ended: asyncio.Event
) -> None:
    """Poll on the lock's own connection. That activity also shows others that this sender has not stalled."""
    with suppress(psycopg.OperationalError):
        while not ended.is_set():
            if await is_paused(runtime, account, connection):
                paused.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(_HEARTBEAT_SECONDS):
                    await ended.wait()

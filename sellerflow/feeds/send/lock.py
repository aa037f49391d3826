"""The lock that allows one sender for each account.

It is an advisory lock, on a connection that a run's senders share. A sender can lose it without knowing, as when it is
suspended. So each new sender also takes a higher fencing token, and `store_intent` refuses a sender whose token is old.
"""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from sellerflow.feeds.send.lock_connection import hold_lock
from sellerflow.feeds.store.submissions import SubmissionStore
from sellerflow.feeds.store.transactions import account_transaction, store_settings
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


@dataclass(frozen=True)
class SenderLock:
    submissions: SubmissionStore
    paused: asyncio.Event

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
    """Become the account's sender. Yields None if another sender holds the lock."""
    async with hold_lock(runtime.warehouse, account) as paused:
        if paused is None:
            yield None
            return
        sources = runtime.settings.accounts[account].sources.feed_kinds
        async with account_transaction(runtime, account) as session:
            await store_settings(runtime, session, account)
            row = await session.fetch_one(
                _SQL["start_sender"], account=account, sources=sources, now=runtime.clock.now()
            )
        yield SenderLock(SubmissionStore(runtime, account, row.fencing_token), paused)

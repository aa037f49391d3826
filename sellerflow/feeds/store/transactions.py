"""The transaction in which an account's feed rows change. It also detects that the database was restored.

After a restore the rows may be older than what Amazon has, so none is sent until it is confirmed. There are two signs.
Loading a dump rewrites the account's row, so its transaction id, table or database differs from the ones stored in it.
A copy of the server's files keeps those, but has a lower `generation` than this machine's own file.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import timedelta

from sellerflow.feeds.store.local_marks import LocalMarks
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.locks import lock_transaction, locked_transaction
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_ASSUMED_RESTORE_AGE = timedelta(minutes=10)
"""We cannot know when a restore happened. Assume this long ago, or at this machine's last use if that is later."""


@asynccontextmanager
async def account_transaction(runtime: Runtime, account: str) -> AsyncIterator[Session]:
    """Every writer of an account's rows uses this or `lock_account`, so writers queue and never deadlock."""
    async with locked_transaction(runtime.warehouse, _lock_name(account)) as session:
        after_commit = await _detect_restore(runtime, session, account)
        yield session
    after_commit()


async def lock_account(runtime: Runtime, session: Session, account: str) -> Callable[[], None]:
    """Take the account's lock in the middle of a transaction. Returns what to call once that has committed."""
    await lock_transaction(session, _lock_name(account))
    return await _detect_restore(runtime, session, account)


def _lock_name(account: str) -> str:
    return f"sellerflow feed items {account}"


async def _detect_restore(runtime: Runtime, session: Session, account: str) -> Callable[[], None]:
    """After a restore, mark all the account's rows as unconfirmed and put back its pause."""
    local, now = LocalMarks(runtime.settings.home, account), runtime.clock.now()
    stored = await session.fetch_one(_SQL["read_marks"], account=account)
    if stored and (not stored.intact or local.generation(stored.token) > stored.generation):
        confirms_after = max(now - _ASSUMED_RESTORE_AGE, local.last_seen())
        values = {"now": now, "confirms_after": confirms_after, "paused": local.was_paused()}
        await session.execute(_SQL["mark_restored"], account=account, **values)
    row = await session.fetch_one(_SQL["write_marks"], account=account)

    def after_commit() -> None:
        local.store_generation(row.token, row.generation)
        local.store_last_seen(now)
        local.store_paused(row.paused)

    return after_commit


async def store_settings(runtime: Runtime, session: Session, account: str) -> None:
    """Store the settings that `analytics.listings` needs, and drop the rows of marketplaces that were removed.

    Each command calls this once at its start, under the account's lock.
    """
    settings, feeds = runtime.settings.accounts[account], runtime.settings.feeds
    await session.execute(
        _SQL["store_settings"],
        account=account,
        now=runtime.clock.now(),
        marketplaces=settings.marketplaces,
        mode=settings.feed_mode,
        pilot_skus=settings.pilot_skus or None,
        read_first=feeds.read_first,
        max_stock_age=feeds.max_stock_age,
    )

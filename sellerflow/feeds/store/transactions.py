"""The transaction in which an account's feed rows change. It also notices that the database was restored.

A restore shows in two ways. A dump brings the account's row back under another transaction id, in another table or in
another database than the row itself names. A copy of the server's files does none of that, but its count of
transactions is lower than the one that this machine keeps outside the database.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import timedelta

from sellerflow.feeds.store.local_marks import LocalMarks
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.locks import lock_transaction
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_ASSUMED_RESTORE_AGE = timedelta(minutes=10)
"""A restore leaves no time of its own. It is taken to be this recent, or else later than this machine's last use."""


@asynccontextmanager
async def account_transaction(runtime: Runtime, account: str) -> AsyncIterator[Session]:
    """Every writer of an account's rows goes through here or `lock_account`, so they queue and never deadlock."""
    async with runtime.warehouse.transaction() as session:
        after_commit = await lock_account(runtime, session, account)
        yield session
    after_commit()


async def lock_account(runtime: Runtime, session: Session, account: str) -> Callable[[], None]:
    """Take the account's lock and, after a restore, mark all its rows as unconfirmed and put back its pause.

    Returns what to call once the transaction has committed.
    """
    await lock_transaction(session, f"sellerflow feed items {account}")
    local, now = LocalMarks(runtime.settings.home, account), runtime.clock.now()
    stored = await session.fetch_one(_SQL["read_marks"], account=account)
    if stored and (not stored.intact or local.generation(stored.token) > stored.generation):
        confirms_after = max(now - _ASSUMED_RESTORE_AGE, local.last_seen())
        await session.execute(
            _SQL["mark_restored"],
            account=account,
            now=now,
            confirms_after=confirms_after,
            paused=local.was_paused(),
        )
    row = await session.fetch_one(_SQL["write_marks"], account=account)

    def after_commit() -> None:
        local.store_generation(row.token, row.generation)
        local.store_last_seen(now)
        local.keep_paused(row.paused)

    return after_commit


async def store_settings(runtime: Runtime, session: Session, account: str) -> None:
    """Store the settings that `analytics.listings` needs, and drop the rows of marketplaces that have left.

    A command does this once, at its start and under the account's lock.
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

"""The transaction in which an account's feed rows change. It also notices that the database was restored.

A restore shows in two ways. A dump brings the account's row back under another transaction id, in another table or in
another database than the row itself names. A copy of the server's files does none of that, but its count of
transactions is lower than the one that this machine keeps outside the database.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.locks import lock_transaction
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


@dataclass(frozen=True)
class Generation:
    """The number of an account's latest transaction, and the file that holds this machine's copy of it."""

    file: Path
    number: int

    def went_back(self) -> bool:
        try:
            return int(self.file.read_text(encoding="ascii")) > self.number
        except (OSError, ValueError):
            return False

    def keep(self) -> None:
        """Call this only after the commit. A machine that cannot write here relies on the row's own marks."""
        with suppress(OSError):
            self.file.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.file.parent.mkdir(exist_ok=True)
            # Of one width, so that two processes writing at once leave one of their numbers.
            self.file.write_text(f"{self.number:020}", encoding="ascii")


@asynccontextmanager
async def changing(runtime: Runtime, account: str) -> AsyncIterator[Session]:
    """Every writer of an account's rows goes through here or `lock_account`, so they queue and never deadlock."""
    async with runtime.warehouse.transaction() as session:
        generation = await lock_account(runtime, session, account)
        yield session
    generation.keep()


async def lock_account(runtime: Runtime, session: Session, account: str) -> Generation:
    """Take the account's lock and, after a restore, mark all its rows as unconfirmed."""
    await lock_transaction(session, f"sellerflow feed items {account}")
    folder = runtime.settings.home / "feed-generations"
    stored = await session.fetch_one(_SQL["marks"], account=account)
    if stored and (not stored.intact or Generation(folder / stored.token, stored.generation).went_back()):
        await session.execute(_SQL["note_restore"], account=account, now=runtime.clock.now())
    row = await session.fetch_one(_SQL["mark"], account=account)
    return Generation(folder / row.token, row.generation)


async def adopt_settings(runtime: Runtime, session: Session, account: str) -> None:
    """Store the settings that `analytics.listings` needs, and drop the rows of marketplaces that have left.

    A command does this once, at its start and under the account's lock.
    """
    settings, feeds = runtime.settings.accounts[account], runtime.settings.feeds
    await session.execute(
        _SQL["adopt_settings"],
        account=account,
        now=runtime.clock.now(),
        marketplaces=settings.marketplaces,
        mode=settings.feed_mode,
        pilot_skus=settings.pilot_skus or None,
        read_first=feeds.read_first,
        max_stock_age=feeds.max_stock_age,
    )

"""The pause that stops all of an account's sending. It is in the database, so no change of settings can end it."""

from datetime import datetime

from sellerflow.feeds.store.local_marks import LocalMarks
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


async def pause(runtime: Runtime, accounts: list[str]) -> dict[str, datetime]:
    """Returns when each account's pause began. This takes no lock, so that a stalled process cannot delay it."""
    since = dict(await runtime.warehouse.fetch(_SQL["pause"], accounts=accounts, now=runtime.clock.now()))
    for account in accounts:
        LocalMarks(runtime.settings.home, account).store_paused(True)
    return since


async def resume(runtime: Runtime, account: str) -> bool:
    """End a pause, and say whether there was one."""
    async with account_transaction(runtime, account) as session:
        ended = await session.execute(_SQL["resume"], account=account)
    LocalMarks(runtime.settings.home, account).store_paused(False)
    return bool(ended)


async def is_paused(runtime: Runtime, account: str) -> bool:
    return bool(await runtime.warehouse.fetch(_SQL["paused"], account=account))


async def paused_accounts(session: Session) -> set[str]:
    return {row.account for row in await session.fetch(_SQL["paused_accounts"])}

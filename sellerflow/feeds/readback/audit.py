"""The audit, which compares what Amazon shows with what is wanted.

Amazon can accept a value and never apply it, and another app can change it later. The audit only stores what it finds:
drift, unknown SKUs and FBA SKUs. A price that has drifted becomes pending again, for the next sender.
"""

from collections.abc import Sequence
from itertools import groupby

from sellerflow.amazon.sp_api import CALL_ERRORS, SpApi
from sellerflow.errors import AuthRejected
from sellerflow.feeds.model.accounts import feed_account
from sellerflow.feeds.model.messages import encode
from sellerflow.feeds.model.outcome import Audit, Finding
from sellerflow.feeds.readback.readings import RETRIES, as_row, read, search_groups
from sellerflow.feeds.store import guards
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_MAX_FINDINGS = 100
_OLD_STOCK_PER_POLL = 500


async def audit(runtime: Runtime, account: str) -> Audit:
    marketplaces = feed_account(runtime.settings, account).marketplaces
    api, warehouse = runtime.sp_api(account), runtime.warehouse
    where = {"account": account, "marketplaces": marketplaces}
    listings_read = 0
    failures: dict[str, str] = {}
    try:
        # The second pass looks in every marketplace for stock that its own did not list.
        for statement in ("skus", "stock_not_found"):
            for marketplace in (code for code in marketplaces if code not in failures):
                rows = await warehouse.fetch(_SQL[statement], **where, marketplace=marketplace)
                try:
                    for group in search_groups([row.sku for row in rows]):
                        await _read_and_store(runtime, api, marketplace, group, "store_offers", "store_stock")
                        listings_read += len(group) if statement == "skus" else 0
                except CALL_ERRORS as error:
                    failures[marketplace] = f"{marketplace}: {error}"
    except AuthRejected as error:
        failures[""] = str(error)
    await guards.check_after_reading(runtime, account, ["inventory", "price"])
    rows = await warehouse.fetch(_SQL["findings"], **where, limit=_MAX_FINDINGS)
    findings = tuple(Finding(*row[1:]) for row in rows)
    totals = {row.finding: row.total for row in rows}
    return Audit(account, listings_read, totals, findings, tuple(failures.values()))


async def read_old_stock(api: SpApi, queue: Queue) -> None:
    """Stock older than `max_stock_age` may only lower a quantity. Read Amazon's, to learn whether it would."""
    old_stock = await queue.fetch(_SQL["old_stock"], limit=_OLD_STOCK_PER_POLL)
    for marketplace, rows in groupby(old_stock, key=lambda row: row.via):
        for group in search_groups([row.sku for row in rows]):
            await _read_and_store(queue.runtime, api, marketplace, group, "store_stock", retries=0)


async def _read_and_store(
    runtime: Runtime, api: SpApi, marketplace: str, skus: Sequence[str], *names: str, retries: int = RETRIES
) -> None:
    asked_at, listings = await read(runtime, api, marketplace, skus, retries)
    rows = encode([as_row(*each) for each in listings.items()]).decode()
    async with account_transaction(runtime, api.account) as session:
        for name in [*names, "store_listed", "tell_sender"]:
            await session.execute(
                _SQL[name],
                account=api.account,
                marketplace=marketplace,
                marketplaces=runtime.settings.accounts[api.account].marketplaces,
                skus=list(listings),
                readings=rows,
                read_at=asked_at,
                now=runtime.clock.now(),
            )

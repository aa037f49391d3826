"""Read listings back from Amazon, because accepted is not live."""

from itertools import groupby

from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.errors import AnswerLost, AuthRejected, Refused, Throttled, Unreachable
from sellerflow.feeds.model.accounts import feed_account
from sellerflow.feeds.model.messages import encode
from sellerflow.feeds.model.outcome import Audit, Finding
from sellerflow.feeds.readback import readings
from sellerflow.feeds.store import guards
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_MAX_FINDINGS = 100
_OLD_STOCK_PER_POLL = 500


async def audit(runtime: Runtime, account: str) -> Audit:
    """Compare every recorded SKU with what Amazon shows. This only reads: the next sender acts on it."""
    marketplaces = feed_account(runtime.settings, account).marketplaces
    api, warehouse = runtime.sp_api(account), runtime.warehouse
    read = 0
    failures: dict[str, str] = {}
    try:
        # Stock that its own store does not list is looked for in the others.
        for statement in ("skus", "stock_not_found"):
            for marketplace in (code for code in marketplaces if code not in failures):
                rows = await warehouse.fetch(
                    _SQL[statement], account=account, marketplace=marketplace, marketplaces=marketplaces
                )
                try:
                    for group in readings.search_groups([row.sku for row in rows]):
                        reading = await readings.read_with_retries(runtime, api, marketplace, group)
                        await _store_reading(
                            runtime, account, marketplace, reading, ["store_offers", "store_stock"]
                        )
                        read += len(group) if statement == "skus" else 0
                except (Throttled, Unreachable, AnswerLost, Refused, AccessDenied) as error:
                    failures[marketplace] = f"{marketplace}: {error}"
    except AuthRejected as error:
        failures[""] = str(error)
    async with account_transaction(runtime, account) as session:
        for kind in ("inventory", "price"):
            await guards.check_after_reading(runtime, session, account, kind)
    rows = await warehouse.fetch(
        _SQL["findings"], account=account, marketplaces=marketplaces, limit=_MAX_FINDINGS
    )
    return Audit(
        account,
        read,
        {row.finding: row.total for row in rows},
        tuple(
            Finding(row.finding, row.kind, row.marketplace, row.sku, row.wanted, row.live, row.pending)
            for row in rows
        ),
        tuple(failures.values()),
    )


async def read_old_stock(api: SpApi, queue: Queue) -> None:
    """Read the live quantity of stock that is too old to trust, so that it can still lower one."""
    for marketplace, rows in groupby(
        await queue.fetch(_SQL["old_stock"], limit=_OLD_STOCK_PER_POLL), key=lambda row: row[0]
    ):
        for group in readings.search_groups([sku for _, sku in rows]):
            reading = await readings.read(queue.runtime, api, marketplace, group)
            await _store_reading(queue.runtime, api.account, marketplace, reading, ["store_stock"])


async def _store_reading(
    runtime: Runtime, account: str, marketplace: str, reading: readings.Reading, names: list[str]
) -> None:
    rows = encode([readings.as_row(*each) for each in reading.listings.items()]).decode()
    async with account_transaction(runtime, account) as session:
        for name in [*names, "store_listed"]:
            await session.execute(
                _SQL[name],
                account=account,
                marketplace=marketplace,
                marketplaces=runtime.settings.accounts[account].marketplaces,
                skus=list(reading.listings),
                readings=rows,
                read_at=reading.asked_at,
                now=runtime.clock.now(),
            )

"""Read listings back from Amazon, because accepted is not live."""

from collections.abc import Sequence
from itertools import groupby

from sellerflow.amazon.listings import SKUS_A_SEARCH, Listing, read_listings
from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.errors import AnswerLost, AuthRejected, Refused, Throttled, Unreachable
from sellerflow.feeds import guards
from sellerflow.feeds.accounts import feed_account, lock_items
from sellerflow.feeds.messages import encode
from sellerflow.feeds.outcome import Audit, Finding
from sellerflow.feeds.queue import Queue
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_ATTEMPTS = 4
_SHOWN = 100
_OLD_STOCK_A_POLL = 500


async def audit(runtime: Runtime, account: str) -> Audit:
    """Compare every recorded SKU with what Amazon shows. This only reads: the next sender acts on it."""
    marketplaces = feed_account(runtime.settings, account).marketplaces
    api, warehouse = SpApi(runtime, account), runtime.warehouse
    read = 0
    failures: dict[str, str] = {}
    try:
        # Stock that its own store does not list is looked for in the others.
        for statement in ("skus", "unplaced_stock"):
            for marketplace in (code for code in marketplaces if code not in failures):
                rows = await warehouse.fetch(
                    _SQL[statement], account=account, marketplace=marketplace, marketplaces=marketplaces
                )
                try:
                    for batch in _batches([row.sku for row in rows]):
                        await _read_patiently(runtime, api, marketplace, batch)
                        read += len(batch) if statement == "skus" else 0
                except (Throttled, Unreachable, AnswerLost, Refused, AccessDenied) as error:
                    failures[marketplace] = f"{marketplace}: {error}"
                await _judge(runtime, account)
    except AuthRejected as error:
        failures[""] = str(error)
        await _judge(runtime, account)
    rows = await warehouse.fetch(_SQL["findings"], account=account, marketplaces=marketplaces, most=_SHOWN)
    return Audit(
        account,
        read,
        {row.finding: row.total for row in rows},
        tuple(Finding(row.finding, row.kind, row.marketplace, row.sku, row.wanted, row.live) for row in rows),
        tuple(failures.values()),
    )


async def read_old_stock(api: SpApi, queue: Queue) -> None:
    """Read the live quantity of stock that is too old to trust, so that it can still lower one."""
    for marketplace, rows in groupby(await queue.worth_reading(_OLD_STOCK_A_POLL), key=lambda row: row[0]):
        for batch in _batches([sku for _, sku in rows]):
            await _read(queue.runtime, api, marketplace, batch, ["note_stock"])


def _batches(skus: Sequence[str]) -> list[Sequence[str]]:
    return [skus[start : start + SKUS_A_SEARCH] for start in range(0, len(skus), SKUS_A_SEARCH)]


async def _judge(runtime: Runtime, account: str) -> None:
    async with runtime.warehouse.transaction() as session:
        await lock_items(session, account)
        for kind in ("inventory", "price"):
            await guards.judge(session, runtime.settings.feeds, account, kind, runtime.clock.now())


async def _read_patiently(runtime: Runtime, api: SpApi, marketplace: str, skus: Sequence[str]) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            await _read(runtime, api, marketplace, skus, ["note_offers", "note_stock"])
            return
        except (Throttled, Unreachable, AnswerLost):
            if attempt == _ATTEMPTS:
                raise
            await runtime.clock.sleep(runtime.settings.feeds.poll_interval * attempt / 10)


async def _read(
    runtime: Runtime, api: SpApi, marketplace: str, skus: Sequence[str], notes: list[str]
) -> None:
    read_at = runtime.clock.now()
    listings = await read_listings(api, marketplace, skus)
    readings = [_reading(sku, listings.get(sku)) for sku in skus]
    async with runtime.warehouse.transaction() as session:
        await lock_items(session, api.account)
        for note in notes:
            await session.execute(
                _SQL[note],
                account=api.account,
                marketplace=marketplace,
                marketplaces=runtime.settings.accounts[api.account].marketplaces,
                skus=list(skus),
                readings=encode(readings).decode(),
                read_at=read_at,
                now=runtime.clock.now(),
            )


def _reading(sku: str, listing: Listing | None) -> dict[str, object]:
    return {"sku": sku, "listed": listing is not None, **(vars(listing) if listing else {})}

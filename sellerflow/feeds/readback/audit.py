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
from sellerflow.feeds.store.transactions import changing
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_SHOWN = 100
_OLD_STOCK_PER_POLL = 500


async def audit(runtime: Runtime, account: str) -> Audit:
    """Compare every recorded SKU with what Amazon shows. This only reads: the next sender acts on it."""
    marketplaces = feed_account(runtime.settings, account).marketplaces
    api, warehouse = runtime.sp_api(account), runtime.warehouse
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
                    for batch in readings.batches([row.sku for row in rows]):
                        reading = await readings.read_patiently(runtime, api, marketplace, batch)
                        await _note(runtime, account, marketplace, reading, ["note_offers", "note_stock"])
                        read += len(batch) if statement == "skus" else 0
                except (Throttled, Unreachable, AnswerLost, Refused, AccessDenied) as error:
                    failures[marketplace] = f"{marketplace}: {error}"
    except AuthRejected as error:
        failures[""] = str(error)
    async with changing(runtime, account) as session:
        for kind in ("inventory", "price"):
            await guards.judge_readings(runtime, session, account, kind)
    rows = await warehouse.fetch(_SQL["findings"], account=account, marketplaces=marketplaces, most=_SHOWN)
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
        await queue.fetch(_SQL["old_stock"], most=_OLD_STOCK_PER_POLL), key=lambda row: row[0]
    ):
        for batch in readings.batches([sku for _, sku in rows]):
            reading = await readings.read(queue.runtime, api, marketplace, batch)
            await _note(queue.runtime, api.account, marketplace, reading, ["note_stock"])


async def _note(
    runtime: Runtime, account: str, marketplace: str, reading: readings.Reading, notes: list[str]
) -> None:
    rows = encode([readings.as_row(*each) for each in reading.listings.items()]).decode()
    async with changing(runtime, account) as session:
        for note in [*notes, "note_listed"]:
            await session.execute(
                _SQL[note],
                account=account,
                marketplace=marketplace,
                marketplaces=runtime.settings.accounts[account].marketplaces,
                skus=list(reading.listings),
                readings=rows,
                read_at=reading.asked_at,
                now=runtime.clock.now(),
            )

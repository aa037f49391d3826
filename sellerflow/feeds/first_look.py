"""Read a SKU from Amazon before its first price or quantity goes, so that the guards can judge that one too.

Unlike an audit, this leaves no reading that a raise would have to be newer than.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from sellerflow.amazon.listings import Listing
from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.errors import AnswerLost, Refused, Throttled, Unreachable
from sellerflow.feeds import guards
from sellerflow.feeds.accounts import lock_items
from sellerflow.feeds.messages import encode
from sellerflow.feeds.pacing import Lane
from sellerflow.feeds.queue import Queue, scope
from sellerflow.feeds.readings import as_row, batches, read_patiently
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)

SKUS_A_LOOK = 1000
"""Ten seconds of reading, after which the sender sees whether something is more urgent."""
_SOUGHT_ELSEWHERE = 100
"""More SKUs than this that their own store does not list are left for the audit to place."""


@dataclass
class Look:
    found: dict[str, tuple[str, Listing]] = field(default_factory=dict)
    """For each listed SKU, the marketplace and what it shows."""
    unlisted: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)
    remarks: list[str] = field(default_factory=list)
    gave_up: bool = False
    """Amazon cannot be read. Waiting for that would keep back every sell-out, so the values go as they are."""


async def look_first(api: SpApi, queue: Queue, lane: Lane) -> Look:
    """Read some of a lane's new SKUs, and hold or drop the values that should not go."""
    runtime, look, stock = queue.runtime, Look(), lane.kind == "inventory"
    try:
        for marketplace, rows in groupby(await queue.unread(lane, SKUS_A_LOOK), key=lambda row: row[0]):
            await _read(runtime, api, marketplace, [sku for _, sku in rows], look)
        if stock and len(look.unlisted) <= _SOUGHT_ELSEWHERE:
            for marketplace in runtime.settings.accounts[api.account].marketplaces:
                await _read(runtime, api, marketplace, sorted(look.unlisted), look)
    except (Throttled, Unreachable, AnswerLost, AccessDenied) as error:
        look.gave_up = True
        look.remarks.append(f"{lane.name}: new SKUs could not be read, and go unchecked: {error}")
    await _store(runtime, api.account, lane, look)
    what = "stock" if stock else lane.name
    if fba := [sku for sku, (_, listing) in look.found.items() if stock and listing.fba]:
        look.remarks.append(f"{what}: Amazon fulfils {_some(fba)}. An FBA SKU gets no quantity")
    if look.unlisted:
        look.remarks.append(
            f"{what}: Amazon does not list {_some(sorted(look.unlisted))}. "
            "It accepts values for a SKU that it does not list, and drops them"
        )
    return look


async def _read(runtime: Runtime, api: SpApi, marketplace: str, skus: Sequence[str], look: Look) -> None:
    for batch in batches(skus):
        try:
            reading = await read_patiently(runtime, api, marketplace, batch)
        except Refused as error:
            # One odd SKU may be the cause, which is no reason to leave the other batches unread.
            look.refused.update(batch)
            look.remarks.append(f"{marketplace}: some new SKUs could not be read, and go unchecked: {error}")
            continue
        for sku, listing in reading.listings.items():
            if listing:
                look.found[sku] = marketplace, listing
                look.unlisted.discard(sku)
            else:
                look.unlisted.add(sku)


async def _store(runtime: Runtime, account: str, lane: Lane, look: Look) -> None:
    rows = [as_row(sku, listing) | {"store": store} for sku, (store, listing) in look.found.items()]
    rows += [as_row(sku, None) for sku in (look.unlisted | look.refused) - look.found.keys()]
    async with runtime.warehouse.transaction() as session:
        await lock_items(session, account)
        await session.execute(
            _SQL["note"],
            account=account,
            kind=lane.kind,
            marketplace=scope(lane.kind, lane.marketplace),
            skus=[row["sku"] for row in rows],
            readings=encode(rows).decode(),
        )
        await guards.judge(session, runtime.settings.feeds, account, lane.kind, runtime.clock.now())


def _some(skus: Sequence[str]) -> str:
    return f"{len(skus):,} of the new SKUs, such as {skus[0]}"

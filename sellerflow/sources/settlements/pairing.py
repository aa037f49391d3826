"""Match a deferred transaction with its release where neither links to the other, as in Amazon's older rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import Any

from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


async def pair_releases(session: Session, account: str, orders: Set[str]) -> None:
    """Bring `paired_transaction_id` up to date. Without an order id, a refund's or a shipment's stands in."""
    by_order: dict[str, list[Any]] = defaultdict(list)
    rows = await session.fetch(_SQL["of_orders"], account=account, orders=list(orders))
    for row in rows:
        by_order[row.order_key].append(row)
    paired = {release: original for its in by_order.values() for release, original in _pairs(its)}
    if ids := [r.transaction_id for r in rows if r.paired_transaction_id != paired.get(r.transaction_id)]:
        await session.execute(_SQL["store"], account=account, ids=ids, originals=[*map(paired.get, ids)])


def _pairs(rows: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """The ids of each release and its deferred transaction, out of one order's rows, oldest first."""
    linked = {
        id
        for row in rows
        if (other := row.deferred_transaction_id or row.release_transaction_id)
        for id in (row.transaction_id, other)
    }
    free = [row for row in rows if row.transaction_id not in linked]
    deferred = [row for row in free if row.status != "RELEASED"]
    for release in (row for row in free if row.status == "RELEASED"):
        if original := next((row for row in deferred if _repeats(release, row)), None):
            deferred.remove(original)
            yield release.transaction_id, original.transaction_id


def _repeats(release: Any, original: Any) -> bool:
    ids = ((release.shipment_id, original.shipment_id), (release.refund_id, original.refund_id))
    same_ids = [one == other for one, other in ids if one and other]
    return (
        (release.transaction_type, release.amount) == (original.transaction_type, original.amount)
        and release.posted_at >= original.posted_at
        and all(same_ids)
        # A row can still say DEFERRED because its own day has not been read since. Only an id can show that.
        and (original.status == "DEFERRED_RELEASED" or bool(same_ids))
    )

"""Match a deferred transaction with its release where neither links to the other, as in Amazon's older rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import Any

from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


async def pair_releases(session: Session, account: str, orders: Set[str]) -> None:
    """Update `paired_transaction_id` for these orders. A row with no order id uses its refund or shipment id."""
    by_order: dict[str, list[Any]] = defaultdict(list)
    rows = await session.fetch(_SQL["of_orders"], account=account, orders=list(orders))
    for row in rows:
        by_order[row.order_key].append(row)
    paired = {release: original for group in by_order.values() for release, original in _find_pairs(group)}
    if ids := [r.transaction_id for r in rows if r.paired_transaction_id != paired.get(r.transaction_id)]:
        await session.execute(_SQL["store"], account=account, ids=ids, originals=[*map(paired.get, ids)])


def _find_pairs(rows: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """Yield the id of each release with that of its deferred transaction. `rows` are one order's, oldest first."""
    linked = {
        id
        for row in rows
        if (other := row.deferred_transaction_id or row.release_transaction_id)
        for id in (row.transaction_id, other)
    }
    unlinked = [row for row in rows if row.transaction_id not in linked]
    deferred = [row for row in unlinked if row.status != "RELEASED"]
    for release in (row for row in unlinked if row.status == "RELEASED"):
        if original := next((row for row in deferred if _is_release_of(release, row)), None):
            deferred.remove(original)
            yield release.transaction_id, original.transaction_id


def _is_release_of(release: Any, original: Any) -> bool:
    ids = ((release.shipment_id, original.shipment_id), (release.refund_id, original.refund_id))
    same_ids = [one == other for one, other in ids if one and other]
    return (
        (release.transaction_type, release.amount) == (original.transaction_type, original.amount)
        and release.posted_at >= original.posted_at
        and all(same_ids)
        # A released row still says DEFERRED until its day is read again. Pair such a row only if an id matches.
        and (original.status == "DEFERRED_RELEASED" or bool(same_ids))
    )

"""Merge a snapshot into `feed_items`, in one transaction, so that all of it is stored or none.

The table has a row for each SKU, kind and marketplace, whose column `wanted` holds the newest value of each field.
Newest goes by `as_of`, so a late, older snapshot cannot undo a newer one. After the merge, the guards hold the changes
that look like accidents. The rest are pending, for the next sender.
"""

from collections import Counter
from datetime import datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from psycopg import Rollback

from sellerflow.core.text import quote
from sellerflow.core.threads import run_in_own_thread
from sellerflow.errors import BadInput
from sellerflow.feeds.model import listings
from sellerflow.feeds.model.accounts import feed_account
from sellerflow.feeds.model.change import Kind, Snapshot
from sellerflow.feeds.model.messages import Json, decode, encode
from sellerflow.feeds.model.outcome import Difference, Recorded
from sellerflow.feeds.record.prices import PriceStager, read_prices
from sellerflow.feeds.record.staging import create_tables, read_changes, stage_changes
from sellerflow.feeds.store import guards
from sellerflow.feeds.store.transactions import lock_account, store_settings
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_ANALYZE_ABOVE = 5000
_MAX_EXAMPLES = 50


async def record(
    runtime: Runtime,
    account: str,
    kind: Kind,
    snapshot: Snapshot,
    *,
    full_resend: bool = False,
    zero_missing: bool = False,
    dry_run: bool = False,
    from_source: bool = False,
) -> Recorded:
    """The input is read before the transaction begins, since Postgres ends one that is idle while it holds a lock."""
    marketplaces = feed_account(runtime.settings, account).marketplaces
    if zero_missing and kind != "inventory":
        raise BadInput("only a stock snapshot can zero the SKUs that it lacks")
    settings = runtime.settings.feeds
    where: dict[str, Any] = {"account": account, "kind": kind}
    known = await runtime.warehouse.fetch(_SQL["every_marketplace"], **where)
    snapshot.former_marketplaces = frozenset(row.code for row in known) - {*marketplaces}
    snapshot.future_times = dict(await runtime.warehouse.fetch(_SQL["future_times"], **where))
    prices = None
    if kind == "price":
        prices = PriceStager(await run_in_own_thread(lambda: read_prices(snapshot)))
    else:
        lines = await read_changes(snapshot.changes)
    async with runtime.warehouse.transaction() as session:
        await create_tables(session)
        if not prices:
            await stage_changes(session, lines)
        if kind == "inventory":
            await session.execute(_SQL["combine_stock"], stores=marketplaces, buffer=settings.stock_buffer)
        after_commit = await lock_account(runtime, session, account)
        await store_settings(runtime, session, account)

        now = runtime.clock.now()
        fresh_since = now - settings.max_stock_age
        zone = ZoneInfo(runtime.settings.timezone)
        day_start = datetime.combine(now.astimezone(zone).date(), time(), zone)
        load = await session.fetch_one(
            _SQL["open_load"], **where, from_source=from_source, origin=quote(snapshot.origin), now=now
        )
        where["load_id"] = load.id
        if zero_missing:
            await guards.measure_snapshot(runtime, session, account, load.id)
            await session.execute(_SQL["zero_missing"], account=account)
        counts, superseded = await _merge(
            session,
            prices,
            **where,
            **load._asdict(),
            moved_by=settings.hold_moved_by,
            read_first=settings.read_first,
            now=now,
            full_resend=full_resend,
            day_start=day_start if settings.daily_resend else None,
            fresh_since=fresh_since,
        )
        if counts["changed"] + counts["resent"] > _ANALYZE_ABOVE:
            # With statistics from when the table was small, the sender's first query can take hours.
            await session.execute(_SQL["refresh_statistics"])
        await guards.check(runtime, session, account, kind, dry_run=dry_run)
        if zero_missing:
            await guards.hold_missing(runtime, session, account, load.id)
        closed = await session.fetch_one(
            _SQL["close_load"],
            **where,
            items=counts.total(),
            superseded=encode(superseded).decode(),
            future_time=snapshot.future_time,
        )
        examples = []
        if dry_run or closed.held:
            examples = await session.fetch(_SQL["examples"], **where, dry_run=dry_run, limit=_MAX_EXAMPLES)
        recorded = Recorded(
            account=account,
            kind=kind,
            changed=counts["changed"] + counts["superseded"],
            superseded=counts["superseded"],
            resent=counts["resent"],
            unchanged=counts["unchanged"],
            outdated=counts["outdated"],
            held=closed.held,
            too_old=kind == "inventory" and (closed.newest_as_of or now) < fresh_since,
            skipped=snapshot.skipped,
            notes=tuple(snapshot.notes),
            examples=tuple(
                Difference(row.marketplace, row.sku, decode(row.submitted), decode(row.wanted), row.held)
                for row in examples
            ),
        )
        if dry_run:
            raise Rollback
    if not dry_run:
        after_commit()
    return recorded


async def _merge(
    session: Session, prices: PriceStager | None, **values: Any
) -> tuple[Counter[str], Counter[str]]:
    """Returns the rows by outcome, and the superseded ones by marketplace."""
    counts = await prices.stage(session, values) if prices else Counter[str]()
    superseded: Counter[str] = Counter()
    if values["any_restored_or_refused"]:
        await session.execute(_SQL["reset_restored"], **values)
        await session.execute(_SQL["skip_refused"], **values)
    if values["kind"] == "listing":
        await _combine_listings(session, values["account"])
    await session.execute(_SQL["store_newest_as_of"], **values, newest_price=prices and prices.newest_as_of)
    if values["kind"] == "inventory":
        await session.execute(_SQL["recheck_fba"], **values)
        await session.execute(_SQL["order_uncertain_stock"], **values)
    for effect in await session.fetch(_SQL["merge"], **values):
        counts[effect.outcome] += effect.items
        if effect.outcome == "superseded":
            superseded[effect.marketplace] += effect.items
    return counts, superseded


async def _combine_listings(session: Session, account: str) -> None:
    async with session.connection.cursor("listings") as cursor:
        await cursor.execute(_SQL["listing_changes"], {"account": account})
        while rows := await cursor.fetchmany(500):
            combined = encode([_combined_listing(row) for row in rows]).decode()
            await session.execute(_SQL["put_listings"], rows=combined)


def _combined_listing(row: Any) -> Json:
    stamps = {name: datetime.fromisoformat(text) for name, text in (row.stamps or {}).items()}
    listing = {
        name: (value, stamps.get(name, row.as_of)) for name, value in decode(row.wanted or "{}").items()
    }
    for change, as_of in zip(row.changes, row.as_ofs, strict=True):
        listing = listings.apply_change(listing, decode(change), as_of)
    return {
        "marketplace": row.marketplace,
        "sku": row.sku,
        "as_of": max(row.as_ofs),
        "given": {name: value for name, (value, _) in listing.items()},
        "stamps": {name: as_of for name, (_, as_of) in listing.items()},
    }

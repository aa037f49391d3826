"""Hold back changes that look like accidents, until a person passes them or a sane value replaces them."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from sellerflow.amazon.marketplaces import country_code
from sellerflow.errors import BadInput
from sellerflow.feeds.accounts import feed_accounts, lock_items
from sellerflow.feeds.inputs import Kind
from sellerflow.runtime import Runtime
from sellerflow.settings.feeds import FeedSettings
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


async def judge(session: Session, settings: FeedSettings, account: str, kind: Kind, now: datetime) -> None:
    """Judge an account's pending rows of one kind. The caller holds the account's lock."""
    await session.execute(
        _SQL[kind],
        account=account,
        now=now,
        factor=Decimal(str(settings.hold_price_factor)),
        zeroed_share=Decimal(str(settings.hold_zeroed_share)),
        zeroed_skus=settings.hold_zeroed_skus,
        deleted_skus=settings.hold_deleted_skus,
    )
    if kind == "listing":
        await session.execute(_SQL["cancel_deleted_prices"], account=account)


async def release(
    runtime: Runtime,
    account: str | None = None,
    *,
    kind: Kind | None = None,
    marketplace: str | None = None,
    skus: Sequence[str] = (),
    rejected: bool = False,
) -> int:
    """Pass the held and failed changes that match, and with `rejected` those that Amazon refused. Count them."""
    names = feed_accounts(runtime.settings, account)
    code = country_code(marketplace) if marketplace else None
    if code and not any(code in runtime.settings.accounts[name].marketplaces for name in names):
        raise BadInput(f"{marketplace!r} is not a marketplace of {' or '.join(names)}")
    passed = 0
    for name in names:
        async with runtime.warehouse.transaction() as session:
            await lock_items(session, name)
            row = await session.fetch_one(
                _SQL["release"],
                account=name,
                now=runtime.clock.now(),
                kind=kind,
                marketplace=code,
                skus=list(skus) or None,
                rejected=rejected,
            )
            await session.execute(_SQL["cancel_deleted_prices"], account=name)
        passed += row.changes
    return passed

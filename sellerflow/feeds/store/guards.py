"""The guards, which hold changes that look like accidents.

They run when a snapshot is recorded, and again when new SKUs have been read from Amazon. A held row has the reason in
its column `held`, and is not sent until a person releases it or a sane value replaces it. The rules are in
`guards.sql` and `price_floor.sql`. A function that takes a session needs the account's lock to be held in it.
"""

from decimal import Decimal

from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.store.price_floor import mark_prices_below_floor
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


async def check(
    runtime: Runtime,
    session: Session,
    account: str,
    kind: Kind,
    marketplace: str | None = None,
    *,
    dry_run: bool = False,
) -> None:
    """Hold those of the account's pending rows of one kind that break a rule."""
    statement = _SQL["mass_zeros"] + _SQL["hold_zeros"] if kind == "inventory" else _SQL[kind]
    if kind == "price" and runtime.settings.feeds.read_first:
        await session.execute(_SQL["read_reported_again"], account=account)
    has_costs = kind == "price" and await mark_prices_below_floor(
        runtime, session, account, marketplace, dry_run=dry_run
    )
    values = _values(runtime, account) | {"marketplace": marketplace, "has_costs": has_costs}
    await session.execute(statement, **values, just_read=False)
    if kind == "listing":
        await cancel_deleted_prices(session, account)


async def check_after_reading(
    runtime: Runtime, account: str, kinds: list[Kind], marketplace: str | None = None
) -> None:
    """Compare the rows that have been read with what Amazon showed. They then stop waiting for their reading."""
    async with account_transaction(runtime, account) as session:
        for kind in kinds:
            await session.execute(_SQL["mark_checked"], account=account, kind=kind, marketplace=marketplace)
            await check(runtime, session, account, kind, marketplace)


async def pass_zeros_below_limit(runtime: Runtime, account: str) -> None:
    """Let the new zeros go early if they are no mass sell-out. Reading the other stock can only lower their share."""
    async with account_transaction(runtime, account) as session:
        statement = _SQL["mass_zeros"] + _SQL["pass_zeros_below_limit"]
        await session.execute(statement, **_values(runtime, account), just_read=True)


async def measure_snapshot(runtime: Runtime, session: Session, account: str, load_id: int) -> None:
    """Store whether the staged stock names far fewer SKUs than the last snapshot. Call this before the merge."""
    await session.execute(_SQL["measure_snapshot"], **_values(runtime, account), load_id=load_id)


async def hold_missing(runtime: Runtime, session: Session, account: str, load_id: int) -> None:
    """If `measure_snapshot` found the snapshot too short, hold the zeros of the SKUs that it lacks."""
    await session.execute(_SQL["hold_missing"], **_values(runtime, account), load_id=load_id)
    await accept_short_snapshot(session, account)


async def accept_short_snapshot(session: Session, account: str) -> None:
    """Once no stock is held, take the last snapshot's length as the normal one, however short it was."""
    await session.execute(_SQL["accept_short_snapshot"], account=account)


async def cancel_deleted_prices(session: Session, account: str) -> None:
    await session.execute(_SQL["cancel_deleted_prices"], account=account)


def _values(runtime: Runtime, account: str) -> dict[str, object]:
    """The account, the time, and each setting `feeds.hold_*` under its own name."""
    thresholds = {
        name: value if name.endswith("_skus") else Decimal(str(value))
        for name, value in runtime.settings.feeds
        if name.startswith("hold_")
    }
    return {"account": account, "now": runtime.clock.now(), **thresholds}

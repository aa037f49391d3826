"""Hold back changes that look like accidents, until a person passes them or a sane value replaces them.

The caller of each function holds the account's lock.
"""

from decimal import Decimal

from psycopg.sql import SQL

from sellerflow.feeds.model.change import Kind
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_MASS_ZEROS = _SQL["mass_zeros"] + SQL("\n")


async def check(
    runtime: Runtime, session: Session, account: str, kind: Kind, marketplace: str | None = None
) -> None:
    """Judge an account's pending rows of one kind."""
    statement = _MASS_ZEROS + _SQL["hold_zeros"] if kind == "inventory" else _SQL[kind]
    await session.execute(
        statement, **_thresholds(runtime, account), marketplace=marketplace, just_read=False
    )
    if kind == "listing":
        await cancel_deleted_prices(session, account)


async def check_after_reading(
    runtime: Runtime, session: Session, account: str, kind: Kind, marketplace: str | None = None
) -> None:
    """Judge by what was read from Amazon, after which those rows no longer wait for their reading."""
    await session.execute(_SQL["mark_checked"], account=account, kind=kind, marketplace=marketplace)
    await check(runtime, session, account, kind, marketplace)


async def pass_zeros_below_limit(runtime: Runtime, session: Session, account: str) -> None:
    """Once every new zero is read, pass those that are no mass sell-out. Reading more stock only lowers their share."""
    await session.execute(
        _MASS_ZEROS + _SQL["pass_zeros_below_limit"], **_thresholds(runtime, account), just_read=True
    )


async def measure_snapshot(runtime: Runtime, session: Session, account: str, load_id: int) -> None:
    """Note whether the staged stock is much shorter than the last. Call this before it is merged."""
    await session.execute(_SQL["measure_snapshot"], **_thresholds(runtime, account), load_id=load_id)


async def hold_missing(runtime: Runtime, session: Session, account: str, load_id: int) -> None:
    """If it was, hold the zeros of the SKUs that it lacks."""
    await session.execute(_SQL["hold_missing"], **_thresholds(runtime, account), load_id=load_id)
    await accept_short_snapshot(session, account)


async def accept_short_snapshot(session: Session, account: str) -> None:
    """Compare the next snapshot with the last, however short that was, if no stock is held."""
    await session.execute(_SQL["accept_short_snapshot"], account=account)


async def cancel_deleted_prices(session: Session, account: str) -> None:
    await session.execute(_SQL["cancel_deleted_prices"], account=account)


def _thresholds(runtime: Runtime, account: str) -> dict[str, object]:
    settings = runtime.settings.feeds
    return {
        "account": account,
        "now": runtime.clock.now(),
        "factor": Decimal(str(settings.hold_price_factor)),
        "moved_by": Decimal(str(settings.hold_moved_by)),
        "moved_share": Decimal(str(settings.hold_moved_share)),
        "moved_skus": settings.hold_moved_skus,
        "zeroed_share": Decimal(str(settings.hold_zeroed_share)),
        "zeroed_skus": settings.hold_zeroed_skus,
        "missing_share": Decimal(str(settings.hold_missing_share)),
        "deleted_skus": settings.hold_deleted_skus,
    }

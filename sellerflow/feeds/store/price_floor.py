"""The price floor: the price at which a sale just pays for the goods, Amazon's fees and the VAT.

Costs, rates and fees are read from the warehouse, so feeds depend on no source. `guards.py` holds what is marked here.
"""

from datetime import timedelta

from sellerflow.core.marketplaces import MARKETPLACES, TAX_ON_TOP
from sellerflow.feeds.model.messages import encode
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_RECENT = timedelta(days=90)


async def mark_prices_below_floor(
    runtime: Runtime, session: Session, account: str, marketplace: str | None, *, dry_run: bool
) -> bool:
    """Set `below_floor` on the account's pending prices. Returns False, and does nothing, if it has no costs.

    A dry run also judges the SKUs that have not been read from Amazon, since it would otherwise not show them.
    """
    if not (currencies := await session.fetch(_SQL["currencies"], account=account)):
        return False
    settings, now = runtime.settings.accounts[account], runtime.clock.now()
    codes = [marketplace] if marketplace else settings.marketplaces
    today = runtime.settings.local_day(now)
    stores = [
        {
            "marketplace": code,
            "currency": MARKETPLACES[code].currency,
            "includes_tax": code not in TAX_ON_TOP,
            "vat_rate": settings.profit.vat_rates.get(code),
        }
        for code in codes
    ]
    values = {
        "account": account,
        "marketplaces": codes,
        "stores": encode(stores).decode(),
        "cost_currencies": [row.currency for row in currencies],
        "reclaims_fee_vat": settings.profit.reclaims_fee_vat,
        "read_first": runtime.settings.feeds.read_first,
        "dry_run": dry_run,
        "now": now,
        "today": today,
        "since": today - _RECENT,
    }
    await session.execute(_SQL["unmark"], **values)
    if await session.execute(_SQL["new_prices"], **values):
        for step in ("stores", "recent_sales", "analyze", "mark"):
            await session.execute(_SQL[step], **values)
    return True

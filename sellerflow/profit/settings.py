"""Copy into the warehouse the settings that its views need."""

import json

from sellerflow.runtime import Runtime
from sellerflow.settings.profit import AccountProfit
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


async def store_profit_settings(runtime: Runtime) -> None:
    """Store `reporting_currency` and each account's `profit` table. Nothing is written while they are unchanged.

    An account that these settings lack keeps what is stored, because it may only have been left out of this run.
    """
    settings, warehouse = runtime.settings, runtime.warehouse
    stored = await warehouse.fetch_one(_SQL["stored"])
    if settings.reporting_currency != stored.currency:
        statement = "store_currency" if settings.reporting_currency else "clear_currency"
        await warehouse.execute(_SQL[statement], currency=settings.reporting_currency)
    for name, account in settings.accounts.items():
        wanted = account.profit.model_dump()
        if wanted == AccountProfit().model_dump():
            if name in stored.accounts:
                await warehouse.execute(_SQL["clear_account"], account=name)
        elif wanted != stored.accounts.get(name):
            await warehouse.execute(_SQL["store_account"], row=json.dumps(wanted | {"account": name}))

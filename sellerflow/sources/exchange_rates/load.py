"""Store a rate for each calendar day.

Every pull merges the bank's whole history. So money of any age has its rate as soon as it is stored, and a pull
heals every gap.
"""

from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise

import msgspec

from sellerflow.core.days import DAY, Window
from sellerflow.runtime import Runtime
from sellerflow.sources.exchange_rates.ecb import Published, fetch_rates
from sellerflow.sources.exchange_rates.stored import MAX_CARRY
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


@dataclass(frozen=True)
class RatesLoader:
    runtime: Runtime

    async def fetch(self, asked: Window | None) -> Published:
        return await fetch_rates(self.runtime)

    async def has_rows(self, session: Session) -> bool:
        """It is never asked, because `fetch` refuses an empty file."""
        return True

    async def replace(self, session: Session, rows: Published, requested_at: datetime) -> int:
        # The newest rates are carried into days that have not begun, so that money stored before the next pull has one.
        days = [
            {"date": day, "rate_date": published, "rates": rows[published]}
            for published, following in pairwise([*sorted(rows), date.max])
            for day in Window(published, min(following - DAY, published + MAX_CARRY))
        ]
        merged = await session.execute(_SQL["merge"], days=msgspec.json.encode(days).decode())
        return merged + await session.execute(_SQL["end_suspended"])

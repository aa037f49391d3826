"""Fetch a day's visits, and store them."""

from datetime import date

from sellerflow.amazon.rates import Operation
from sellerflow.amazon.sp_api import SpApi
from sellerflow.ingest.daily.source import Answer, StoredDay, Stream
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_LIST_VISITS = Operation("listVisits", per_second=10, burst=50, role="Brand Analytics")

Visits = dict[str, int]
"""By SKU."""


async def list_visits(api: SpApi, day: date) -> Visits:
    return await api.call(_LIST_VISITS, "while listing visits", "GET", f"/visits/{day}", Visits)


class VisitsLoader:
    def __init__(self, runtime: Runtime, stream: Stream) -> None:
        self._api = runtime.sp_api(stream.account)
        self._clock = runtime.clock
        self._account = stream.account

    async def fetch(self, day: date) -> Answer[Visits]:
        requested_at = self._clock.now()
        return Answer(day, requested_at, await list_visits(self._api, day))

    async def read_stored(self, session: Session, day: date) -> StoredDay:
        row = await session.fetch_one(_SQL["stored_day"], account=self._account, day=day)
        return StoredDay(row.has_rows)

    async def replace(self, session: Session, answer: Answer[Visits]) -> int:
        key = {"account": self._account, "day": answer.day}
        skus, visits = list(answer.rows), list(answer.rows.values())
        await session.execute(_SQL["log"], **key, requested_at=answer.requested_at)
        removed = await session.execute(_SQL["delete_vanished"], **key, skus=skus)
        return removed + await session.execute(_SQL["upsert"], **key, skus=skus, visits=visits)

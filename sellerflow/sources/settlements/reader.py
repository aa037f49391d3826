"""Read every page of one day from Amazon. If a page fails, none of the day is returned."""

from datetime import UTC, date, timedelta

from sellerflow.amazon.finances import list_transactions
from sellerflow.core.days import DAY, start_of
from sellerflow.ingest.daily.source import Answer
from sellerflow.ingest.pages import Pager
from sellerflow.runtime import Runtime
from sellerflow.sources.settlements.days import MIN_AGE
from sellerflow.sources.settlements.records import flatten
from sellerflow.sources.settlements.spool import Spool

_MAX_PAGES = 1000
# The pause grows to twenty times this, which stays well inside a page token's five minutes.
_FIRST_PAUSE = timedelta(seconds=4)


class Reader:
    def __init__(self, runtime: Runtime, account: str) -> None:
        self._api = runtime.sp_api(account)
        self._clock = runtime.clock
        max_wait = runtime.settings.settlements.max_wait
        self._pager = Pager(runtime.clock, first_pause=_FIRST_PAUSE, max_wait=max_wait, max_pages=_MAX_PAGES)

    async def read(self, day: date) -> Answer[Spool]:
        requested_at = self._clock.now()
        start, end = start_of(day, UTC), start_of(day + DAY, UTC)
        before = min(end, (requested_at - MIN_AGE).astimezone(UTC).replace(microsecond=0))
        if before <= start:
            return Answer(day, requested_at, Spool(), whole=False)
        spool = Spool()

        async def spool_page(token: str | None) -> tuple[list[None], str | None]:
            nonlocal spool
            if not token:  # The pager starts the listing again if a token expires.
                spool = Spool()
            page = await list_transactions(self._api, start, before, token)
            spool.add(flatten(transaction, day) for transaction in page.transactions or ())
            return [], page.next_token

        await self._pager.read(spool_page)
        return Answer(day, requested_at, spool, whole=before == end)

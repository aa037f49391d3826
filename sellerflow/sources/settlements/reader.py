"""Read every page of one day from Amazon. If a page fails, none of the day is returned."""

from datetime import UTC, date, datetime, timedelta
from functools import partial

from sellerflow.amazon.finances import Page, PageTokenExpired, list_transactions
from sellerflow.core.backoff import Backoff
from sellerflow.core.days import DAY, start_of
from sellerflow.errors import AnswerLost, MalformedReport, Unreachable
from sellerflow.ingest.daily.source import Answer
from sellerflow.runtime import Runtime
from sellerflow.sources.settlements.days import MIN_AGE
from sellerflow.sources.settlements.records import Record, flatten, key_by_id

MAX_PAGES = 1000
_MAX_RESTARTS = 3
_MAX_PAGE_RETRIES = 2
# The pause grows to twenty times this, which stays well inside a page token's five minutes.
_FIRST_PAUSE = timedelta(seconds=4)


Records = dict[str, Record]
"""A day's transactions, by id."""


class Reader:
    def __init__(self, runtime: Runtime, account: str) -> None:
        self._api = runtime.sp_api(account)
        self._clock = runtime.clock
        self._max_wait = runtime.settings.settlements.max_wait
        self._backoff = Backoff(runtime.clock, _FIRST_PAUSE)

    async def read(self, day: date) -> Answer[Records]:
        for _ in range(1 + _MAX_RESTARTS):
            try:
                return await self._read_all_pages(day)
            except PageTokenExpired as error:
                cause = str(error)
        raise AnswerLost(cause)

    async def _read_all_pages(self, day: date) -> Answer[Records]:
        requested_at = self._clock.now()
        start, end = start_of(day, UTC), start_of(day + DAY, UTC)
        before = min(end, (requested_at - MIN_AGE).astimezone(UTC).replace(microsecond=0))
        if before <= start:
            return Answer(day, requested_at, {}, whole=False)
        records: list[Record] = []
        tokens: list[str | None] = [None]
        while len(tokens) <= MAX_PAGES:
            page = await self._read_page(start, before, tokens[-1])
            records += [flatten(transaction, day) for transaction in page.transactions or ()]
            if not page.next_token:
                return Answer(day, requested_at, key_by_id(records), whole=before == end)
            if page.next_token in tokens:
                raise MalformedReport("Amazon's pages lead in a circle, so nothing stored was changed")
            tokens.append(page.next_token)
        raise MalformedReport(f"a day has more than the limit of {MAX_PAGES:,} pages, so it was not loaded")

    async def _read_page(self, start: datetime, before: datetime, token: str | None) -> Page:
        attempt = partial(list_transactions, self._api, start, before, token)
        # Retry a later page here. The task's retry would restart the day, and a long day might never finish.
        for _ in range(_MAX_PAGE_RETRIES if token else 0):
            try:
                return await self._backoff.call(attempt, self._clock.now() + self._max_wait)
            except (AnswerLost, Unreachable):
                await self._clock.sleep(_FIRST_PAUSE)
        return await self._backoff.call(attempt, self._clock.now() + self._max_wait)

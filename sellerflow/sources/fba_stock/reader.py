"""Read every page of a marketplace's stock. Nothing else happens between pages, because a token lasts 30 seconds."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from sellerflow.amazon.fba_inventory import MAX_SKUS, Summary, get_summaries
from sellerflow.amazon.finances import PageTokenExpired
from sellerflow.core.backoff import Backoff
from sellerflow.errors import AnswerLost, MalformedReport, Unreachable
from sellerflow.runtime import Runtime

MAX_PAGES = 4000
_MAX_RESTARTS = 3
_MAX_PAGE_RETRIES = 2
_FIRST_PAUSE = timedelta(seconds=1)
_MAX_WAIT = timedelta(minutes=5)


class Reader:
    def __init__(self, runtime: Runtime, account: str) -> None:
        self._api = runtime.sp_api(account)
        self._clock = runtime.clock
        self._backoff = Backoff(runtime.clock, _FIRST_PAUSE)

    async def read_all(self, marketplace: str, **query: str) -> list[Summary]:
        for _ in range(_MAX_RESTARTS):
            try:
                return await self._read_pages(marketplace, query)
            except PageTokenExpired:
                continue
        return await self._read_pages(marketplace, query)

    async def look_up(self, marketplace: str, skus: Sequence[str]) -> list[Summary]:
        """Ask for SKUs by name. One with a comma cannot be part of a list, so it gets a call of its own."""
        plain = [sku for sku in skus if "," not in sku]
        queries = [
            {"sellerSkus": ",".join(plain[at : at + MAX_SKUS])} for at in range(0, len(plain), MAX_SKUS)
        ]
        queries += [{"sellerSku": sku} for sku in skus if "," in sku]
        return [summary for query in queries for summary in await self.read_all(marketplace, **query)]

    async def _read_pages(self, marketplace: str, query: dict[str, str]) -> list[Summary]:
        summaries, token = await self._read_page(marketplace, query)
        used: set[str] = set()
        while token:
            if token in used:
                raise MalformedReport("Amazon's pages lead in a circle, so nothing stored was changed")
            used.add(token)
            if len(used) == MAX_PAGES:
                raise MalformedReport(
                    f"{marketplace} has more than the limit of {MAX_PAGES:,} pages of stock"
                )
            page, token = await self._read_page(marketplace, query | {"nextToken": token})
            summaries += page
        return summaries

    async def _read_page(self, marketplace: str, query: dict[str, str]) -> tuple[list[Summary], str | None]:
        attempt = partial(get_summaries, self._api, marketplace, query)
        # Retry a later page here. The task's retry would start the pool again, and a large one might never finish.
        for _ in range(_MAX_PAGE_RETRIES if "nextToken" in query else 0):
            try:
                return await self._backoff.call(attempt, self._clock.now() + _MAX_WAIT)
            except (AnswerLost, Unreachable):
                await self._clock.sleep(_FIRST_PAUSE)
        return await self._backoff.call(attempt, self._clock.now() + _MAX_WAIT)

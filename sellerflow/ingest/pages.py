"""Read every page of one of Amazon's listings. If a page fails, none is returned."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from typing import TypeVar

from sellerflow.core.backoff import Backoff
from sellerflow.core.clock import Clock
from sellerflow.errors import AnswerLost, MalformedReport, Refused, Unreachable

T = TypeVar("T")
GetPage = Callable[[str | None], Awaitable[tuple[list[T], str | None]]]
"""Takes a page's token, or None for the first. Returns its rows, which may be none, and the next page's token."""

_MAX_RESTARTS = 3
_MAX_PAGE_RETRIES = 2


class Pager:
    def __init__(self, clock: Clock, *, first_pause: timedelta, max_wait: timedelta, max_pages: int) -> None:
        """A throttled page is tried for `max_wait`, with pauses that grow from `first_pause`."""
        self._clock = clock
        self._first_pause = first_pause
        self._max_wait = max_wait
        self._max_pages = max_pages
        self._backoff = Backoff(clock, first_pause)

    async def read(self, get_page: GetPage[T]) -> list[list[T]]:
        """The rows of each page."""
        pages: list[list[T]] = []
        token, restarts = None, 0
        used: set[str] = set()
        while len(pages) < self._max_pages:
            try:
                rows, token = await self._read_page(get_page, token)
            except Refused as error:
                # Only the token differs from the first page's request, so it has expired, whatever Amazon's words.
                if not token or error.status != 400:
                    raise
                if restarts == _MAX_RESTARTS:
                    raise AnswerLost(f"the page token ran out before the last page ({error})") from None
                pages, token, used, restarts = [], None, set(), restarts + 1
                continue
            pages.append(rows)
            if not token:
                return pages
            if token in used:
                raise MalformedReport("Amazon's pages lead in a circle, so nothing stored was changed")
            used.add(token)
        raise MalformedReport(
            f"Amazon's list has more than the limit of {self._max_pages:,} pages, so it was not loaded"
        )

    async def _read_page(self, get_page: GetPage[T], token: str | None) -> tuple[list[T], str | None]:
        attempt = partial(get_page, token)
        # Retry a later page here. The task's retry would start again, and a long listing might never finish.
        for _ in range(_MAX_PAGE_RETRIES if token else 0):
            try:
                return await self._backoff.call(attempt, self._clock.now() + self._max_wait)
            except (AnswerLost, Unreachable):
                await self._clock.sleep(self._first_pause)
        return await self._backoff.call(attempt, self._clock.now() + self._max_wait)

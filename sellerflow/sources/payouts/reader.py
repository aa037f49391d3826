"""Read the groups that opened on some days, in spans of time that each fit one page.

A group's total has been seen to be wrong on a later page, so an answer of several pages is never used.
"""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from functools import partial

from sellerflow.amazon.payouts import Group, list_groups
from sellerflow.core.days import DAY, plan_windows, start_of
from sellerflow.errors import MalformedReport
from sellerflow.ingest.pages import Pager
from sellerflow.runtime import Runtime

# Amazon lists nothing for a span of over 180 days.
_MAX_DAYS = 179
# Amazon refuses a time less than two minutes ago, and its clock may be behind ours.
_MIN_AGE = timedelta(minutes=5)
_SECOND = timedelta(seconds=1)
_MAX_PAGES = 100
_FIRST_PAUSE = timedelta(seconds=4)


class Reader:
    def __init__(self, runtime: Runtime, account: str) -> None:
        self._api = runtime.sp_api(account)
        self._clock = runtime.clock
        max_wait = runtime.settings.payouts.max_wait
        self._pager = Pager(runtime.clock, first_pause=_FIRST_PAUSE, max_wait=max_wait, max_pages=_MAX_PAGES)

    def spans(self, days: Iterable[date]) -> list[tuple[datetime, datetime]]:
        """The fewest spans that Amazon accepts and that cover `days`, newest first."""
        latest = (self._clock.now() - _MIN_AGE).replace(microsecond=0)
        windows = plan_windows((day for day in days if start_of(day, UTC) < latest), _MAX_DAYS)
        return [(start_of(each.start, UTC), min(start_of(each.end + DAY, UTC), latest)) for each in windows]

    async def read(self, after: datetime, before: datetime) -> list[Group]:
        pages = await self._pager.read(partial(list_groups, self._api, after, before))
        if sum(map(bool, pages)) <= 1:
            return [group for page in pages for group in page]
        if not (half := (before - after) // 2 // _SECOND * _SECOND):
            raise MalformedReport(
                f"the payouts that opened at {after:%Y-%m-%d %H:%M:%S} UTC do not fit on one of Amazon's pages, "
                "and the totals on a later page cannot be trusted"
            )
        return await self.read(after + half, before) + await self.read(after, after + half)

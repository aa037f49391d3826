"""Which order reports a night, a backfill or a re-read pulls."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import NamedTuple

from sellerflow.core.days import DAY, Window, days_to_reread, describe_days, last_days, plan_windows
from sellerflow.ingest.connector import SourcePlanner
from sellerflow.ingest.pulls import Plan
from sellerflow.ingest.reports.requests import Request, failing_days, open_requests
from sellerflow.ingest.scope import Scope
from sellerflow.runtime import Runtime
from sellerflow.sources.orders.pull import OrderPull, OrderReports
from sellerflow.sources.orders.streams import (
    API,
    CANCELLED,
    MAX_REPORT_DAYS,
    NAME,
    Stream,
    read_streams,
    utc_day,
    wanted_keys,
)
from sellerflow.warehouse.coverage import read_request_times, register
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_REPORTS_PER_RUN = 12
"""For each account. Amazon allows 15 at once and then one a minute, so this leaves three for further attempts."""


class _Wanted(NamedTuple):
    window: Window
    stream: Stream


class OrdersPlanner(SourcePlanner):
    def __init__(self, runtime: Runtime, scope: Scope) -> None:
        self._runtime, self._settings = runtime, runtime.settings
        self._keys = [key for key in wanted_keys(runtime.settings) if scope.covers(NAME, key.owner)]
        self._reports = OrderReports(runtime)
        self._night_planned = False

    async def night(self) -> Plan:
        """Gaps are requested with the recent days, so that the night waits for Amazon once."""
        self._night_planned = True
        return await self._plan(nightly=True)

    async def backfill(self) -> Plan:
        return Plan() if self._night_planned else await self._plan(nightly=False)

    async def reread(self, window: Window) -> Plan:
        now, plan = self._runtime.clock.now(), Plan()
        for stream in (each for each in await self._streams(now) if not each.report.by_update):
            available = stream.available(now)
            windows = plan_windows(window & available, MAX_REPORT_DAYS)
            plan.pulls += [OrderPull(self._reports, stream, each, explicit=True) for each in windows]
            unread = (
                (window & Window(date.min, available.start - DAY), "over two years ago"),
                (window & Window(available.end + DAY, date.max), "which has not ended in UTC"),
            )
            plan.notes = [f"Not read: orders of {days}, {reason}." for days, reason in unread if days]
        return plan

    async def _streams(self, now: datetime) -> list[Stream]:
        if not self._keys:
            return []
        first_days = dict.fromkeys(self._keys, self._recent(now).start)
        await register(self._runtime.warehouse, NAME, first_days, now)
        return [stream for key, stream in (await read_streams(self._runtime)).items() if key in self._keys]

    def _recent(self, now: datetime) -> Window:
        return last_days(self._settings.orders.lookback_days, utc_day(now) - DAY)

    async def _plan(self, *, nightly: bool) -> Plan:
        if not self._keys:
            return Plan()
        warehouse, now, plan = self._runtime.warehouse, self._runtime.clock.now(), Plan()
        # Requests are read before coverage. One that is loaded in between then shows as covered, not as a gap.
        requests = await open_requests(warehouse, API)
        streams = await self._streams(now)
        paused = {} if nightly else await failing_days(warehouse, now)
        for account in dict.fromkeys(stream.account for stream in streams):
            resumed, wanted = [], []
            for stream in (each for each in streams if each.account == account):
                its_requests = [each for each in requests if stream.id in each.source_ids]
                resumed += [
                    OrderPull(self._reports, stream, each.window, resume=each) for each in its_requests
                ]
                days = await self._days(stream, its_requests, now, nightly=nightly)
                if skipped := days.intersection(paused.get(stream.id, ())):
                    plan.notes.append(
                        f"Left for the night, after six failed reports in a day: {account} "
                        f"{stream.report.name} of {describe_days(skipped)}."
                    )
                wanted += [_Wanted(each, stream) for each in plan_windows(days - skipped, MAX_REPORT_DAYS)]
            wanted.sort(key=lambda each: each.window.end, reverse=True)
            # A resumed report counts, because Amazon limits downloads as it does requests.
            count = max(_REPORTS_PER_RUN - len(resumed), 2)
            plan.pulls += resumed
            plan.pulls += [OrderPull(self._reports, each.stream, each.window) for each in wanted[:count]]
            if left := [day for each in wanted[count:] for day in each.window]:
                plan.notes.append(
                    f"Left for later runs, as Amazon limits reports: {account} orders of {describe_days(left)}."
                )
        return plan

    async def _days(
        self, stream: Stream, requests: Sequence[Request], now: datetime, *, nightly: bool
    ) -> set[date]:
        """The gaps, and the days that can still change. A backfill reads the latter only if nights were missed."""
        warehouse, history = self._runtime.warehouse, stream.history(self._settings, now)
        recent, newest = self._recent(now), stream.available(now).end
        unconfirmed = await warehouse.fetch(_SQL["days_of_origin"], source_id=stream.id, origin=CANCELLED)
        gaps = set(stream.coverage.missing(history)) - set(recent)
        gaps |= {day for (day,) in unconfirmed if day in history}
        days = gaps.difference(*(each.window for each in requests))
        last_good = stream.coverage.last_good_at
        if nightly or not last_good or now - last_good > self._settings.freshness.orders.stale_after:
            read_at = await read_request_times(warehouse, NAME, len(recent))
            days |= {newest, *days_to_reread(recent, read_at[stream.id], UTC)}
        days = days.difference(*(each.window for each in requests if each.window.end == newest))
        return {day for day in days if day in stream.available(now)}

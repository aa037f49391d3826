"""Which days a night, a backfill or a re-read pulls. Each stream gets at most one pull."""

from datetime import UTC, date, datetime
from functools import partial

from sellerflow.core.days import DAY, Window, days_to_reread
from sellerflow.ingest.connector import SourcePlanner
from sellerflow.ingest.daily.pull import DailyPull
from sellerflow.ingest.daily.source import DailySource, Stream
from sellerflow.ingest.pulls import Plan
from sellerflow.ingest.scope import Scope
from sellerflow.runtime import Runtime
from sellerflow.warehouse.coverage import read_request_times

_MAX_DAYS_BACK = 3650


class DailyPlanner(SourcePlanner):
    def __init__(self, source: DailySource, runtime: Runtime, scope: Scope) -> None:
        self._source = source
        self._runtime = runtime
        self._policy = source.policy(runtime.settings)
        self._streams = partial(source.streams, runtime, scope=scope)
        self._pull = partial(DailyPull, runtime, source)
        self._night_planned = False

    async def night(self) -> Plan:
        """The night reads gaps too, since it has to wait for other sources' reports anyway."""
        now, plan = self._runtime.clock.now(), Plan()
        self._night_planned = True
        for stream in await self._streams(now):
            days = await self._changing_days(stream, now) | await self._outdated_days(stream)
            gaps = self._gaps(stream, now)
            plan.pulls.append(self._pull(stream, days, gaps=gaps, gaps_until=now + self._policy.gap_time))
        return plan

    async def backfill(self) -> Plan:
        now, plan = self._runtime.clock.now(), Plan()
        for stream in [] if self._night_planned else await self._streams(now):
            days, gaps = await self._outdated_days(stream), self._gaps(stream, now)
            last_good = stream.coverage.last_good_at
            if gaps and (not last_good or now - last_good > self._policy.pull_stale_after):
                # Nights were missed, so the days just before the gap were last read before they were final.
                days |= await self._changing_days(stream, now)
            if days or gaps:
                plan.pulls.append(self._pull(stream, days, gaps=gaps))
        return plan

    async def reread(self, window: Window) -> Plan:
        source, now, plan = self._source, self._runtime.clock.now(), Plan()
        if not (streams := await self._streams(now)):
            return plan
        today = source.today(now)
        readable = Window(today - DAY * _MAX_DAYS_BACK, today if source.reads_today else today - DAY)
        if days := list(window & readable):
            plan.pulls += [self._pull(stream, days, accept_empty=True) for stream in streams]
        if old := window & Window(date.min, readable.start - DAY):
            plan.notes.append(f"Not read: {source.name} of {old}, over ten years ago.")
        if new := window & Window(readable.end + DAY, date.max):
            state = "begun" if source.reads_today else "ended"
            plan.notes.append(f"Not read: {source.name} of {new}, which has not {state} in UTC.")
        return plan

    async def _changing_days(self, stream: Stream, now: datetime) -> set[date]:
        """The recent days, days last read before they were final, and those that the source calls unsettled."""
        source, warehouse = self._source, self._runtime.warehouse
        recent = source.recent_days(self._runtime.settings, now)
        stamps = await read_request_times(warehouse, source.name, len(recent))
        return {
            *([source.today(now)] if source.reads_today else []),
            *days_to_reread(recent, stamps[stream.id], UTC),
            *await source.unsettled_days(warehouse, stream.account),
        }

    async def _outdated_days(self, stream: Stream) -> set[date]:
        return set(await self._source.outdated_days(self._runtime.warehouse, stream.account))

    def _gaps(self, stream: Stream, now: datetime) -> list[date]:
        """Days that Amazon seems to have dropped are included, because it also refuses by mistake."""
        window = self._source.backfill_window(self._runtime.settings, now, stream.coverage)
        return stream.coverage.missing(window)

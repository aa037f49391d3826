"""Which days of settlements a night, a backfill or a re-read pulls. Each account gets one pull at most."""

from datetime import UTC, date, datetime

from sellerflow.core.days import DAY, Window, days_to_reread, last_days
from sellerflow.ingest.pulls import Plan
from sellerflow.ingest.scope import Scope
from sellerflow.runtime import Runtime
from sellerflow.sources.settlements.load import days_to_read_again
from sellerflow.sources.settlements.pull import SettlementPull
from sellerflow.sources.settlements.sources import (
    KIND,
    SettlementsSource,
    active_sources,
    healable_days,
    recent_days,
    today,
)
from sellerflow.warehouse.coverage import read_stamps
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_MAX_DAYS_BACK = 3650


class SettlementsPlanner:
    def __init__(self, runtime: Runtime, scope: Scope) -> None:
        self._runtime = runtime
        self._scope = scope
        self._night_planned = False

    async def night(self) -> Plan:
        """Gaps are read here too, while the ad reports wait in their queue."""
        runtime, now = self._runtime, self._runtime.clock.now()
        self._night_planned = True
        until = now + runtime.settings.settlements.gap_time
        plan = Plan()
        for source in await active_sources(runtime, now, self._scope):
            days, gaps = await self._unsettled(source, now), self._gaps(source, now)
            days |= await days_to_read_again(runtime.warehouse, source)
            plan.pulls.append(SettlementPull(runtime, source, days, gaps=gaps, gaps_until=until))
        return plan

    async def backfill(self) -> Plan:
        runtime, now = self._runtime, self._runtime.clock.now()
        plan = Plan()
        for source in [] if self._night_planned else await active_sources(runtime, now, self._scope):
            days, gaps = await days_to_read_again(runtime.warehouse, source), self._gaps(source, now)
            if gaps and self._missed_a_night(source, now):
                # After missed nights, the days next to the gap were read too early to be final.
                days |= await self._unsettled(source, now)
            if days or gaps:
                plan.pulls.append(SettlementPull(runtime, source, days, gaps=gaps))
        return plan

    async def reread(self, window: Window) -> Plan:
        now = self._runtime.clock.now()
        if not (sources := await active_sources(self._runtime, now, self._scope)):
            return Plan()
        reach = last_days(_MAX_DAYS_BACK + 1, today(now))
        plan = Plan()
        if days := list(window & reach):
            plan.pulls += [SettlementPull(self._runtime, source, days, overrule=True) for source in sources]
        if old := window & Window(date.min, reach.start - DAY):
            plan.notes.append(f"Not read: settlements of {old}, over ten years ago.")
        if new := window & Window(reach.end + DAY, date.max):
            plan.notes.append(f"Not read: settlements of {new}, which has not begun in UTC.")
        return plan

    async def _unsettled(self, source: SettlementsSource, now: datetime) -> set[date]:
        """Today, the recent days, days last read before they were final, and days with deferred money."""
        warehouse, recent = self._runtime.warehouse, recent_days(self._runtime.settings, now)
        stamps = await read_stamps(warehouse, KIND, len(recent))
        deferred = await warehouse.fetch(_SQL["deferred_days"], account=source.account)
        return {today(now), *days_to_reread(recent, stamps[source.id], UTC), *(row.day for row in deferred)}

    def _gaps(self, source: SettlementsSource, now: datetime) -> list[date]:
        return source.coverage.missing(healable_days(self._runtime.settings, now))

    def _missed_a_night(self, source: SettlementsSource, now: datetime) -> bool:
        last_good = source.coverage.last_good_at
        return (
            not last_good or now - last_good > self._runtime.settings.freshness.settlements.pull_stale_after
        )

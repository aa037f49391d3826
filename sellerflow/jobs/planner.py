"""Decides what a run pulls, across every job."""

from sellerflow.core.days import Window
from sellerflow.ingest.pulls import Plan, Pull
from sellerflow.ingest.scope import EVERYTHING, Scope
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.planner import AdsPlanner
from sellerflow.sources.settlements.planner import SettlementsPlanner


class Planner:
    """Lives as long as a run, so that a night's backfill does not repeat what the night has just tried."""

    def __init__(self, runtime: Runtime, scope: Scope = EVERYTHING) -> None:
        scope.check(runtime.settings)
        self._ads = AdsPlanner(runtime, scope)
        self._settlements = SettlementsPlanner(runtime, scope)

    def discoveries(self) -> list[Pull]:
        """What must run before anything can be planned. Empty once it has been handed out."""
        return self._ads.discoveries()

    async def night(self) -> Plan:
        """Read the recent days again, and ask ahead for known gaps."""
        return await self._ads.night() + await self._settlements.night()

    async def backfill(self) -> Plan:
        """Collect every open request, and pull every gap."""
        return await self._ads.backfill() + await self._settlements.backfill()

    async def reread(self, window: Window) -> Plan:
        """Pull `window` again, whatever is stored."""
        return await self._ads.reread(window) + await self._settlements.reread(window)

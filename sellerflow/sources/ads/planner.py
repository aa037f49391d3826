"""Which ad reports a night, a backfill or a re-read pulls."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime

from sellerflow.core.days import DAY, Window
from sellerflow.core.text import name_some
from sellerflow.ingest.pulls import Plan, Pull
from sellerflow.ingest.scope import Scope
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.discovery import DiscoverProfiles
from sellerflow.sources.ads.profiles import read_discoveries
from sellerflow.sources.ads.reporting import requests
from sellerflow.sources.ads.reporting.context import AdsContext, Reporting
from sellerflow.sources.ads.reporting.pull import ReportPull, RequestAhead
from sellerflow.sources.ads.reporting.requests import ReportSpec, Request
from sellerflow.sources.ads.reporting.specs import Days, v1_orders, v3_orders
from sellerflow.sources.ads.reporting.v1 import V1
from sellerflow.sources.ads.reporting.v3 import V3
from sellerflow.sources.ads.sources import AdsSource, active_sources
from sellerflow.sources.ads.wanted_days import gap_days, nightly_days
from sellerflow.warehouse.coverage import read_stamps

_EVER = datetime.min.replace(tzinfo=UTC)


class AdsPlanner:
    def __init__(self, runtime: Runtime, scope: Scope) -> None:
        self._runtime = runtime
        self._scope = scope
        self._settings = runtime.settings.ads
        self._desk = AdsContext(runtime)
        self._api: Reporting = V1(self._desk) if self._settings.api == "v1" else V3(self._desk)
        self._undiscovered = [
            name for name in scope.accounts(runtime.settings, "ads") if name in self._desk.clients
        ]
        self._tonight: list[ReportPull] = []

    def discoveries(self) -> list[Pull]:
        accounts, self._undiscovered = self._undiscovered, []
        return [
            DiscoverProfiles(self._desk, name, advertisers=self._settings.api == "v1") for name in accounts
        ]

    async def night(self) -> Plan:
        open_requests = await self._open_requests()
        sources, now = self._in_scope(await self._sources()), self._runtime.clock.now()
        reach = max(self._settings.lookback_days, self._settings.restatement_days)
        stamps = await read_stamps(self._runtime.warehouse, "ads", reach)
        days = {
            source.id: nightly_days(
                source, _promised(source, open_requests) | stamps[source.id], self._settings, now
            )
            for source in sources
        }
        orders = await self._orders(sources, days, now)
        self._tonight = [ReportPull(self._desk, self._api, order).join_line() for order in orders]
        gaps = await self._gap_pulls(sources, open_requests, now)
        return Plan([*self._tonight], [RequestAhead(self._desk, pull) for pull in gaps])

    async def backfill(self) -> Plan:
        # Requests are read first: one that closes in between then shows in the coverage, and is no gap.
        open_requests = await self._open_requests()
        known, now = await self._sources(), self._runtime.clock.now()
        sources = self._in_scope(known)
        # A source that has just used up its attempts, or was refused, gets no further requests in the same run.
        failed = {
            id for pull in self._tonight if pull.failed or pull.pulled.refused for id in pull.order.source_ids
        }
        resting = {} if self._tonight else await requests.failing_days(self._runtime.warehouse, now)
        gaps = await self._gap_pulls([s for s in sources if s.id not in failed], open_requests, now, resting)
        names = [f"{s.profile.marketplace} {s.product} {s.report.name}" for s in sources if s.id in resting]
        note = f"Left for the night, after six failed reports in a day: gaps of {name_some(names, 12)}."
        return Plan(
            [pull.join_line() for pull in (*self._resumed(known, open_requests, now), *gaps)],
            notes=[note] if names else [],
        )

    async def reread(self, window: Window) -> Plan:
        sources, now = self._in_scope(await self._sources()), self._runtime.clock.now()
        orders = await self._orders(sources, {s.id: window & s.available(now) for s in sources}, now)
        pulls: list[Pull] = [
            ReportPull(self._desk, self._api, replace(o, overrule=True)).join_line() for o in orders
        ]
        return Plan(pulls, notes=out_of_reach(sources, window, now))

    async def _sources(self) -> list[AdsSource]:
        return await active_sources(self._runtime, new=self._scope)

    def _in_scope(self, sources: Sequence[AdsSource]) -> list[AdsSource]:
        return [s for s in sources if self._scope.covers("ads", s.profile.account, s.profile.marketplace)]

    async def _open_requests(self) -> list[Request]:
        """Those of the API in use. The other's are left, so that a switch works even once it is shut off."""
        found = await requests.open_requests(self._runtime.warehouse, self._settings.api)
        return [request for request in found if request.account in self._desk.clients]

    async def _orders(self, sources: Sequence[AdsSource], days: Days, now: datetime) -> list[ReportSpec]:
        if self._settings.api == "v3":
            return v3_orders(sources, days, now)
        warehouse = self._runtime.warehouse
        shaky = {name for name, discovery in (await read_discoveries(warehouse)).items() if discovery.error}
        return v1_orders(sources, days, now, await requests.too_large(warehouse, now), shaky)

    async def _gap_pulls(
        self,
        sources: Sequence[AdsSource],
        open_requests: Sequence[Request],
        now: datetime,
        resting: Days | None = None,
    ) -> list[ReportPull]:
        """Pulls for the missing days that neither an open request nor tonight's pulls will bring."""
        coming: dict[int, set[date]] = defaultdict(set)
        promises: list[Request | ReportSpec] = [*open_requests, *(pull.order for pull in self._tonight)]
        for promise in promises:
            for source_id in promise.source_ids:
                coming[source_id].update(promise.window)
        for source_id, days in (resting or {}).items():
            coming[source_id].update(days)
        gaps = {s.id: gap_days(s, coming[s.id], self._runtime.settings, now) for s in sources}
        orders = await self._orders(sources, gaps, now)
        return [
            ReportPull(self._desk, self._api, order, enough_since=_enough_since(order)) for order in orders
        ]

    def _resumed(
        self, sources: Sequence[AdsSource], open_requests: Sequence[Request], now: datetime
    ) -> list[ReportPull]:
        """A report that also holds other marketplaces is loaded whole, since loading closes its request."""
        by_id = {source.id: source for source in sources}
        tried = [(pull.order.source_ids, pull.order.window.end) for pull in self._tonight if pull.failed]
        return [
            ReportPull(
                self._desk, self._api, ReportSpec(r.api, r.account, its, r.window, now, r.overrule), request=r
            )
            for r in open_requests
            if (its := tuple(by_id[id] for id in r.source_ids if id in by_id))
            and self._in_scope(its)
            and (r.source_ids, r.window.end) not in tried
        ]


def _enough_since(order: ReportSpec) -> datetime | None:
    """Any reading fills a gap, but an order that is to end a doubt must be asked whatever is covered."""
    return None if any(source.coverage.doubted_from for source in order.sources) else _EVER


def _promised(source: AdsSource, open_requests: Sequence[Request]) -> dict[date, datetime]:
    """The gaps that reports already at Amazon will fill, and how old those figures will be."""
    return {
        day: request.requested_at
        for request in sorted(open_requests, key=lambda request: request.requested_at)
        if request.report_id and source.id in request.source_ids
        for day in source.coverage.missing(request.window)
    }


def out_of_reach(sources: Sequence[AdsSource], window: Window, now: datetime) -> list[str]:
    """Say which part of a requested range cannot be read, and why."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for source in sources:
        available, marketplace = source.available(now), source.profile.marketplace
        if old := window & Window(date.min, available.start - DAY):
            found[f"{old} is beyond Amazon's retention for {source.product} {source.report.name}"][
                marketplace
            ] = None
        if new := window & Window(available.end + DAY, date.max):
            found[f"{new} has not ended yet"][marketplace] = None
    return [f"Not read: {reason} in {name_some(list(places), 12)}." for reason, places in found.items()]

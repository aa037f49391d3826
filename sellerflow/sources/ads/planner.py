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
from sellerflow.sources.ads.reporting.specs import DaysBySource, v1_specs, v3_specs
from sellerflow.sources.ads.reporting.v1 import AdsV1
from sellerflow.sources.ads.reporting.v3 import AdsV3
from sellerflow.sources.ads.sources import AdsSource, active_sources
from sellerflow.sources.ads.wanted_days import gap_days, nightly_days
from sellerflow.warehouse.coverage import read_stamps

_ANY_TIME = datetime.min.replace(tzinfo=UTC)


class AdsPlanner:
    def __init__(self, runtime: Runtime, scope: Scope) -> None:
        self._runtime = runtime
        self._scope = scope
        self._settings = runtime.settings.ads
        self._context = AdsContext(runtime)
        self._api: Reporting = AdsV1(self._context) if self._settings.api == "v1" else AdsV3(self._context)
        self._accounts = [
            name
            for name, account in runtime.settings.accounts.items()
            if account.ads
            and any(
                scope.covers("ads", name, c) for c in ("", *account.marketplaces) if c not in account.ads.skip
            )
        ]
        self._undiscovered = self._accounts
        self._nightly_pulls: list[ReportPull] = []

    def discoveries(self) -> list[Pull]:
        accounts, self._undiscovered = self._undiscovered, []
        return [
            DiscoverProfiles(self._context, name, advertisers=self._settings.api == "v1") for name in accounts
        ]

    async def night(self) -> Plan:
        open_requests = await self._open_requests()
        sources, now = self._in_scope(await self._sources()), self._runtime.clock.now()
        max_age = max(self._settings.lookback_days, self._settings.restatement_days)
        stamps = await read_stamps(self._runtime.warehouse, "ads", max_age)
        days = {
            source.id: nightly_days(
                source, _days_in_open_requests(source, open_requests) | stamps[source.id], self._settings, now
            )
            for source in sources
        }
        specs = await self._specs(sources, days, now)
        self._nightly_pulls = [ReportPull(self._context, self._api, spec).enqueue() for spec in specs]
        gaps = await self._gap_pulls(sources, open_requests, now)
        return Plan([*self._nightly_pulls], [RequestAhead(self._context, pull) for pull in gaps])

    async def backfill(self) -> Plan:
        # Requests are read first: one that closes in between then shows in the coverage, and is no gap.
        open_requests = await self._open_requests()
        known, now = await self._sources(), self._runtime.clock.now()
        sources = self._in_scope(known)
        # A source that has just used up its attempts, or was refused, gets no further requests in the same run.
        failed = {
            id
            for pull in self._nightly_pulls
            if pull.failed or pull.pulled.refused
            for id in pull.spec.source_ids
        }
        paused_days = {} if self._nightly_pulls else await requests.failing_days(self._runtime.warehouse, now)
        gaps = await self._gap_pulls(
            [s for s in sources if s.id not in failed], open_requests, now, paused_days
        )
        names = [
            f"{s.profile.marketplace} {s.product} {s.report.name}" for s in sources if s.id in paused_days
        ]
        note = f"Left for the night, after six failed reports in a day: gaps of {name_some(names, 12)}."
        return Plan(
            [pull.enqueue() for pull in (*self._resumed_pulls(known, open_requests, now), *gaps)],
            notes=[note] if names else [],
        )

    async def reread(self, window: Window) -> Plan:
        sources, now = self._in_scope(await self._sources()), self._runtime.clock.now()
        specs = await self._specs(sources, {s.id: window & s.available(now) for s in sources}, now)
        pulls: list[Pull] = [
            ReportPull(self._context, self._api, replace(o, overrule=True)).enqueue() for o in specs
        ]
        if self._accounts and not sources:
            return Plan(notes=["Not read: there is no advertising profile to read it for."])
        return Plan(pulls, notes=explain_unavailable_days(sources, window, now))

    async def _sources(self) -> list[AdsSource]:
        return await active_sources(self._runtime, new=self._scope)

    def _in_scope(self, sources: Sequence[AdsSource]) -> list[AdsSource]:
        return [s for s in sources if self._scope.covers("ads", s.profile.account, s.profile.marketplace)]

    async def _open_requests(self) -> list[Request]:
        """Those of the API in use. The other's are left, so that a switch works even once it is shut off."""
        found = await requests.open_requests(self._runtime.warehouse, self._settings.api)
        return [request for request in found if request.account in self._context.clients]

    async def _specs(
        self, sources: Sequence[AdsSource], days: DaysBySource, now: datetime
    ) -> list[ReportSpec]:
        if self._settings.api == "v3":
            return v3_specs(sources, days, now)
        warehouse = self._runtime.warehouse
        accounts_failing_login = {
            name for name, discovery in (await read_discoveries(warehouse)).items() if discovery.error
        }
        return v1_specs(sources, days, now, await requests.too_large(warehouse, now), accounts_failing_login)

    async def _gap_pulls(
        self,
        sources: Sequence[AdsSource],
        open_requests: Sequence[Request],
        now: datetime,
        paused_days: DaysBySource | None = None,
    ) -> list[ReportPull]:
        """Pulls for the missing days that neither an open request nor tonight's pulls will bring."""
        days_in_flight: dict[int, set[date]] = defaultdict(set)
        in_flight: list[Request | ReportSpec] = [*open_requests, *(pull.spec for pull in self._nightly_pulls)]
        for each in in_flight:
            for source_id in each.source_ids:
                days_in_flight[source_id].update(each.window)
        for source_id, days in (paused_days or {}).items():
            days_in_flight[source_id].update(days)
        gaps = {s.id: gap_days(s, days_in_flight[s.id], self._runtime.settings, now) for s in sources}
        specs = await self._specs(sources, gaps, now)
        return [ReportPull(self._context, self._api, spec, fresh_since=_fresh_since(spec)) for spec in specs]

    def _resumed_pulls(
        self, sources: Sequence[AdsSource], open_requests: Sequence[Request], now: datetime
    ) -> list[ReportPull]:
        """A report that also holds other marketplaces is loaded whole, since loading closes its request."""
        by_id = {source.id: source for source in sources}
        tried = [(pull.spec.source_ids, pull.spec.window.end) for pull in self._nightly_pulls if pull.failed]
        return [
            ReportPull(
                self._context,
                self._api,
                ReportSpec(r.api, r.account, covered, r.window, now, r.overrule),
                request=r,
            )
            for r in open_requests
            if (covered := tuple(by_id[id] for id in r.source_ids if id in by_id))
            and self._in_scope(covered)
            and (r.source_ids, r.window.end) not in tried
        ]


def _fresh_since(spec: ReportSpec) -> datetime | None:
    """Any reading fills a gap, but an order that is to end a doubt must be asked whatever is covered."""
    return None if any(source.coverage.doubted_from for source in spec.sources) else _ANY_TIME


def _days_in_open_requests(source: AdsSource, open_requests: Sequence[Request]) -> dict[date, datetime]:
    """The gaps that reports already at Amazon will fill, and how old those figures will be."""
    return {
        day: request.requested_at
        for request in sorted(open_requests, key=lambda request: request.requested_at)
        if request.report_id and source.id in request.source_ids
        for day in source.coverage.missing(request.window)
    }


def explain_unavailable_days(sources: Sequence[AdsSource], window: Window, now: datetime) -> list[str]:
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

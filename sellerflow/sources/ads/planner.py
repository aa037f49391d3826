"""Which ad reports a night, a backfill or a re-read pulls."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime

from sellerflow.core.days import DAY, Window
from sellerflow.core.text import name_some
from sellerflow.ingest.pulls import Plan, Pull
from sellerflow.ingest.reports.requests import Request, failing_days, open_requests, too_large_sizes
from sellerflow.ingest.scope import Scope
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.discovery import DiscoverProfiles
from sellerflow.sources.ads.profiles import read_discoveries
from sellerflow.sources.ads.reporting.context import AdsContext
from sellerflow.sources.ads.reporting.pull import ReportPull
from sellerflow.sources.ads.reporting.specs import AdsSpec, DaysById, new_spec, v1_specs, v3_specs
from sellerflow.sources.ads.reporting.v1 import AdsV1
from sellerflow.sources.ads.reporting.v3 import AdsV3
from sellerflow.sources.ads.sources import AdsSource, active_sources, gap_days, nightly_days
from sellerflow.warehouse.coverage import ANY_TIME, read_request_times


class AdsPlanner:
    def __init__(self, runtime: Runtime, scope: Scope, accounts: list[str]) -> None:
        self._runtime = runtime
        self._scope = scope
        self._settings = runtime.settings.ads
        self._context = AdsContext(runtime)
        self._api = AdsV1(self._context) if self._settings.api == "v1" else AdsV3(self._context)
        self._accounts = self._undiscovered = accounts
        self._tonight: list[ReportPull] = []
        """The pulls that `night` planned. The backfill of the same run takes them into account."""

    def discoveries(self) -> list[Pull]:
        accounts, self._undiscovered = self._undiscovered, []
        on_v1 = self._settings.api == "v1"
        return [DiscoverProfiles(self._context, name, advertisers=on_v1) for name in accounts]

    async def night(self) -> Plan:
        requests = await self._open_requests()
        sources, now = self._in_scope(await self._sources()), self._runtime.clock.now()
        max_age = max(self._settings.lookback_days, self._settings.restatement_days)
        read_at = await read_request_times(self._runtime.warehouse, "ads", max_age)
        days = {
            s.id: nightly_days(s, _days_in_open_requests(s, requests) | read_at[s.id], self._settings, now)
            for s in sources
        }
        specs = await self._specs(sources, days, now)
        self._tonight = [ReportPull(self._api, spec).enqueue() for spec in specs]
        gaps = await self._gap_pulls(sources, requests, {}, now)
        return Plan([*self._tonight], [pull.request_only for pull in gaps])

    async def backfill(self) -> Plan:
        # Requests are read before coverage. One that is loaded in between then shows as covered, not as a gap.
        requests = await self._open_requests()
        known, now = await self._sources(), self._runtime.clock.now()
        sources = self._in_scope(known)
        # A source that has just used up its attempts, or was refused, gets no further requests in the same run.
        failed = {id for p in self._tonight if p.failed or p.result.refused for id in p.spec.source_ids}
        paused = {} if self._tonight else await failing_days(self._runtime.warehouse, now)
        gaps = await self._gap_pulls([s for s in sources if s.id not in failed], requests, paused, now)
        names = [f"{s.profile.marketplace} {s.product} {s.report.name}" for s in sources if s.id in paused]
        note = f"Left for the night, after six failed reports in a day: gaps of {name_some(names, 12)}."
        pulls = [*self._resumed_pulls(known, requests, now), *gaps]
        return Plan([pull.enqueue() for pull in pulls], notes=[note] if names else [])

    async def reread(self, window: Window) -> Plan:
        sources, now = self._in_scope(await self._sources()), self._runtime.clock.now()
        if self._accounts and not sources:
            return Plan(notes=["Not read: there is no advertising profile to read it for."])
        specs = await self._specs(sources, {s.id: window & s.available(now) for s in sources}, now)
        pulls: list[Pull] = [ReportPull(self._api, replace(spec, explicit=True)).enqueue() for spec in specs]
        return Plan(pulls, notes=explain_unavailable_days(sources, window, now))

    async def _sources(self) -> list[AdsSource]:
        return await active_sources(self._runtime, new=self._scope)

    def _in_scope(self, sources: Sequence[AdsSource]) -> list[AdsSource]:
        return [s for s in sources if self._scope.covers("ads", s.profile.account, s.profile.marketplace)]

    async def _open_requests(self) -> list[Request]:
        """Only those of the API in use, so that a switch to the other works even after Amazon shuts one off."""
        found = await open_requests(self._runtime.warehouse, self._settings.api)
        return [each for each in found if each.purpose == "load" and each.account in self._context.clients]

    async def _specs(self, sources: Sequence[AdsSource], days: DaysById, now: datetime) -> list[AdsSpec]:
        if self._settings.api == "v3":
            return v3_specs(sources, days, now)
        warehouse = self._runtime.warehouse
        failing_logins = {name for name, last in (await read_discoveries(warehouse)).items() if last.error}
        return v1_specs(sources, days, now, await too_large_sizes(warehouse, now), failing_logins)

    async def _gap_pulls(
        self, sources: Sequence[AdsSource], requests: Sequence[Request], paused: DaysById, now: datetime
    ) -> list[ReportPull]:
        """Pulls for the missing days that are not `paused`, in an open request, or in one of tonight's pulls."""
        excluded = defaultdict(set, {id: set(days) for id, days in paused.items()})
        in_flight: list[Request | AdsSpec] = [*requests, *(pull.spec for pull in self._tonight)]
        for report in in_flight:
            for source_id in report.source_ids:
                excluded[source_id].update(report.window)
        gaps = {s.id: gap_days(s, excluded[s.id], self._runtime.settings, now) for s in sources}
        specs = await self._specs(sources, gaps, now)
        return [ReportPull(self._api, spec, _fresh_since(spec)) for spec in specs]

    def _resumed_pulls(
        self, sources: Sequence[AdsSource], requests: Sequence[Request], now: datetime
    ) -> Iterator[ReportPull]:
        """A report that also covers marketplaces outside the scope is loaded whole, since loading closes it."""
        by_id = {source.id: source for source in sources}
        failed = [(pull.spec.source_ids, pull.spec.window.end) for pull in self._tonight if pull.failed]
        for request in requests:
            covered = [by_id[id] for id in request.source_ids if id in by_id]
            if self._in_scope(covered) and (request.source_ids, request.window.end) not in failed:
                spec = new_spec(request.api, request.account, covered, request.window, now)
                yield ReportPull(self._api, replace(spec, explicit=request.explicit), resume=request)


def _fresh_since(spec: AdsSpec) -> datetime | None:
    """A report of any age fills a gap. After a suspect empty report, request even the days that are loaded."""
    return None if any(source.coverage.doubted_from for source in spec.sources) else ANY_TIME


def _days_in_open_requests(source: AdsSource, requests: Sequence[Request]) -> dict[date, datetime]:
    """The missing days that reports already sent will fill, each with the time of its newest request."""
    return {
        day: request.requested_at
        for request in sorted(requests, key=lambda request: request.requested_at)
        if request.report_id and source.id in request.source_ids
        for day in source.coverage.missing(request.window)
    }


def explain_unavailable_days(sources: Sequence[AdsSource], window: Window, now: datetime) -> list[str]:
    """Say which part of a requested range cannot be read, and why."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for source in sources:
        available, marketplace = source.available(now), source.profile.marketplace
        if old := window & Window(date.min, available.start - DAY):
            reason = f"{old} is beyond Amazon's retention for {source.product} {source.report.name}"
            found[reason][marketplace] = None
        if new := window & Window(available.end + DAY, date.max):
            found[f"{new} has not ended yet"][marketplace] = None
    return [f"Not read: {reason} in {name_some(list(codes), 12)}." for reason, codes in found.items()]

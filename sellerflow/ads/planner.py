"""Which ad reports a night, a backfill or a re-read pulls."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime

from sellerflow.ads.desk import Desk
from sellerflow.ads.discovery import DiscoverProfiles
from sellerflow.ads.pull import ReportPull, RequestAhead
from sellerflow.ads.requests import Order, Request, open_requests
from sellerflow.ads.sources import Source, active_sources
from sellerflow.ads.v3 import V3
from sellerflow.days import DAY, Window, days_to_reread, last_days, plan_windows
from sellerflow.pulls import Plan, Pull, name_some
from sellerflow.runtime import Runtime
from sellerflow.warehouse.coverage import read_stamps

_EVER = datetime.min.replace(tzinfo=UTC)

Days = Mapping[int, Iterable[date]]
"""Days by the id of their source."""


class AdsPlanner:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._desk = Desk(runtime)
        self._api = V3(self._desk)
        self._undiscovered = list(self._desk.clients)
        self._tonight: list[ReportPull] = []

    def discoveries(self) -> list[Pull]:
        accounts, self._undiscovered = self._undiscovered, []
        return [DiscoverProfiles(self._desk, account) for account in accounts]

    async def night(self) -> Plan:
        sources, now = await active_sources(self._runtime), self._runtime.clock.now()
        lookback = self._desk.settings.lookback_days
        stamps = await read_stamps(self._runtime.warehouse, "ads", lookback)
        recent = {
            s.id: days_to_reread(last_days(lookback, s.profile.yesterday(now)), stamps[s.id], s.profile.zone)
            & set(s.available(now))
            for s in sources
        }
        self._tonight = [ReportPull(self._desk, self._api, o) for o in self._orders(sources, recent, now)]
        gaps = self._gap_pulls(sources, await open_requests(self._runtime.warehouse), now)
        return Plan([*self._tonight], [RequestAhead(self._desk, pull) for pull in gaps])

    async def backfill(self) -> Plan:
        # Requests are read first: one that closes in between then shows in the coverage, and is no gap.
        requests = await open_requests(self._runtime.warehouse)
        sources, now = await active_sources(self._runtime), self._runtime.clock.now()
        # A source that has just used up its attempts gets no further requests in the same run.
        failed = {id for pull in self._tonight if not pull.finished for id in pull.order.source_ids}
        gaps = self._gap_pulls([source for source in sources if source.id not in failed], requests, now)
        return Plan([*self._resumed(sources, requests, now), *gaps])

    async def reread(self, window: Window) -> Plan:
        sources, now = await active_sources(self._runtime), self._runtime.clock.now()
        days = {source.id: window & source.available(now) for source in sources}
        orders = self._orders(sources, days, now, overrule=True)
        pulls: list[Pull] = [ReportPull(self._desk, self._api, order) for order in orders]
        return Plan(pulls, notes=_out_of_reach(sources, window, now))

    def _orders(
        self, sources: Sequence[Source], days: Days, now: datetime, overrule: bool = False
    ) -> list[Order]:
        return [
            Order("v3", (source,), window, now, overrule)
            for source in sources
            for window in plan_windows(days[source.id], source.report.v3[source.product].longest_days)
        ]

    def _gap_pulls(
        self, sources: Sequence[Source], requests: Sequence[Request], now: datetime
    ) -> list[ReportPull]:
        """Pulls for the missing days that neither an open request nor tonight's pulls will bring."""
        coming: dict[int, set[date]] = defaultdict(set)
        promises: list[Request | Order] = [*requests, *(pull.order for pull in self._tonight)]
        for promise in promises:
            for source_id in promise.source_ids:
                coming[source_id].update(promise.window)
        settings = self._runtime.settings
        gaps = {s.id: set(s.coverage.missing(s.healable(settings, now))) - coming[s.id] for s in sources}
        orders = self._orders(sources, gaps, now)
        return [ReportPull(self._desk, self._api, order, enough_since=_EVER) for order in orders]

    def _resumed(
        self, sources: Sequence[Source], requests: Sequence[Request], now: datetime
    ) -> list[ReportPull]:
        by_id = {source.id: source for source in sources}
        waited_for = [(pull.order.source_ids, pull.order.window.end) for pull in self._tonight]
        return [
            ReportPull(self._desk, self._api, Order(r.api, its, r.window, now, r.overrule), request=r)
            for r in requests
            if (its := tuple(by_id[id] for id in r.source_ids if id in by_id))
            and (r.source_ids, r.window.end) not in waited_for
        ]


def _out_of_reach(sources: Sequence[Source], window: Window, now: datetime) -> list[str]:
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

"""Pull campaign totals from Reporting v3 and v1 for the same days. No stored row or coverage changes."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import timedelta

from sellerflow.core.days import Window
from sellerflow.errors import BadInput
from sellerflow.ingest.pulls import Plan, Pull, PullResult
from sellerflow.ingest.reports.requests import Request, close_request, too_large_sizes
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.discovery import DiscoverProfiles
from sellerflow.sources.ads.planner import explain_unavailable_days
from sellerflow.sources.ads.reporting.context import AdsContext
from sellerflow.sources.ads.reporting.pull import ReportPull
from sellerflow.sources.ads.reporting.specs import AdsSpec, v1_specs, v3_specs
from sellerflow.sources.ads.reporting.staging import Rows, stage_rows
from sellerflow.sources.ads.reporting.v1 import AdsV1
from sellerflow.sources.ads.reporting.v3 import AdsV3
from sellerflow.sources.ads.reports import Figures
from sellerflow.sources.ads.sources import active_sources
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_REQUESTS_EXPIRE_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class Difference:
    marketplace: str
    product: str
    currency: str
    v3: Figures
    v1: Figures


class _TotalsPull(ReportPull):
    """Adds a report up and stores nothing.

    Its request stays open until the whole comparison has ended, so that a second try can download it again.
    """

    def __init__(self, api: AdsV1 | AdsV3, spec: AdsSpec, days: dict[int, Window]) -> None:
        super().__init__(api, replace(spec, name=f"{spec.api} {spec.name}", purpose="compare", explicit=True))
        self.totals: dict[int, Figures] = {}
        self.summed_request: Request | None = None
        self._days = days

    async def _store(self, request: Request, rows: Rows) -> PullResult:
        async with self._runtime.warehouse.transaction() as session:
            counts = await stage_rows(session, self.spec.sources[0].report, rows, request.window)
            for id in self.spec.source_ids:
                self.totals[id] = Figures(
                    *await session.fetch_one(_SQL["totals"], id=id, **vars(self._days[id]))
                )
        self.summed_request = request
        return PullResult(sum(counts.values()))


class Comparison:
    def __init__(self, runtime: Runtime, window: Window) -> None:
        self._runtime = runtime
        self._window = window
        self._context = AdsContext(runtime)
        self._pulls: list[_TotalsPull] = []

    def discoveries(self) -> list[Pull]:
        return [
            DiscoverProfiles(self._context, account, advertisers=True) for account in self._context.clients
        ]

    async def plan(self) -> Plan:
        """Only the days that v3 still keeps are compared."""
        warehouse, now = self._runtime.warehouse, self._runtime.clock.now()
        await warehouse.execute(_SQL["expire"], before=now - _REQUESTS_EXPIRE_AFTER, now=now)
        found = await active_sources(self._runtime, ["campaigns"])
        on_v3, on_v1 = ([replace(source, api=api) for source in found] for api in ("v3", "v1"))
        days = {source.id: self._window & source.available(now) for source in on_v3}
        if not any(days.values()):
            raise BadInput(f"Reporting v3 keeps no finished day of {self._window} for any profile")
        v3, v1 = AdsV3(self._context), AdsV1(self._context)
        too_large = await too_large_sizes(warehouse, now)
        self._pulls = [_TotalsPull(v3, spec, days) for spec in v3_specs(on_v3, days, now)]
        self._pulls += [_TotalsPull(v1, spec, days) for spec in v1_specs(on_v1, days, now, too_large, set())]
        notes = explain_unavailable_days(on_v3, self._window, now)
        return Plan([pull.enqueue() for pull in self._pulls], notes=notes)

    async def differences(self) -> list[Difference] | None:
        """Both APIs' totals, by marketplace and product. None while any report is missing, since that would mislead.

        A product that the seller is not eligible for counts as having no spend.
        """
        warehouse, now = self._runtime.warehouse, self._runtime.clock.now()
        if not all(pull.summed_request or pull.result.refused for pull in self._pulls):
            return None
        sums: dict[tuple[str, str, str], dict[str, Figures]] = defaultdict(lambda: defaultdict(Figures))
        for pull in self._pulls:
            for source in pull.spec.sources:
                totals = sums[source.profile.marketplace, source.product, source.profile.currency]
                old, new = totals[pull.spec.api], pull.totals.get(source.id, Figures())
                totals[pull.spec.api] = Figures(old.cost + new.cost, old.sales + new.sales)
            if pull.summed_request:
                await close_request(warehouse, pull.summed_request, "loaded", now)
        return [Difference(*key, totals["v3"], totals["v1"]) for key, totals in sums.items()]

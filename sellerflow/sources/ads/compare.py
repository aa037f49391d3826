"""Pull campaign totals from Reporting v3 and v1 for the same days. No stored row or coverage changes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from sellerflow.core.days import Window
from sellerflow.errors import BadInput, SellerflowError
from sellerflow.ingest.pulls import Plan, Pull, PullResult
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.discovery import DiscoverProfiles
from sellerflow.sources.ads.planner import explain_unavailable_days
from sellerflow.sources.ads.reporting import requests
from sellerflow.sources.ads.reporting.context import AdsContext, Reporting
from sellerflow.sources.ads.reporting.pull import ReportPull
from sellerflow.sources.ads.reporting.requests import ReportSpec, Request
from sellerflow.sources.ads.reporting.specs import v1_specs, v3_specs
from sellerflow.sources.ads.reporting.staging import Rows, stage_rows
from sellerflow.sources.ads.reporting.v1 import AdsV1
from sellerflow.sources.ads.reporting.v3 import AdsV3
from sellerflow.sources.ads.sources import AdsSource, active_sources
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_REQUESTS_EXPIRE_AFTER = timedelta(days=1)


class Figures(NamedTuple):
    cost: Decimal = Decimal()
    sales: Decimal = Decimal()

    def plus(self, other: "Figures") -> "Figures":
        return Figures(self.cost + other.cost, self.sales + other.sales)


@dataclass(frozen=True)
class Difference:
    marketplace: str
    product: str
    currency: str
    v3: Figures
    v1: Figures


class _TotalsPull(ReportPull):
    """Adds a report up and stores nothing. Its request stays open, so that a second try waits for nothing twice."""

    def __init__(
        self, context: AdsContext, api: Reporting, spec: ReportSpec, days: dict[int, Window]
    ) -> None:
        super().__init__(context, api, replace(spec, purpose="compare", overrule=True))
        self.name = f"{spec.api} {spec.name}"
        self.totals: dict[int, Figures] = {}
        self.added: Request | None = None
        self._days = days

    async def _store(self, request: Request, rows: Rows) -> PullResult:
        async with self._warehouse.transaction() as session:
            counts = await stage_rows(session, self.spec.report, rows, request.window)
            for id in self.spec.source_ids:
                days = self._days[id]
                self.totals[id] = Figures(
                    *await session.fetch_one(_SQL["totals"], id=id, start=days.start, end=days.end)
                )
        self.added = request
        return PullResult(sum(counts.values()))

    async def _is_done(self, window: Window) -> bool:
        return False

    async def _note(self, error: SellerflowError) -> None:
        """A comparison's trouble says nothing about a source's freshness."""


class Comparison:
    def __init__(self, runtime: Runtime, window: Window) -> None:
        self._runtime = runtime
        self._window = window
        self._context = AdsContext(runtime)
        self._pulls: list[_TotalsPull] = []
        self._sources: Sequence[AdsSource] = ()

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
        self._sources = [source for source in on_v3 if days[source.id]]
        if not self._sources:
            raise BadInput(f"Reporting v3 keeps no finished day of {self._window} for any profile")
        apis: dict[str, Reporting] = {"v3": AdsV3(self._context), "v1": AdsV1(self._context)}
        too_large = await requests.too_large(warehouse, now)
        specs = [*v3_specs(on_v3, days, now), *v1_specs(on_v1, days, now, too_large, set())]
        self._pulls = [_TotalsPull(self._context, apis[spec.api], spec, days) for spec in specs]
        return Plan(
            [pull.enqueue() for pull in self._pulls], notes=explain_unavailable_days(on_v3, self._window, now)
        )

    async def differences(self) -> list[Difference] | None:
        """By marketplace and product. None while any report is missing, since a part would mislead.

        A product that the seller is not eligible for has no spend.
        """
        if not all(pull.added or pull.pulled.refused for pull in self._pulls):
            return None
        sums: dict[tuple[str, str, str], dict[str, Figures]] = defaultdict(lambda: defaultdict(Figures))
        for pull in self._pulls:
            for source in pull.spec.sources:
                totals = sums[source.profile.marketplace, source.product, source.profile.currency]
                totals[pull.spec.api] = totals[pull.spec.api].plus(pull.totals.get(source.id, Figures()))
            if pull.added:
                await requests.close_request(
                    self._runtime.warehouse, pull.added, "loaded", self._runtime.clock.now()
                )
        return [Difference(*key, totals["v3"], totals["v1"]) for key, totals in sums.items()]

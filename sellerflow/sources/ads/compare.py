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
from sellerflow.sources.ads.planner import out_of_reach
from sellerflow.sources.ads.reporting import requests
from sellerflow.sources.ads.reporting.context import AdsContext, Reporting
from sellerflow.sources.ads.reporting.pull import ReportPull
from sellerflow.sources.ads.reporting.requests import ReportSpec, Request
from sellerflow.sources.ads.reporting.specs import v1_orders, v3_orders
from sellerflow.sources.ads.reporting.staging import Rows, stage
from sellerflow.sources.ads.reporting.v1 import V1
from sellerflow.sources.ads.reporting.v3 import V3
from sellerflow.sources.ads.sources import AdsSource, active_sources
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_KEPT_FOR = timedelta(days=1)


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

    def __init__(self, desk: AdsContext, api: Reporting, order: ReportSpec, days: dict[int, Window]) -> None:
        super().__init__(desk, api, replace(order, purpose="compare", overrule=True))
        self.name = f"{order.api} {order.name}"
        self.totals: dict[int, Figures] = {}
        self.added: Request | None = None
        self._days = days

    async def _store(self, request: Request, rows: Rows) -> PullResult:
        async with self._warehouse.transaction() as session:
            counts = await stage(session, self.order.report, rows, request.window)
            for id in self.order.source_ids:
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
        self._desk = AdsContext(runtime)
        self._pulls: list[_TotalsPull] = []
        self._sources: Sequence[AdsSource] = ()

    def discoveries(self) -> list[Pull]:
        return [DiscoverProfiles(self._desk, account, advertisers=True) for account in self._desk.clients]

    async def plan(self) -> Plan:
        """Only the days that v3 still keeps are compared."""
        warehouse, now = self._runtime.warehouse, self._runtime.clock.now()
        await warehouse.execute(_SQL["expire"], before=now - _KEPT_FOR, now=now)
        found = await active_sources(self._runtime, ["campaigns"])
        on_v3, on_v1 = ([replace(source, api=api) for source in found] for api in ("v3", "v1"))
        days = {source.id: self._window & source.available(now) for source in on_v3}
        self._sources = [source for source in on_v3 if days[source.id]]
        if not self._sources:
            raise BadInput(f"Reporting v3 keeps no finished day of {self._window} for any profile")
        apis: dict[str, Reporting] = {"v3": V3(self._desk), "v1": V1(self._desk)}
        too_large = await requests.too_large(warehouse, now)
        orders = [*v3_orders(on_v3, days, now), *v1_orders(on_v1, days, now, too_large, set())]
        self._pulls = [_TotalsPull(self._desk, apis[order.api], order, days) for order in orders]
        return Plan([pull.join_line() for pull in self._pulls], notes=out_of_reach(on_v3, self._window, now))

    async def differences(self) -> list[Difference] | None:
        """By marketplace and product. None while any report is missing, since a part would mislead.

        A product that the seller is not eligible for has no spend.
        """
        if not all(pull.added or pull.pulled.refused for pull in self._pulls):
            return None
        sums: dict[tuple[str, str, str], dict[str, Figures]] = defaultdict(lambda: defaultdict(Figures))
        for pull in self._pulls:
            for source in pull.order.sources:
                totals = sums[source.profile.marketplace, source.product, source.profile.currency]
                totals[pull.order.api] = totals[pull.order.api].plus(pull.totals.get(source.id, Figures()))
            if pull.added:
                await requests.close_request(
                    self._runtime.warehouse, pull.added, "loaded", self._runtime.clock.now()
                )
        return [Difference(*key, totals["v3"], totals["v1"]) for key, totals in sums.items()]

"""Group the wanted days into the fewest reports that each API allows."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence, Set
from datetime import date, datetime

from sellerflow.core.days import Window, plan_windows
from sellerflow.ingest.reports.requests import ReportSpec
from sellerflow.sources.ads.sources import AdsSource

_V1_MAX_DAYS = 120

AdsSpec = ReportSpec[AdsSource]
"""Its sources all have the same report type."""
DaysById = Mapping[int, Collection[date]]
"""Days by the id of their source."""


def new_spec(api: str, account: str, sources: Sequence[AdsSource], window: Window, now: datetime) -> AdsSpec:
    marketplaces = "+".join(dict.fromkeys(source.profile.marketplace for source in sources))
    products = "+".join(dict.fromkeys(source.product for source in sources))
    name = f"{account} {marketplaces} {products} {sources[0].report.name} {window}"
    return ReportSpec(name, api, account, tuple(sources), window, now)


def v3_specs(sources: Sequence[AdsSource], days: DaysById, now: datetime) -> list[AdsSpec]:
    return [
        new_spec("v3", source.profile.account, [source], window, now)
        for source in sources
        for window in plan_windows(days[source.id], source.report.v3[source.product].max_days)
    ]


def v1_specs(
    sources: Sequence[AdsSource], days: DaysById, now: datetime, too_large: Mapping[int, int], avoid: Set[str]
) -> list[AdsSpec]:
    """One report covers all the sources of an advertiser account, even those of several of our accounts.

    `too_large` is the result of `too_large_sizes`: a report is half as long as the one that Amazon refused.
    The logins of the accounts in `avoid` have just failed, so another account makes the request if one can.
    """
    groups: dict[object, list[AdsSource]] = defaultdict(list)
    for source in sources:
        advertiser = source.profile.advertiser
        owner = (advertiser.id, advertiser.scope) if advertiser else source.profile.profile_id
        groups[owner, source.report.name].append(source)
    specs = []
    for group in groups.values():
        account = min((source.profile.account for source in group), key=lambda name: (name in avoid, name))
        max_days = min((too_large[s.id] + 1) // 2 if s.id in too_large else _V1_MAX_DAYS for s in group)
        for window in plan_windows((day for source in group for day in days[source.id]), max_days):
            covered = [source for source in group if any(day in window for day in days[source.id])]
            specs.append(new_spec("v1", account, covered, window, now))
    return specs

"""Turn wanted days into the fewest legal orders for a reporting API."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence, Set
from datetime import date, datetime

from sellerflow.core.days import plan_windows
from sellerflow.sources.ads.reporting.requests import ReportSpec
from sellerflow.sources.ads.reporting.v1 import MAX_DAYS
from sellerflow.sources.ads.sources import AdsSource

DaysBySource = Mapping[int, Collection[date]]
"""Days by the id of their source."""


def v3_specs(sources: Sequence[AdsSource], days: DaysBySource, now: datetime) -> list[ReportSpec]:
    return [
        ReportSpec("v3", source.profile.account, (source,), window, now)
        for source in sources
        for window in plan_windows(days[source.id], source.report.v3[source.product].max_days)
    ]


def v1_specs(
    sources: Sequence[AdsSource],
    days: DaysBySource,
    now: datetime,
    too_large: Mapping[int, int],
    accounts_failing_login: Set[str],
) -> list[ReportSpec]:
    """One order for all the sources of an advertiser account, even across our accounts.

    `too_large` gives, by source, the fewest days that Amazon lately refused for their size. The credentials
    of `shaky` accounts have just failed, so another account asks where one can.
    """
    groups: dict[object, list[AdsSource]] = defaultdict(list)
    for source in sources:
        advertiser = source.profile.advertiser
        owner = (advertiser.id, advertiser.scope) if advertiser else source.profile.profile_id
        groups[owner, source.report.name].append(source)
    specs = []
    for group in groups.values():
        account = min(
            (source.profile.account for source in group),
            key=lambda name: (name in accounts_failing_login, name),
        )
        longest = min((too_large[s.id] + 1) // 2 if s.id in too_large else MAX_DAYS for s in group)
        for window in plan_windows((day for source in group for day in days[source.id]), longest):
            covered = tuple(source for source in group if any(day in window for day in days[source.id]))
            specs.append(ReportSpec("v1", account, covered, window, now))
    return specs

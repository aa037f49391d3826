"""What became of each recent day of each ads source."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum

from sellerflow.core.days import DAY, Window, last_days, start_of
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.profiles import Profile, read_profiles
from sellerflow.sources.ads.sources import AdsSource, configured_sources
from sellerflow.warehouse.coverage import read_coverage
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
SPEND_REPORT = "campaigns"
# Longer than Reporting v3 keeps any report, so that a day which was just lost is still in view.
_MAX_DAYS, _FEWEST_DAYS = 105, 14


class Fate(StrEnum):
    LOADED = "loaded"
    IDLE = "idle"
    MISSING = "missing"
    LOST = "lost"
    UNDUE = "undue"
    """Before the source's history, or so recent that the next night is still in time."""


@dataclass(frozen=True)
class Calendar:
    profile: Profile
    product: str
    report: str
    days: Mapping[date, Fate]
    missing: tuple[date, ...]
    lost: tuple[date, ...]
    """As with `missing`, days older than the calendar are included."""


@dataclass(frozen=True)
class Calendars:
    window: Window
    sources: tuple[Calendar, ...]

    def by_profile(self) -> dict[str, list[Calendar]]:
        """Under a name such as `DE · eu`."""
        profiles = {each.profile for each in self.sources}
        neighbours = Counter((profile.account, profile.marketplace) for profile in profiles)
        found: dict[str, list[Calendar]] = defaultdict(list)
        for each in self.sources:
            account, code = each.profile.account, each.profile.marketplace
            which = f" · profile {each.profile.profile_id}" if neighbours[account, code] > 1 else ""
            found[f"{code} · {account}{which}"].append(each)
        return found


async def read_calendars(runtime: Runtime, now: datetime) -> Calendars | None:
    """None until a night has found a source."""
    settings = runtime.settings
    coverage = await read_coverage(runtime.warehouse, "ads")
    parts = configured_sources(await read_profiles(runtime.warehouse, settings), settings)
    sources = [
        AdsSource(*part, settings.ads.api, coverage[key]) for key, part in parts.items() if key in coverage
    ]
    if not sources:
        return None
    end = max(source.profile.yesterday(now) for source in sources)
    start = min(
        min([source.coverage.tracked_from, *(run.start for run in source.coverage.covered)])
        for source in sources
    )
    window = last_days(min(max(len(Window(start, end)), _FEWEST_DAYS), _MAX_DAYS), end)
    ids = [source.id for source in sources if source.report.name == SPEND_REPORT]
    rows = await runtime.warehouse.fetch(_SQL["idle"], ids=ids, start=window.start, end=window.end)
    idle = {row.source_id: row.days for row in rows}
    calendars = (
        _calendar(
            source,
            window,
            idle.get(source.id, []),
            source.backfill_window(settings, now),
            settings.freshness.ads.threshold(source.report.name),
            now,
        )
        for source in sources
    )
    return Calendars(window, tuple(calendars))


def _calendar(
    source: AdsSource,
    window: Window,
    idle: list[date],
    backfill_window: Window,
    grace: timedelta,
    now: datetime,
) -> Calendar:
    coverage, zone = source.coverage, source.profile.zone
    # Before Amazon last refused the product, the seller could not spend on it.
    first = coverage.refused_at.astimezone(zone).date() if coverage.refused_at else date.min
    gaps = coverage.missing(backfill_window & Window(first, date.max))
    missing = [day for day in gaps if now - start_of(day + DAY, zone) > grace]
    lost = coverage.missing(Window(max(first, coverage.tracked_from), backfill_window.start - DAY))
    days = dict.fromkeys(window, Fate.LOADED)
    for fate, which in (
        (Fate.UNDUE, coverage.missing(window)),
        (Fate.IDLE, [*idle, *(day for day in coverage.missing(window) if day < first)]),
        (Fate.MISSING, missing),
        (Fate.LOST, lost),
    ):
        days.update({day: fate for day in which if day in window})
    return Calendar(source.profile, source.product, source.report.name, days, tuple(missing), tuple(lost))

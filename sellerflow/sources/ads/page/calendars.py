"""Read the calendar of each ads source."""

from dataclasses import dataclass
from datetime import datetime

from sellerflow.core.days import Window
from sellerflow.pictures.calendar import Calendar, calendar_window
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.profiles import Profile, read_profiles
from sellerflow.sources.ads.sources import AdsSource, configured_sources
from sellerflow.warehouse.coverage import read_coverage
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
SPEND_REPORT = "campaigns"


@dataclass(frozen=True)
class ReportCalendar:
    profile: Profile
    product: str
    report: str
    calendar: Calendar


@dataclass(frozen=True)
class Calendars:
    window: Window
    sources: list[ReportCalendar]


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
    window = calendar_window((source.coverage for source in sources), end)
    ids = [source.id for source in sources if source.report.name == SPEND_REPORT]
    rows = await runtime.warehouse.fetch(_SQL["no_spend"], ids=ids, start=window.start, end=window.end)
    no_spend = {row.source_id: row.days for row in rows}
    calendars = Calendars(window, [])
    for source in sources:
        backfill_window, zone = source.backfill_window(settings, now), source.profile.zone
        grace, idle_days = settings.freshness.ads.threshold(source.report.name), no_spend.get(source.id, [])
        calendar = Calendar.of(source.coverage, window, backfill_window, zone, grace, now, idle_days)
        calendars.sources.append(ReportCalendar(source.profile, source.product, source.report.name, calendar))
    return calendars

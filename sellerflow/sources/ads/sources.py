"""An ads source is one profile's report for one ad product. This says which exist, and which days each run reads."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from sellerflow.core.days import DAY, Window, days_to_reread, last_days, start_of, weekly_reread_days
from sellerflow.ingest.scope import EVERYTHING, Scope
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.settings.pulls.ads import AdsSettings
from sellerflow.sources.ads.profiles import Profile, read_profiles
from sellerflow.sources.ads.reports import REPORTS, ReportType
from sellerflow.warehouse.coverage import IMPORTED_AT, Coverage, SourceKey, read_coverage, register

_V1_RETENTION = timedelta(days=729)
# Amazon's clock may be a little ahead of ours, and a request takes time to arrive.
_MIDNIGHT_MARGIN = timedelta(minutes=5)
_BACKFILL_MARGIN = timedelta(hours=2)

Configured = dict[SourceKey, tuple[Profile, str, ReportType]]
"""Each source's profile, ad product and report."""


@dataclass(frozen=True)
class AdsSource:
    profile: Profile
    product: str
    report: ReportType
    api: str
    coverage: Coverage

    @property
    def id(self) -> int:
        return self.coverage.source_id

    @property
    def sql_values(self) -> dict[str, object]:
        return {"source_id": self.id, "profile_id": self.profile.profile_id, "product": self.product}

    def available(self, now: datetime) -> Window:
        """The finished days that Amazon still keeps."""
        days = available_days(self.profile, self.product, self.report, self.api, now)
        if self.api == "v3" and self.coverage.retention_days:
            oldest = amazon_today(self.profile, now) - DAY * self.coverage.retention_days
            return days & Window(oldest, days.end)
        return days

    def backfill_window(self, settings: Settings, now: datetime) -> Window:
        """The days that count as gaps while they are missing."""
        return _backfill_window(self.available(now), settings)


def available_days(profile: Profile, product: str, report: ReportType, api: str, now: datetime) -> Window:
    if api == "v1":
        # One report holds many countries, so retention counts from the latest date on earth (UTC+14).
        return Window((now + timedelta(hours=14)).date() - _V1_RETENTION, profile.yesterday(now))
    oldest = amazon_today(profile, now) - DAY * report.v3[product].retention_days
    return Window(oldest, profile.yesterday(now))


def amazon_today(profile: Profile, now: datetime) -> date:
    """Amazon may count retention from today in UTC or in the profile's zone. The later date is safe for both."""
    return max((now + _MIDNIGHT_MARGIN).astimezone(zone).date() for zone in (UTC, profile.zone))


def _backfill_window(available: Window, settings: Settings) -> Window:
    return available & last_days(settings.ads.history_days, available.end)


def configured_sources(
    profiles: Sequence[Profile], settings: Settings, reports: Sequence[str] = ()
) -> Configured:
    """Every source that the settings ask for. `reports`, if given, replaces the setting `ads.reports`."""
    return {
        SourceKey(profile.profile_id, product, name): (profile, product, REPORTS[name])
        for name in reports or settings.ads.reports
        for profile in profiles
        for product in REPORTS[name].v3
        if (ads := settings.accounts[profile.account].ads)
        and not ads.skips(product, profile.marketplace, profile.profile_id)
    }


def first_tracked_day(backfill_window: Window) -> date:
    """The first day to report as lost if it never loads. Earlier ones may expire while the first reports are queued."""
    return backfill_window.start + DAY * 2


async def active_sources(
    runtime: Runtime, reports: Sequence[str] = (), new: Scope = EVERYTHING
) -> list[AdsSource]:
    """The sources to pull. A source that is not yet stored is registered if `new` covers it, and otherwise left out."""
    settings, now = runtime.settings, runtime.clock.now()
    profiles = [p for p in await read_profiles(runtime.warehouse, settings) if not p.vanished_at]
    configured = configured_sources(profiles, settings, reports)
    oldest = {
        key: first_tracked_day(
            _backfill_window(available_days(profile, product, report, settings.ads.api, now), settings)
        )
        for key, (profile, product, report) in configured.items()
        if new.covers("ads", profile.account, profile.marketplace)
    }
    await register(runtime.warehouse, "ads", oldest, now)
    return await stored_sources(runtime, configured)


async def stored_sources(runtime: Runtime, configured: Configured) -> list[AdsSource]:
    coverage, api = await read_coverage(runtime.warehouse, "ads"), runtime.settings.ads.api
    return [AdsSource(*parts, api, coverage[key]) for key, parts in configured.items() if key in coverage]


def nightly_days(
    source: AdsSource, last_read: Mapping[date, datetime], ads: AdsSettings, now: datetime
) -> set[date]:
    """`last_read` gives, for each day that Amazon may have restated since, the time of its last report."""
    zone, available = source.profile.zone, source.available(now)
    read = {day: at for day, at in last_read.items() if day in available}
    days = days_to_reread(last_days(ads.lookback_days, available.end), read, zone)
    pulled = {day: at for day, at in read.items() if at != IMPORTED_AT}
    days |= weekly_reread_days(pulled, ads.restatement_days, zone, now)
    return (days & set(available)) | _days_since_suspect_empty(source, available)


def gap_days(source: AdsSource, days_in_flight: Set[date], settings: Settings, now: datetime) -> set[date]:
    """The missing days that are not in `days_in_flight`, and the days that must be read together with them."""
    available, last_good = source.available(now), source.coverage.last_good_at
    days = set(source.coverage.missing(source.backfill_window(settings, now))) - days_in_flight
    # A report of yesterday alone, requested just after midnight, lacks late clicks but would count as a good pull.
    # So leave yesterday to the nightly run, or, if that is overdue, read all the days that it would have read.
    if available.end in days and last_good and last_good < start_of(available.end + DAY, source.profile.zone):
        threshold = settings.freshness.ads.threshold(source.report.name)
        if now - last_good < min(DAY, threshold - _BACKFILL_MARGIN):
            days.remove(available.end)
        else:
            days.update(available & last_days(settings.ads.lookback_days, available.end))
    return days and days | (_days_since_suspect_empty(source, available) - days_in_flight)


def _days_since_suspect_empty(source: AdsSource, available: Window) -> set[date]:
    """After a suspect empty report, request every day since then.

    Only a report with rows clears the flag, and few requests are allowed while it is set.
    """
    start = source.coverage.doubted_from
    return set(available & Window(start, available.end)) if start else set()

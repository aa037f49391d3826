"""An ads source is one profile's report for one ad product. This says which exist, and which days they can have."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sellerflow.ads.profiles import Profile, read_profiles
from sellerflow.ads.reports import REPORTS, Report
from sellerflow.days import DAY, Window, last_days
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.warehouse.coverage import Coverage, SourceKey, read_coverage, register

_NOT_OFFERED = {("IE", "SD")}
# Amazon's clock may be a little ahead of ours, and a request takes time to arrive.
_MIDNIGHT_MARGIN = timedelta(minutes=5)


@dataclass(frozen=True)
class Source:
    profile: Profile
    product: str
    report: Report
    coverage: Coverage

    @property
    def id(self) -> int:
        return self.coverage.source_id

    def available(self, now: datetime) -> Window:
        """The finished days that Amazon still keeps."""
        return available_days(self.profile, self.product, self.report, now)

    def healable(self, settings: Settings, now: datetime) -> Window:
        """The days that count as gaps while they are missing."""
        return _healable(self.available(now), settings)


def available_days(profile: Profile, product: str, report: Report, now: datetime) -> Window:
    # Retention counts from a "today" that may be UTC's or the profile's. The later one is safe for both.
    today = max((now + _MIDNIGHT_MARGIN).astimezone(zone).date() for zone in (UTC, profile.zone))
    return Window(today - DAY * report.v3[product].retention_days, profile.yesterday(now))


def _healable(available: Window, settings: Settings) -> Window:
    return available & last_days(settings.ads.history_days, available.end)


def wanted(profiles: Iterable[Profile], settings: Settings) -> dict[SourceKey, tuple[Profile, str, Report]]:
    """Every source that the settings ask for."""
    return {
        SourceKey(profile.profile_id, product, name): (profile, product, REPORTS[name])
        for name in settings.ads.reports
        for profile in profiles
        for product in REPORTS[name].v3
        if (access := settings.accounts[profile.account].ads)
        and not access.skips(product, profile.marketplace, profile.profile_id)
        and (profile.marketplace, product) not in _NOT_OFFERED
    }


async def active_sources(runtime: Runtime) -> list[Source]:
    """The sources to pull. Those seen for the first time are registered."""
    settings, now = runtime.settings, runtime.clock.now()
    profiles = [p for p in await read_profiles(runtime.warehouse, settings) if not p.vanished_at]
    parts = wanted(profiles, settings)
    oldest = {key: _healable(available_days(*part, now), settings).start for key, part in parts.items()}
    await register(runtime.warehouse, "ads", oldest, now)
    coverage = await read_coverage(runtime.warehouse, "ads")
    return [Source(*part, coverage[key]) for key, part in parts.items()]

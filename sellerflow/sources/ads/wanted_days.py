"""Which days of one source a night reads, and which a backfill does."""

from collections.abc import Mapping, Set
from datetime import date, datetime, timedelta

from sellerflow.core.days import DAY, Window, days_to_reread, last_days, start_of, weekly_days
from sellerflow.settings import Settings
from sellerflow.settings.ads import AdsSettings
from sellerflow.sources.ads.sources import AdsSource
from sellerflow.warehouse.coverage import IMPORTED_AT

_BACKFILL_MARGIN = timedelta(hours=2)


def nightly_days(
    source: AdsSource, last_read: Mapping[date, datetime], ads: AdsSettings, now: datetime
) -> set[date]:
    """`stamps` says when each day that Amazon may since have restated was last read."""
    zone, available = source.profile.zone, source.available(now)
    read = {day: at for day, at in last_read.items() if day in available}
    days = days_to_reread(last_days(ads.lookback_days, available.end), read, zone)
    pulled = {day: at for day, at in read.items() if at != IMPORTED_AT}
    days |= weekly_days(pulled, ads.restatement_days, zone, now)
    return (days & set(available)) | _days_since_suspect_empty(source, available)


def gap_days(source: AdsSource, days_in_flight: Set[date], settings: Settings, now: datetime) -> set[date]:
    """The missing days that are not `coming` anyway, with the days that must be read beside them."""
    available, last_good = source.available(now), source.coverage.last_good_at
    days = set(source.coverage.missing(source.backfill_window(settings, now))) - days_in_flight
    # Yesterday alone, read just after midnight, lacks late clicks and would pass for a good night.
    if available.end in days and last_good and last_good < start_of(available.end + DAY, source.profile.zone):
        threshold = settings.freshness.ads.threshold(source.report.name)
        if now - last_good < min(DAY, threshold - _BACKFILL_MARGIN):
            days.remove(available.end)
        else:
            days.update(available & last_days(settings.ads.lookback_days, available.end))
    return days and days | (_days_since_suspect_empty(source, available) - days_in_flight)


def _days_since_suspect_empty(source: AdsSource, available: Window) -> set[date]:
    """Only a report that holds the stored spend can end a doubt, and few are asked for while it lasts."""
    start = source.coverage.doubted_from
    return set(available & Window(start, available.end)) if start else set()

"""Which days of one source a night reads, and which a backfill does."""

from collections.abc import Mapping, Set
from datetime import date, datetime, timedelta

from sellerflow.core.days import DAY, Window, days_to_reread, last_days, start_of, weekly_reread_days
from sellerflow.settings import Settings
from sellerflow.settings.ads import AdsSettings
from sellerflow.sources.ads.sources import AdsSource
from sellerflow.warehouse.coverage import IMPORTED_AT

_BACKFILL_MARGIN = timedelta(hours=2)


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

"""The freshness rules for any source that is loaded day by day."""

from dataclasses import replace
from datetime import datetime, timedelta, tzinfo

from sellerflow.core.days import DAY, Window, describe_days, start_of
from sellerflow.core.durations import rough_duration
from sellerflow.health.verdict import State, Verdict
from sellerflow.warehouse.coverage import Coverage

_RUN_NIGHTLY = "Run `sellerflow nightly`."


def never_loaded(blank: Verdict) -> Verdict:
    """The verdict on a source that has had no good pull. `blank` names the source."""
    return replace(blank, state=State.STALE, never_loaded=True, reason="never loaded", fix=_RUN_NIGHTLY)


def judge_coverage(
    blank: Verdict,
    coverage: Coverage,
    backfill_window: Window,
    zone: tzinfo,
    threshold: timedelta,
    now: datetime,
) -> Verdict:
    """Stale when the last good pull is older than `threshold`, or a day is missing that long after it ended."""
    last_good = coverage.last_good_at
    overdue = [
        day for day in coverage.missing(backfill_window) if now - start_of(day + DAY, zone) > threshold
    ]
    stale = replace(
        blank, state=State.STALE, last_good=last_good, last_error=coverage.last_error, fix=_RUN_NIGHTLY
    )
    if last_good is None:
        reason = "never loaded up to yesterday" if coverage.covered else "never loaded"
        return replace(never_loaded(stale), reason=reason, since=coverage.first_seen_at)
    missing = f"missing {describe_days(overdue)}" if overdue else ""
    if now - last_good > threshold:
        reason = ", ".join(filter(None, (f"no good pull for {rough_duration(now - last_good)}", missing)))
        return replace(stale, reason=reason, since=last_good + threshold)
    if overdue:
        since = max(start_of(overdue[0] + DAY, zone) + threshold, coverage.first_seen_at)
        return replace(stale, reason=missing, since=since, fix="Run `sellerflow backfill`.")
    return replace(blank, state=State.HEALTHY, last_good=last_good)


def lost_days(blank: Verdict, coverage: Coverage, backfill_window: Window) -> list[Verdict]:
    """A notice of the missing days that are too old to backfill, unless they have all been reported."""
    if not (lost := coverage.newly_lost(backfill_window)):
        return []
    notice = replace(
        blank,
        subject=f"{blank.subject} history",
        state=State.NOTICE,
        reason=f"lost for good: {describe_days(lost)}, now past Amazon's retention or history_days",
        loss=(coverage.source_id, lost[-1]),
        dedup_key=f"lost through {lost[-1]}",
    )
    return [notice]

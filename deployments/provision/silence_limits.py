"""How long each deployment may go without a scheduled run that ends."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta

from prefect.client.schemas.schedules import SCHEDULE_TYPES, CronSchedule, IntervalSchedule

from deployments.provision.changes import Changes
from deployments.provision.scheduled_jobs import Job
from sellerflow.core.durations import format_duration
from sellerflow.settings import Settings
from sellerflow.settings.deployment import SilentAfter
from sellerflow.settings.schedules import Schedules, is_schedule, longest_gap


@dataclass(frozen=True)
class SilenceLimit:
    deployment: str
    limit: timedelta
    schedules: tuple[str, ...]
    any_run: bool
    """Whether unscheduled runs count too. Only if the schedule is stopped, or they would hide that it has broken."""


def silence_limits(
    settings: Settings,
    schedules: Mapping[Job, SCHEDULE_TYPES],
    changes: Changes,
    stopped: Collection[str] = (),
) -> list[SilenceLimit]:
    """A deployment with no schedule, or nothing to do, is left out."""
    by_deployment: dict[str, list[tuple[timedelta, str]]] = {}
    for job, schedule in schedules.items():
        if job.has_work(settings):
            limit = _silence_limit(job, schedule, settings, changes)
            by_deployment.setdefault(job.deployment, []).append((limit, f"{job.key} {_describe(schedule)}"))
    return [
        SilenceLimit(name, min(each)[0], tuple(text for _, text in each), name in stopped)
        for name, each in by_deployment.items()
    ]


def _silence_limit(job: Job, schedule: SCHEDULE_TYPES, settings: Settings, changes: Changes) -> timedelta:
    configured: timedelta = getattr(settings.automations.silent_after, job.threshold)
    default: timedelta = getattr(SilentAfter(), job.threshold)
    usual_gap = longest_gap(getattr(Schedules(), job.key))
    if (gap := _max_gap(schedule)) is None:
        changes.warnings.append(
            f"cannot tell how often {job.key} runs, so it is reported as silent after {format_duration(configured)}. "
            f"automations.silent_after.{job.threshold} sets that"
        )
        return configured
    if gap == usual_gap or default != configured > gap:
        return configured
    # Give this schedule the same margin that the default limit gives the default schedule.
    limit = gap + default - usual_gap
    if configured != default:
        changes.warnings.append(
            f"automations.silent_after.{job.threshold} is no longer than the {format_duration(gap)} that can pass "
            f"between two runs of {job.key}, so {format_duration(limit)} is used"
        )
    return limit


def _max_gap(schedule: SCHEDULE_TYPES) -> timedelta | None:
    if isinstance(schedule, IntervalSchedule):
        return schedule.interval
    if isinstance(schedule, CronSchedule) and is_schedule(schedule.cron):
        return longest_gap(schedule.cron)
    return None


def _describe(schedule: SCHEDULE_TYPES) -> str:
    if isinstance(schedule, CronSchedule):
        return f"at {schedule.cron} ({schedule.timezone or 'UTC'})"
    return f"every {format_duration(gap)}" if (gap := _max_gap(schedule)) else "as set in the UI"

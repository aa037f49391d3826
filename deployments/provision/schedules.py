"""Save the schedules of the settings on the server, keeping what the user edited or paused in the UI."""

from collections.abc import Mapping

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import SCHEDULE_TYPES, CronSchedule

from deployments.provision.changes import Changes
from deployments.provision.last_deploy import LastDeploy
from deployments.provision.scheduled_jobs import JOBS, Job, scheduled_jobs
from sellerflow.settings import Settings
from sellerflow.settings.schedules import OFF, Schedules, is_schedule, runs_every_hour

Deployments = Mapping[str, DeploymentResponse]

_SLUGS = {job.on_plan(free=free).slug for job in JOBS for free in (False, True)}


async def record_legacy_schedules(
    client: PrefectClient, before: Deployments, last_deploy: LastDeploy
) -> None:
    """Record what a release without [schedules] wrote: the default schedules, in the zone that a variable holds."""
    if "schedules" in last_deploy or "automations" not in last_deploy:
        return
    zone = await client.read_variable_by_name("sellerflow_timezone")
    written = last_deploy["schedules"] = {}
    for job in JOBS:
        if zone and job.deployment in before:
            default = CronSchedule(cron=getattr(Schedules(), job.key), timezone=str(zone.value))
            written[job.key] = _as_text(_in_utc_if_hourly(default))
            written[f"{job.key}.deployment"] = str(before[job.deployment].id)


async def provision_schedules(
    client: PrefectClient,
    settings: Settings,
    before: Deployments,
    deployments: Deployments,
    last_deploy: LastDeploy,
    changes: Changes,
    *,
    overwrite: bool,
) -> tuple[dict[Job, SCHEDULE_TYPES], set[str]]:
    """Returns when each job that is not off should run, and the deployments with a schedule that is stopped.

    `before` is the deployments as this deploy found them.
    """
    written = last_deploy.setdefault("schedules", {})
    effective, stopped_deployments = {}, set()
    for job in scheduled_jobs(settings):
        deployment, wanted = deployments[job.deployment], job.schedule(settings)
        # Changing pool.free_plan moves a job to another deployment, and its edit or pause must move too.
        former = job.on_plan(free=not settings.pool.free_plan)
        stored, moved = _find(job, deployments), _find(former, before) if former != job else None
        found = stored or moved

        schedule: SCHEDULE_TYPES | None = wanted
        if not overwrite and _keeps_ui_edit(job, found, wanted, deployment, written):
            schedule = _in_utc_if_hourly(found.schedule) if found else None
            changes.kept.setdefault(f"deployment {job.deployment}", []).append(f"schedules.{job.key}")
        paused = bool(found and not found.active) or bool(moved and before[former.deployment].paused)
        if verb := await _save(client, job, deployment, stored, schedule, active=not paused):
            changes.add(verb, "schedule", job.key)
        if moved and former.deployment in deployments:
            await client.delete_deployment_schedule(deployments[former.deployment].id, moved.id)
        written |= {job.key: _as_text(wanted), f"{job.key}.deployment": str(deployment.id)}

        if not (expected := schedule or wanted):
            continue
        # A schedule that the user deleted is still checked for silence, against the one that they added, if any.
        added = None if schedule else next(iter(_schedules_added_by_user(job, deployment)), None)
        effective[job] = added.schedule if added else expected
        stopped = "paused" if paused or deployment.paused else None if schedule or added else "deleted"
        if stopped and job.has_work(settings):
            stopped_deployments.add(job.deployment)
            changes.warnings.append(
                f"the {job.key} schedule was {stopped} in the UI, so {job.deployment} is reported as silent "
                f'unless something else starts it. To stop it for good, set schedules.{job.key} = "off"'
            )
    return effective, stopped_deployments


def _find(job: Job, deployments: Deployments) -> DeploymentSchedule | None:
    schedules = deployments[job.deployment].schedules if job.deployment in deployments else []
    return next((each for each in schedules if each.slug == job.slug), None)


def _schedules_added_by_user(job: Job, deployment: DeploymentResponse) -> list[DeploymentSchedule]:
    return [
        each for each in deployment.schedules if each.slug not in _SLUGS and each.parameters == job.parameters
    ]


def _as_text(schedule: SCHEDULE_TYPES | None) -> str:
    if isinstance(schedule, CronSchedule):
        return f"{schedule.cron} {schedule.timezone}"
    return "other" if schedule else OFF


def _keeps_ui_edit(
    job: Job,
    found: DeploymentSchedule | None,
    wanted: CronSchedule | None,
    deployment: DeploymentResponse,
    written: Mapping[str, str],
) -> bool:
    """Whether the schedule was changed or deleted in the UI, and its setting has stayed the same since."""
    if not found and written.get(f"{job.key}.deployment") != str(deployment.id):
        return False
    return (
        _as_text(wanted)
        == written.get(job.key)
        != _as_text(_in_utc_if_hourly(found.schedule) if found else None)
    )


def _in_utc_if_hourly(schedule: SCHEDULE_TYPES) -> SCHEDULE_TYPES:
    if isinstance(schedule, CronSchedule) and is_schedule(schedule.cron) and runs_every_hour(schedule.cron):
        return schedule.model_copy(update={"timezone": "UTC"})
    return schedule


async def _save(
    client: PrefectClient,
    job: Job,
    deployment: DeploymentResponse,
    stored: DeploymentSchedule | None,
    schedule: SCHEDULE_TYPES | None,
    *,
    active: bool,
) -> str | None:
    """Create, update or remove the schedule. Returns the verb for what was done, if anything."""
    if stored and not schedule:
        await client.delete_deployment_schedule(deployment.id, stored.id)
        return "Removed"
    if schedule and not stored:
        new = DeploymentScheduleCreate(
            schedule=schedule, slug=job.slug, active=active, parameters=dict(job.parameters)
        )
        await client.create_deployment_schedules(deployment.id, [new])
        return "Created"
    if stored and stored.schedule != schedule:
        await client.update_deployment_schedule(deployment.id, stored.id, schedule=schedule)
        return "Updated"
    return None

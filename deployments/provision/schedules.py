"""Save the schedules of the settings on the server, keeping what the user edited or paused in the UI."""

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import SCHEDULE_TYPES, CronSchedule

from deployments.provision.deployments import Deploy, Deployments
from deployments.provision.scheduled_jobs import JOBS, Job, scheduled_jobs
from sellerflow.settings.schedules import OFF, Schedules, is_schedule, runs_every_hour

_SLUGS = {job.on_plan(free=free).slug for job in JOBS for free in (False, True)}


async def record_legacy_schedules(deploy: Deploy, before: Deployments) -> None:
    """Record what a release without [schedules] wrote: the default schedules, in the zone that a variable holds."""
    if "schedules" in deploy.last_deploy or "automations" not in deploy.last_deploy:
        return
    zone = await deploy.client.read_variable_by_name("sellerflow_timezone")
    written = deploy.last_deploy["schedules"] = {}
    for job in JOBS:
        if zone and job.deployment in before:
            default = CronSchedule(cron=getattr(Schedules(), job.key), timezone=str(zone.value))
            written[job.key] = _as_text(_in_utc_if_hourly(default))
            written[f"{job.key}.deployment"] = str(before[job.deployment].id)


async def provision_schedules(
    deploy: Deploy, before: Deployments, deployments: Deployments
) -> tuple[dict[Job, SCHEDULE_TYPES], set[str]]:
    """Returns when each job that is not off should run, and the deployments with a schedule that is stopped.

    `before` is the deployments as this deploy found them.
    """
    client, settings, changes = deploy.client, deploy.settings, deploy.changes
    written = deploy.last_deploy.setdefault("schedules", {})
    effective, stopped_deployments = {}, set()
    for job in scheduled_jobs(settings):
        deployment, wanted = deployments[job.deployment], job.schedule(settings)
        # Changing pool.free_plan moves a job to another deployment, and its edit or pause must move too.
        former = job.on_plan(free=not settings.pool.free_plan)
        stored, moved = _find(job, deployments), _find(former, before) if former != job else None
        found = stored or moved

        schedule: SCHEDULE_TYPES | None = wanted
        in_ui = _in_utc_if_hourly(found.schedule) if found else None
        # A missing schedule counts as deleted only if the last deploy put it on this very deployment.
        edited = written.get(job.key) != _as_text(in_ui) and (
            found or written.get(f"{job.key}.deployment") == str(deployment.id)
        )
        # An edit in the UI is kept for as long as its setting stays the same.
        if edited and written.get(job.key) == _as_text(wanted) and not deploy.overwrite:
            schedule = in_ui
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
        by_user = (s for s in deployment.schedules if s.slug not in _SLUGS and s.parameters == job.parameters)
        added = None if schedule else next(by_user, None)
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


def _as_text(schedule: SCHEDULE_TYPES | None) -> str:
    if isinstance(schedule, CronSchedule):
        return f"{schedule.cron} {schedule.timezone}"
    return "other" if schedule else OFF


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

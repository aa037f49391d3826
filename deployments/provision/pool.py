"""The work pool, and its workers."""

from datetime import UTC, datetime, timedelta

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import WorkPoolCreate, WorkPoolUpdate
from prefect.client.schemas.objects import DeploymentStatus, WorkerStatus, WorkPool
from prefect.exceptions import ObjectNotFound
from prefect.workers.utilities import get_default_base_job_template_for_infrastructure_type

from blocks.client import prefect_client
from deployments.provision.changes import Changes
from sellerflow.errors import SettingsError
from sellerflow.settings import Settings

_MAX_MISSED_HEARTBEATS = 3


async def _read_pool(client: PrefectClient, name: str) -> WorkPool | None:
    try:
        return await client.read_work_pool(name)
    except ObjectNotFound:
        return None


async def check_pool(client: PrefectClient, settings: Settings) -> None:
    """Refuse a pool that could not run the flows."""
    wanted = settings.pool
    if wanted.run_per_account and settings.run_per_account_fault:
        raise SettingsError(settings.run_per_account_fault)
    if wanted.free_plan:
        return
    if wanted.name.lower().startswith("prefect"):
        raise SettingsError('pool.name: Prefect keeps names that start with "prefect" for itself')
    if wanted.type != "process" and not settings.database_url:
        raise SettingsError(
            f"database_url: required with pool.type {wanted.type}, whose runs cannot reach a private Postgres"
        )
    if (pool := await _read_pool(client, wanted.name)) and pool.type != wanted.type:
        raise SettingsError(
            f"pool.type: the pool {wanted.name} exists with type {pool.type}, and a pool cannot change its type. "
            "Choose another pool.name, or delete that pool"
        )


async def provision_pool(client: PrefectClient, settings: Settings, changes: Changes) -> None:
    await check_pool(client, settings)
    wanted = settings.pool
    if wanted.free_plan:
        return
    pool = await _read_pool(client, wanted.name)
    template = (
        pool.base_job_template
        if pool
        else await get_default_base_job_template_for_infrastructure_type(wanted.type)
    )
    if template is None:
        raise SettingsError(f"pool.type: Prefect knows no {wanted.type}. Use process, docker or kubernetes")
    image = template.get("variables", {}).get("properties", {}).get("image")
    if wanted.image and image is None:
        raise SettingsError(f"pool.image: a pool of type {wanted.type} starts no containers")
    if image is not None and not (wanted.image or image.get("default")):
        raise SettingsError(f"pool.image: required with pool.type {wanted.type}")
    new_image = wanted.image and image.get("default") != wanted.image
    if new_image:
        image["default"] = wanted.image
    if not pool:
        await client.create_work_pool(
            WorkPoolCreate(name=wanted.name, type=wanted.type, base_job_template=template)
        )
        changes.add("Created", "work pool", wanted.name)
    elif new_image:
        await client.update_work_pool(wanted.name, WorkPoolUpdate(base_job_template=template))
        changes.add("Updated", "work pool", wanted.name)


async def live_workers(pool: str) -> list[str] | None:
    """The names of the pool's workers that are alive, or None if the server has no such pool."""
    async with prefect_client() as client:
        if not await _read_pool(client, pool):
            return None
        workers = await client.read_workers_for_work_pool(pool)
    now = datetime.now(UTC)
    return [
        worker.name
        for worker in workers
        if worker.status is WorkerStatus.ONLINE
        and worker.last_heartbeat_time
        and now - worker.last_heartbeat_time
        < timedelta(seconds=worker.heartbeat_interval_seconds or 30) * _MAX_MISSED_HEARTBEATS
    ]


async def is_served() -> bool:
    """Whether `sellerflow deploy --serve`, which replaces a worker on the free plan, is polling for runs."""
    async with prefect_client() as client:
        try:
            return (await client.read_deployment_by_name("feeds/feeds-send")).status is DeploymentStatus.READY
        except ObjectNotFound:
            return False

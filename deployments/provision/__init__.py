"""Bring a Prefect server in line with the settings. Importing this imports Prefect."""

from blocks.channels import channel_block
from blocks.client import prefect_client
from deployments.provision.automations import provision_automations
from deployments.provision.catalog import provision_deployments, read_deployments
from deployments.provision.changes import Changes
from deployments.provision.documents import provision_blocks
from deployments.provision.last_deploy import open_last_deploy
from deployments.provision.limits import provision_limits
from deployments.provision.plans import naming_plan_limits
from deployments.provision.pool import check_pool, provision_pool
from deployments.provision.renames import follow_renames
from deployments.provision.schedules import provision_schedules, record_released_schedules
from deployments.provision.schemas import protect_source_connectors
from deployments.provision.silences import silences
from sellerflow.settings import Settings

_DEADLINE_SECONDS = 600


async def provision(settings: Settings, changes: Changes, *, overwrite: bool) -> Settings:
    """Create or update all that differs. Returns the settings that runs will see, edits in the UI included."""
    for url in settings.alerts.urls:
        channel_block(url)
    async with prefect_client(_DEADLINE_SECONDS) as client:
        await follow_renames(client, settings, changes)
    async with (
        prefect_client(_DEADLINE_SECONDS) as client,
        naming_plan_limits(settings),
        open_last_deploy(client) as ledger,
    ):
        await check_pool(client, settings)
        settings, channels = await provision_blocks(client, settings, ledger, changes, overwrite=overwrite)
        await protect_source_connectors(client, settings, changes)
        await provision_pool(client, settings, changes)
        await provision_limits(client, settings, changes, overwrite=overwrite)
        before = await read_deployments(client)
        await record_released_schedules(client, before, ledger)
        deployments = await provision_deployments(
            client, settings, before, ledger, changes, overwrite=overwrite
        )
        schedules, stopped = await provision_schedules(
            client, settings, before, deployments, ledger, changes, overwrite=overwrite
        )
        watched = silences(settings, schedules, changes, stopped)
        await provision_automations(
            client, settings, deployments, watched, channels, ledger, changes, overwrite=overwrite
        )
    return settings

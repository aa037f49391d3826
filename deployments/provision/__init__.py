"""Bring a Prefect server in line with the settings. Importing this imports Prefect."""

from blocks.channels import channel_block
from blocks.client import prefect_client
from deployments.provision.automations import provision_automations
from deployments.provision.changes import Changes
from deployments.provision.deployments import Deploy, provision_deployments, read_deployments
from deployments.provision.documents import provision_blocks
from deployments.provision.last_deploy import open_last_deploy
from deployments.provision.limits import provision_limits
from deployments.provision.plan_limits import explain_plan_refusals
from deployments.provision.pool import check_pool, provision_pool
from deployments.provision.renames import finish_renames
from deployments.provision.schedules import provision_schedules, record_legacy_schedules
from deployments.provision.schemas import protect_source_connectors
from deployments.provision.silence_limits import silence_limits
from sellerflow.settings import Settings

_DEADLINE_SECONDS = 600


async def provision(settings: Settings, changes: Changes, *, overwrite: bool) -> Settings:
    """Create or update all that differs. Returns the settings that runs will see, edits in the UI included."""
    for url in settings.alerts.urls:
        channel_block(url)
    async with prefect_client(_DEADLINE_SECONDS) as client:
        await finish_renames(client, settings, changes)
    async with (
        prefect_client(_DEADLINE_SECONDS) as client,
        explain_plan_refusals(settings),
        open_last_deploy(client) as last_deploy,
    ):
        await check_pool(client, settings)  # Before any block is written.
        settings, channels = await provision_blocks(
            client, settings, last_deploy, changes, overwrite=overwrite
        )
        await protect_source_connectors(client, settings, changes)
        await provision_pool(client, settings, changes)
        await provision_limits(client, settings, changes, overwrite=overwrite)
        deploy = Deploy(client, settings, last_deploy, changes, overwrite)
        before = await read_deployments(client)
        await record_legacy_schedules(deploy, before)
        deployments = await provision_deployments(deploy, before)
        schedules, stopped = await provision_schedules(deploy, before, deployments)
        limits = silence_limits(settings, schedules, changes, stopped)
        await provision_automations(deploy, deployments, limits, channels)
    return settings

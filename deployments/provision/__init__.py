"""Bring a Prefect server in line with the settings. Importing this imports Prefect."""

from prefect import get_client

from blocks.burst_limit import provision_burst_limit
from blocks.channels import channel_block
from deployments.provision.automations import provision_automations
from deployments.provision.catalog import provision_deployments
from deployments.provision.changes import Changes
from deployments.provision.documents import provision_blocks
from deployments.provision.ledger import open_ledger
from deployments.provision.pool import check_pool, provision_pool
from deployments.provision.schemas import protect_source_connectors
from sellerflow.feeds.accounts import feed_accounts
from sellerflow.feeds.ceiling import limit_name
from sellerflow.settings import Settings


async def provision(settings: Settings, changes: Changes, *, overwrite: bool) -> Settings:
    """Create or update all that differs. Returns the settings that runs will see, edits in the UI included."""
    for url in settings.alerts.urls:
        channel_block(url)
    async with get_client() as client, open_ledger(client) as ledger:
        await check_pool(client, settings)
        settings, channels = await provision_blocks(client, settings, ledger, changes, overwrite=overwrite)
        await protect_source_connectors(client, settings, changes)
        await provision_pool(client, settings, changes)
        for account in feed_accounts(settings):
            if await provision_burst_limit(client, account, settings.feeds):
                changes.note("Set", "limit", limit_name(account))
        deployments = await provision_deployments(client, settings, ledger, changes, overwrite=overwrite)
        await provision_automations(
            client, settings, deployments, channels, ledger, changes, overwrite=overwrite
        )
    return settings

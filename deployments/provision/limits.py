"""The burst limit of each account that has feeds."""

from prefect.client.orchestration import PrefectClient

from deployments.provision.changes import Changes
from flows.support.burst_limit import Ceiling, provision_burst_limit, read_ceiling
from sellerflow.feeds.model.accounts import feed_accounts
from sellerflow.feeds.send.ceiling import limit_name
from sellerflow.settings import Settings


async def provision_limits(
    client: PrefectClient, settings: Settings, changes: Changes, *, overwrite: bool
) -> None:
    for account in feed_accounts(settings):
        if await provision_burst_limit(
            client,
            account,
            settings.feeds,
            marketplaces=len(settings.accounts[account].marketplaces),
            overwrite=overwrite,
            warn=changes.warnings.append,
        ):
            changes.add("Set", "limit", limit_name(account))
        if (ceiling := await read_ceiling(client, account)) and not ceiling.matches(
            Ceiling.of(settings.feeds)
        ):
            changes.kept[f"the limit {limit_name(account)}"] = [str(ceiling)]

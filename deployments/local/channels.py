"""Messages that a command sends by itself, with no flow and no Prefect server."""

from deployments.output import terminal
from deployments.server.environment import prepare_prefect
from sellerflow.alerts.channels import Channel, configured_channels, record_delivery
from sellerflow.alerts.database_down import alert_database_down
from sellerflow.alerts.delivery import failure_of
from sellerflow.alerts.messages import plain_message
from sellerflow.core.clock import Clock
from sellerflow.errors import SellerflowError, SettingsError, WarehouseError, WarehouseUnavailable
from sellerflow.runtime import open_runtime
from sellerflow.settings import Settings


async def prove_channels(settings: Settings) -> bool:
    """Send a test message to each channel, and return whether all took it."""
    if not (channels := configured_channels(settings)):
        raise SettingsError(
            "alerts.urls: no alert channel is set. Add a Slack or Discord webhook, or an Apprise URL"
        )
    prepare_prefect(settings)
    from blocks.channels import channel_block, send

    for channel in channels:
        channel_block(channel.url)
    message = plain_message("test message", "Alerts will arrive here.")
    errors: dict[Channel, str] = {}
    for channel in channels:
        errors[channel] = await failure_of(send(channel, message))
        if errors[channel]:
            terminal.complain(f"{channel} did not take the message: {errors[channel]}")
        else:
            terminal.show(f"Delivered to {channel}.", "green")
    try:
        async with open_runtime(settings) as runtime:
            for channel, error in errors.items():
                await record_delivery(runtime.warehouse, channel, error, runtime.clock.now())
    except (WarehouseUnavailable, WarehouseError) as error:
        terminal.warn(f"`status` will not show this result: {error}")
    return not any(errors.values())


async def alert_without_database(settings: Settings, error: SellerflowError) -> None:
    """Call it after `prepare_prefect`."""
    if not settings.alerts.urls:
        return
    from blocks.channels import send

    for failure in await alert_database_down(settings, error, send, Clock().now()):
        terminal.complain(failure)

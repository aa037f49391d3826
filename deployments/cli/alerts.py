"""The `sellerflow alerts` commands."""

import typer

from deployments.output import terminal
from sellerflow.errors import SettingsError, WarehouseFailure

app = typer.Typer(
    help="Prove that alerts arrive.", epilog="Example: sellerflow alerts test", no_args_is_help=True
)


@app.command("test", epilog="Example: sellerflow alerts test")
def test() -> None:
    """Send a message to every channel. Exits 1, naming any that refuses."""
    import asyncio

    raise typer.Exit(0 if asyncio.run(_send_test_messages()) else 1)


async def _send_test_messages() -> bool:
    """Send a test message to each channel, and return whether all took it."""
    from deployments.server.environment import prepare_prefect
    from sellerflow.alerts.channels import Channel, configured_channels, record_delivery
    from sellerflow.alerts.delivery import failure_of
    from sellerflow.alerts.messages import plain_message
    from sellerflow.runtime import open_runtime
    from sellerflow.settings import load_settings

    settings = load_settings()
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
            terminal.show_error(f"{channel} did not take the message: {errors[channel]}")
        else:
            terminal.show(f"Delivered to {channel}.", "green")
    try:
        async with open_runtime(settings) as runtime:
            for channel, error in errors.items():
                await record_delivery(runtime.warehouse, channel, error, runtime.clock.now())
    except WarehouseFailure as error:
        terminal.warn(f"`status` will not show this result: {error}")
    return not any(errors.values())

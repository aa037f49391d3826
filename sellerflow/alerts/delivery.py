"""Send a message to a channel, and ping the heartbeat. URLs are secrets, so no error from here shows one."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta

from sellerflow.alerts.channels import Channel
from sellerflow.alerts.messages import Message
from sellerflow.core.durations import format_duration
from sellerflow.errors import SellerflowError, error_message
from sellerflow.runtime import Runtime

Send = Callable[[Channel, Message], Awaitable[None]]
"""Returns once the channel has accepted the message, and raises otherwise."""

SEND_TIMEOUT = timedelta(seconds=30)


class NotDelivered(SellerflowError):
    """A channel did not accept a message."""


async def failure_of(delivery: Awaitable[None], timeout: timedelta = SEND_TIMEOUT) -> str:
    """Await a delivery and return its error, or "". It never raises, so one channel cannot stop the others."""
    try:
        await asyncio.wait_for(delivery, timeout.total_seconds())
    except TimeoutError:
        return f"no answer within {format_duration(timeout)}"
    except Exception as error:
        return error_message(error)
    return ""


async def ping_heartbeat(runtime: Runtime) -> None:
    import httpx  # Imported here to keep `status` quick.

    if not (url := runtime.settings.alerts.heartbeat_url):
        return
    try:
        async with runtime.http.stream("GET", url.get_secret_value(), follow_redirects=True) as response:
            if not response.is_success:
                raise NotDelivered(f"it answered {response.status_code}")
    except httpx.HTTPError as error:
        raise NotDelivered(f"it could not be reached ({type(error).__name__})") from None

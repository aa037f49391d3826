"""The one alert that cannot keep its state in Postgres: that Postgres is down."""

import os
from datetime import datetime

from sellerflow.errors import SellerflowError
from sellerflow.health.channels import configured_channels
from sellerflow.health.delivery import Send, failure_of
from sellerflow.health.messages import plain_message
from sellerflow.health.news import DAILY
from sellerflow.settings import Settings


async def tell_of_blackout(
    settings: Settings, error: SellerflowError, send: Send, now: datetime
) -> list[str]:
    """Tell each channel, at most daily. Returns a line for each that did not take the message."""
    message = plain_message("the database is down", f"Nothing is loaded or judged, because {error}.")
    failures = []
    for channel in configured_channels(settings):
        marker = settings.home / f"database-down-{channel.fingerprint}"
        if marker.exists() and now.timestamp() - marker.stat().st_mtime < DAILY.total_seconds():
            continue
        if failure := await failure_of(send(channel, message)):
            failures.append(f"{channel} did not take the alert: {failure}")
        else:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            marker.touch()
            os.utime(marker, (now.timestamp(), now.timestamp()))
    return failures

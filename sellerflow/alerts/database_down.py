"""The alert that Postgres cannot be used. Marker files record that it was sent, since the database cannot."""

import hashlib
import os
from contextlib import suppress
from datetime import datetime

from sellerflow.alerts.channels import configured_channels
from sellerflow.alerts.delivery import Send, failure_of
from sellerflow.alerts.messages import plain_message
from sellerflow.alerts.pending import DAILY
from sellerflow.errors import SellerflowError, WarehouseError, WarehouseFailure
from sellerflow.settings import Settings
from sellerflow.warehouse.driver_errors import DatabaseBusy


async def alert_database_down(
    settings: Settings, error: SellerflowError, send: Send, now: datetime
) -> list[str]:
    """Alert each channel, at most once a day for each cause. Returns a line for each channel that failed."""
    is_up = isinstance(error, WarehouseError | DatabaseBusy)
    title = "the database cannot be used" if is_up else "the database is down"
    message = plain_message(title, f"Nothing is loaded, sent or judged, because {error}.")
    # The cause is identified by our fix, because the server's message can differ from one attempt to the next.
    fix = error.fix if isinstance(error, WarehouseFailure) else ""
    cause = hashlib.sha256(f"{title}{fix}".encode()).hexdigest()[:8]
    failures = []
    for channel in configured_channels(settings):
        marker = settings.home / f"database-down-{channel.fingerprint}-{cause}"
        if marker.exists() and now.timestamp() - marker.stat().st_mtime < DAILY.total_seconds():
            continue
        if failure := await failure_of(send(channel, message)):
            failures.append(f"{channel} did not take the alert: {failure}")
            continue
        # The cause may be that this very disk is full, and the other channels must still get the alert.
        with suppress(OSError):
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            marker.touch()
            os.utime(marker, (now.timestamp(), now.timestamp()))
    return failures

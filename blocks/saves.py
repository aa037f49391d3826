"""What earlier saves of the account blocks held, which the server's events tell."""

import logging
from datetime import UTC, datetime, timedelta

from blocks.client import prefect_client
from blocks.forms import ACCOUNT
from blocks.stored import account_name

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5
"""Seconds."""
_LOOK_BACK = timedelta(days=7)


async def last_stops() -> dict[str, datetime]:
    """When each account was last saved as shadow or off.

    A form that was left open can undo that before any run has seen it. A run goes on without this if it must.
    """
    saves = {
        "occurred": {"since": (datetime.now(UTC) - _LOOK_BACK).isoformat()},
        "event": {"name": ["prefect.block-document.created", "prefect.block-document.updated"]},
        "related": {"labels": {"prefect.resource.name": ACCOUNT.block.get_block_type_name()}},
        "order": "DESC",
    }
    try:
        async with prefect_client(_TIMEOUT_SECONDS) as client:
            answer = await client.request("POST", "/events/filter", json={"filter": saves})
        return {
            account_name(event["payload"]["name"]): datetime.fromisoformat(event["occurred"])
            for event in reversed(answer.json()["events"])
            if event["payload"]["data"].get("feed_mode") in ("shadow", "off")
        }
    except Exception as error:
        log.warning("Prefect did not list the saves of the account blocks (%s)", type(error).__name__)
        return {}

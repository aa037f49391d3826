"""Read earlier saves of the account blocks from the Prefect server's events."""

from datetime import UTC, datetime, timedelta

from blocks import log
from blocks.client import prefect_client
from blocks.forms import ACCOUNT
from blocks.stored import account_name

_TIMEOUT_SECONDS = 5
_LOOK_BACK = timedelta(days=7)


async def last_stop_times() -> dict[str, datetime]:
    """When each account was last saved with feed_mode shadow or off. Empty if the server does not say.

    Saving a form that was left open can make the account live again before any run has seen the stop.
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

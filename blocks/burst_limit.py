"""The burst ceiling as Prefect counts it: a global concurrency limit with slot decay, one an account."""

import asyncio
import logging
import math
from contextlib import suppress

import httpx
from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitCreate, GlobalConcurrencyLimitUpdate
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound

from sellerflow.counters import CannotCount
from sellerflow.feeds.ceiling import limit_name
from sellerflow.settings.feeds import FeedSettings

log = logging.getLogger(__name__)

_ANSWER_WITHIN = 10
"""Seconds. Prefect's client would go on retrying a dead server for a minute."""


async def provision_burst_limit(client: PrefectClient, account: str, settings: FeedSettings) -> bool:
    """Create an account's limit, or bring its numbers to the settings'. Return whether anything changed."""
    name, limit = limit_name(account), settings.burst_limit
    decay = limit / settings.burst_period.total_seconds()
    try:
        found = await client.read_global_concurrency_limit_by_name(name)
    except ObjectNotFound:
        with suppress(ObjectAlreadyExists):
            await client.create_global_concurrency_limit(
                GlobalConcurrencyLimitCreate(name=name, limit=limit, slot_decay_per_second=decay)
            )
        return True
    if found.limit == limit and math.isclose(found.slot_decay_per_second, decay):
        return False
    await client.update_global_concurrency_limit(
        name, GlobalConcurrencyLimitUpdate(limit=limit, slot_decay_per_second=decay)
    )
    return True


async def claim_burst_slot(settings: FeedSettings, account: str) -> bool:
    """Take one slot, which only time gives back, and say whether there was one.

    Raises:
        CannotCount: if the server does not answer, or the limit has been switched off.
    """
    name = limit_name(account)
    try:
        async with asyncio.timeout(_ANSWER_WITHIN), get_client() as client:
            await provision_burst_limit(client, account, settings)
            claimed = (await client.increment_concurrency_slots([name], 1, "rate_limit")).json()
        # A limit that is missing or inactive answers 200 too.
        if any(limit.get("active", True) for limit in claimed):
            return True
        cause = "it is inactive"
    except httpx.HTTPStatusError as error:
        if error.response.status_code == httpx.codes.LOCKED:
            return False
        cause = f"the server answered {error.response.status_code}"
    except Exception as error:
        cause = type(error).__name__
    log.warning("Prefect's limit %s cannot count (%s)", name, cause)
    raise CannotCount(cause)

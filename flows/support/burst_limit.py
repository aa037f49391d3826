"""Each account's burst ceiling, as a Prefect global concurrency limit with slot decay.

A Prefect variable of the same name records the numbers that the settings last gave the limit. If the settings differ
from that record, they have changed and replace the limit. Otherwise an edit of the limit in the UI is kept.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import httpx
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitCreate, GlobalConcurrencyLimitUpdate
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound

from blocks import log
from blocks.client import prefect_client, set_variable
from sellerflow.core.counters import CounterUnavailable
from sellerflow.feeds.send.ceiling import limit_name
from sellerflow.settings.feeds import FeedSettings

_TIMEOUT_SECONDS = 10


class Ceiling(NamedTuple):
    limit: int
    slot_decay_per_second: float

    @classmethod
    def of(cls, settings: FeedSettings) -> "Ceiling":
        return cls(settings.burst_limit, settings.burst_limit / settings.burst_period.total_seconds())

    def matches(self, other: "Ceiling") -> bool:
        return all(map(math.isclose, self, other))

    def __str__(self) -> str:
        return f"{self.limit} feeds at once and {self.slot_decay_per_second * 60:.3g} more a minute"


async def read_ceiling(client: PrefectClient, account: str) -> Ceiling | None:
    try:
        found = await client.read_global_concurrency_limit_by_name(limit_name(account))
    except ObjectNotFound:
        return None
    return Ceiling(found.limit, found.slot_decay_per_second)


async def provision_burst_limit(
    client: PrefectClient,
    account: str,
    settings: FeedSettings,
    *,
    marketplaces: int = 1,
    overwrite: bool = False,
    warn: Callable[[str], None] = log.warning,
) -> bool:
    """Create an account's limit, or update it after a change in the settings. Return whether it changed.

    `warn` is called with a warning for each edit in the UI that cannot be kept.
    """
    name, wanted = limit_name(account), Ceiling.of(settings)
    found, record = await read_ceiling(client, account), await client.read_variable_by_name(name)
    settings_changed = not record or record.value != wanted._asdict()
    if found and not (settings_changed or overwrite):
        ceiling = _correct_edit(name, found, wanted, marketplaces, warn)
    else:
        ceiling = wanted
        if found and record and not (overwrite or found.matches(wanted) or record.value == found._asdict()):
            warn(
                f"the limit {name} was edited in the UI, and is now {wanted}, "
                "because feeds.burst_limit or feeds.burst_period has changed since"
            )
    changed = not (found and found.matches(ceiling))
    with suppress(ObjectAlreadyExists):
        if not found:
            await client.create_global_concurrency_limit(
                GlobalConcurrencyLimitCreate(name=name, **ceiling._asdict())
            )
        elif changed:
            await client.update_global_concurrency_limit(
                name, GlobalConcurrencyLimitUpdate(**ceiling._asdict())
            )
        # Saved last. Otherwise a crash before the limit's update would make its old numbers look like an edit.
        if settings_changed:
            await set_variable(client, name, wanted._asdict())
    return changed


def _correct_edit(
    name: str, edited: Ceiling, wanted: Ceiling, marketplaces: int, warn: Callable[[str], None]
) -> Ceiling:
    """Correct an edited limit that would keep some marketplace from ever sending."""
    if edited.limit < marketplaces:
        warn(
            f"the limit {name} was raised from {edited.limit} to {marketplaces}, a feed for each marketplace, "
            "so that none starves. To send more slowly, lower feeds.quota_limit. To stop, run feeds-pause"
        )
    if not edited.slot_decay_per_second:
        warn(
            f"the limit {name} had no slot decay, so no slot would come back. "
            "It has that of feeds.burst_limit and feeds.burst_period again"
        )
    return Ceiling(
        max(edited.limit, marketplaces), edited.slot_decay_per_second or wanted.slot_decay_per_second
    )


async def claim_burst_slot(settings: FeedSettings, account: str, *, marketplaces: int = 1) -> bool:
    """Take a slot, and return whether one was free. It is never released: slot decay frees it.

    Raises:
        CounterUnavailable: if the server does not answer, or the limit has been switched off.
    """
    name = limit_name(account)
    try:
        async with prefect_client(_TIMEOUT_SECONDS) as client:
            await provision_burst_limit(client, account, settings, marketplaces=marketplaces)
            claimed = (await client.increment_concurrency_slots([name], 1, "rate_limit")).json()
        # The server also answers 200 for a limit that is missing or inactive.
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
    raise CounterUnavailable(cause)

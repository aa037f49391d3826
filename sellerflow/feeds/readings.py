"""Ask Amazon what it shows for some SKUs, in the form in which the warehouse takes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sellerflow.amazon.listings import SKUS_A_SEARCH, Listing, read_listings
from sellerflow.amazon.sp_api import SpApi
from sellerflow.errors import AnswerLost, Throttled, Unreachable
from sellerflow.runtime import Runtime

_ATTEMPTS = 4


@dataclass(frozen=True)
class Reading:
    asked_at: datetime
    listings: dict[str, Listing | None]
    """None for a SKU that the marketplace does not list."""


def batches(skus: Sequence[str]) -> list[Sequence[str]]:
    return [skus[start : start + SKUS_A_SEARCH] for start in range(0, len(skus), SKUS_A_SEARCH)]


async def read(runtime: Runtime, api: SpApi, marketplace: str, skus: Sequence[str]) -> Reading:
    asked_at = runtime.clock.now()
    found = await read_listings(api, marketplace, skus)
    return Reading(asked_at, {sku: found.get(sku) for sku in skus})


async def read_patiently(runtime: Runtime, api: SpApi, marketplace: str, skus: Sequence[str]) -> Reading:
    for attempt in range(1, _ATTEMPTS):
        try:
            return await read(runtime, api, marketplace, skus)
        except (Throttled, Unreachable, AnswerLost):
            await runtime.clock.sleep(runtime.settings.feeds.poll_interval * attempt / 10)
    return await read(runtime, api, marketplace, skus)


def as_row(sku: str, listing: Listing | None) -> dict[str, object]:
    return {"sku": sku, "listed": listing is not None, **(vars(listing) if listing else {})}

"""Ask Amazon what it shows for some SKUs, in the form in which the warehouse takes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from sellerflow.amazon.listings import SKUS_PER_SEARCH, Listing, read_listings
from sellerflow.amazon.sp_api import SpApi
from sellerflow.errors import AnswerLost, Throttled, Unreachable
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.messages import CORE_FIELD, OPTIONAL_FIELDS, SALE, Json
from sellerflow.runtime import Runtime

_MAX_ATTEMPTS = 4


@dataclass(frozen=True)
class Reading:
    asked_at: datetime
    listings: dict[str, Listing | None]
    """None for a SKU that the marketplace does not list."""


def search_groups(skus: Sequence[str]) -> list[Sequence[str]]:
    return [skus[start : start + SKUS_PER_SEARCH] for start in range(0, len(skus), SKUS_PER_SEARCH)]


async def read(runtime: Runtime, api: SpApi, marketplace: str, skus: Sequence[str]) -> Reading:
    asked_at = runtime.clock.now()
    found = await read_listings(api, marketplace, skus)
    return Reading(asked_at, {sku: found.get(sku) for sku in skus})


async def read_with_retries(runtime: Runtime, api: SpApi, marketplace: str, skus: Sequence[str]) -> Reading:
    for attempt in range(1, _MAX_ATTEMPTS):
        try:
            return await read(runtime, api, marketplace, skus)
        except (Throttled, Unreachable, AnswerLost):
            await runtime.clock.sleep(runtime.settings.feeds.poll_interval * attempt / 10)
    return await read(runtime, api, marketplace, skus)


def as_row(sku: str, listing: Listing | None) -> dict[str, object]:
    row: dict[str, object] = {"sku": sku, "listed": listing is not None}
    if listing is None:
        return row
    facts = {"price": listing.price, "quantity": listing.quantity, "fba": listing.fba}
    return row | facts | {"offer": live_values(listing, "price"), "stock": live_values(listing, "inventory")}


def live_values(listing: Listing, kind: Kind) -> Json:
    """What Amazon shows of one kind, named and spelled as wanted values are."""
    values = {"price": listing.price and str(listing.price), "quantity": listing.quantity, **listing.terms}
    try:
        for name in ("sale_start", "sale_end"):
            moment = datetime.fromisoformat(values[name])
            values[name] = (moment if moment.tzinfo else moment.date()).isoformat()
    except (KeyError, ValueError):
        # A sale cannot be sent again without its dates.
        values |= dict.fromkeys(SALE)
    names = [CORE_FIELD[kind], *chain(*OPTIONAL_FIELDS[kind])]
    return {name: values[name] for name in names if values.get(name) is not None}

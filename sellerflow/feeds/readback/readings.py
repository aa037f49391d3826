"""Ask Amazon what it shows for some SKUs, and turn the answers into rows for the database."""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain, count

from sellerflow.amazon.listings import SKUS_PER_SEARCH, Listing, read_listings
from sellerflow.amazon.sp_api import SpApi
from sellerflow.errors import AnswerLost, Throttled, Unreachable
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.messages import CORE_FIELD, OPTIONAL_FIELDS, SALE, Json
from sellerflow.runtime import Runtime

RETRIES = 3


def search_groups(skus: Sequence[str]) -> list[Sequence[str]]:
    return [skus[start : start + SKUS_PER_SEARCH] for start in range(0, len(skus), SKUS_PER_SEARCH)]


async def read(
    runtime: Runtime, api: SpApi, marketplace: str, skus: Sequence[str], retries: int = RETRIES
) -> tuple[datetime, dict[str, Listing | None]]:
    """When Amazon was asked, and each SKU's listing. That is None if the marketplace does not list it."""
    for attempt in count(1):
        asked_at = runtime.clock.now()
        try:
            found = await read_listings(api, marketplace, skus)
            break
        except (Throttled, Unreachable, AnswerLost):
            if attempt > retries:
                raise
            await runtime.clock.sleep(runtime.settings.feeds.poll_interval * attempt / 10)
    return asked_at, {sku: found.get(sku) for sku in skus}


def as_row(sku: str, listing: Listing | None) -> dict[str, object]:
    row: dict[str, object] = {"sku": sku, "listed": listing is not None}
    if listing is None:
        return row
    facts = {"price": listing.price, "quantity": listing.quantity, "fba": listing.fba}
    return row | facts | {"offer": live_values(listing, "price"), "stock": live_values(listing, "inventory")}


def live_values(listing: Listing, kind: Kind) -> Json:
    """The stock or prices that Amazon shows, with the names and formats of wanted values."""
    values = {"price": listing.price and str(listing.price), "quantity": listing.quantity, **listing.terms}
    try:
        for name in ("sale_start", "sale_end"):
            moment = datetime.fromisoformat(values[name])
            values[name] = (moment if moment.tzinfo else moment.date()).isoformat()
    except (KeyError, ValueError):
        # Ignore a sale whose dates are unreadable, since we could not send it again.
        values |= dict.fromkeys(SALE)
    names = [CORE_FIELD[kind], *chain(*OPTIONAL_FIELDS[kind])]
    return {name: values[name] for name in names if values.get(name) is not None}

"""The Sellers API (v1): where an account sells."""

import msgspec

from sellerflow.amazon.rates import Operation
from sellerflow.amazon.sp_api import SpApi
from sellerflow.core.marketplaces import MARKETPLACES

_PARTICIPATIONS = Operation("getMarketplaceParticipations", 0.016, 15)
_PATH = "/sellers/v1/marketplaceParticipations"


class _Marketplace(msgspec.Struct):
    id: str


class _Participation(msgspec.Struct, rename="camel"):
    is_participating: bool


class _Entry(msgspec.Struct):
    marketplace: _Marketplace
    participation: _Participation


class _Answer(msgspec.Struct):
    payload: list[_Entry]


async def read_marketplaces(api: SpApi) -> set[str]:
    """The country codes where the seller sells. Amazon also lists stores that are not marketplaces, so match ids."""
    answer = await api.call(_PARTICIPATIONS, "while listing marketplaces", "GET", _PATH, _Answer)
    ids = {entry.marketplace.id for entry in answer.payload if entry.participation.is_participating}
    return {code for code, store in MARKETPLACES.items() if store.id in ids}

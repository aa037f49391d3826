"""Every operation of the Selling Partner API."""

from ...login import Login
from ...storage import Storage
from ...wire import Operation
from ...world import World
from ..state import SpApi
from .access import Access
from .feeds import FeedsApi
from .finances import FinancesApi
from .listings import ListingsApi
from .sellers import list_participations


def sp_api_operations(world: World, login: Login, storage: Storage, state: SpApi) -> list[Operation]:
    access = Access(world, login, state)
    route = "GET /sellers/v1/marketplaceParticipations"
    return [
        access.operation("marketplace_participations", route, None, list_participations),
        *FeedsApi(world, state, access, storage).operations(),
        *ListingsApi(world, state, access).operations(),
        *FinancesApi(world, state, access).operations(),
    ]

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
from .sellers import participations


class SellingPartner:
    def __init__(self, world: World, login: Login, storage: Storage, state: SpApi) -> None:
        self._access = access = Access(world, login, state)
        self._apis = (
            FeedsApi(world, state, access, storage),
            ListingsApi(world, state, access),
            FinancesApi(world, state, access),
        )

    def operations(self) -> list[Operation]:
        return [participations(self._access), *(each for api in self._apis for each in api.operations())]

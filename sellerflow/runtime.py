"""What a run works with: its settings, clock, warehouse and HTTP client.

The HTTP and Redis clients are imported and made on first use, because they would double the time of `status`.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from sellerflow.accounts.names import check_names
from sellerflow.core.clock import Clock
from sellerflow.settings import Settings
from sellerflow.settings.sources import FeedSource
from sellerflow.warehouse.connection import MAX_CONNECTIONS, Warehouse
from sellerflow.warehouse.migrate import migrate
from sellerflow.warehouse.private import PrivatePostgres

if TYPE_CHECKING:
    import httpx

    from sellerflow.amazon.rates import Rates
    from sellerflow.amazon.sp_api import SpApi
    from sellerflow.core.counters import SharedCounters


QueryRows = Callable[[FeedSource, str], Iterable[Mapping[str, object]]]
"""Runs a source's query, and blocks meanwhile. The second argument is the source's table in the settings."""


@dataclass
class Runtime:
    settings: Settings
    clock: Clock
    warehouse: Warehouse
    query_rows: QueryRows | None = None
    """Given by the flows and by `doctor`, because a query may need a block, which this package cannot read."""

    @cached_property
    def http(self) -> "httpx.AsyncClient":
        from sellerflow.amazon.transport import new_client

        return new_client()

    @cached_property
    def counters(self) -> "SharedCounters | None":
        if self.settings.redis_url is None:
            return None
        from sellerflow.core.counters import SharedCounters

        return SharedCounters(self.settings.redis_url.get_secret_value(), self.clock)

    @cached_property
    def rates(self) -> "Rates":
        from sellerflow.amazon.rates import Rates

        return Rates(self.clock, self.counters)

    @cached_property
    def source_slots(self) -> defaultdict[object, asyncio.Semaphore]:
        """Bounds the feed sources that are recorded at once, by the user's database. Files are under None.

        A large price file keeps a connection while it is read, so files must leave some to the senders.
        """
        return defaultdict(lambda: asyncio.Semaphore(MAX_CONNECTIONS // 2))

    def sp_api(self, account: str) -> "SpApi":
        from sellerflow.amazon.sp_api import SpApi

        return SpApi(account, self.settings.accounts[account], self.http, self.clock, self.rates)


def database_url(settings: Settings) -> str:
    """The warehouse's URL. With no `database_url` set, this starts the private Postgres."""
    if settings.database_url:
        return settings.database_url.get_secret_value()
    return PrivatePostgres(settings.home).start()


@asynccontextmanager
async def open_runtime(
    settings: Settings, clock: Clock | None = None, *, may_upgrade: bool = True
) -> AsyncIterator[Runtime]:
    """Connect to the warehouse and migrate it."""
    url = await asyncio.to_thread(database_url, settings)
    async with aclosing(Warehouse(url)) as warehouse:
        await migrate(warehouse, may_upgrade=may_upgrade)
        runtime = Runtime(await check_names(warehouse, settings), clock or Clock(), warehouse)
        try:
            yield runtime
        finally:
            if "http" in vars(runtime):
                await runtime.http.aclose()
            if counters := vars(runtime).get("counters"):
                await counters.aclose()

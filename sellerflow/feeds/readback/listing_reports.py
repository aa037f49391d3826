"""Take the first readings of a large catalogue's prices from Amazon's listings report.

Nothing waits for the report: SKUs are read directly until it is ready, and afterwards if it cannot stand in for them.
Amazon may serve it from a cache, and does not say how old it is. So it is used only for listings that Amazon says
have not changed in the cache's period, and for prices that no guard would hold. Since Amazon's dates of change can be
wrong, it is also compared with a sample of direct readings, and dated to the start of that period. It is never used
for stock, where an old quantity or fulfilment channel does harm.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from tempfile import TemporaryFile
from typing import Any

from sellerflow.amazon.listings import MAX_RESULTS, changed_since, count_unchanged_since
from sellerflow.amazon.reports import MAX_FILE_BYTES, ReportsClient
from sellerflow.amazon.sp_api import CALL_ERRORS, SpApi
from sellerflow.amazon.transport import download
from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.core.text import quote
from sellerflow.errors import MalformedReport, ReportFailed
from sellerflow.feeds.model.messages import encode
from sellerflow.feeds.model.outcome import SendOutcome
from sellerflow.feeds.model.pacing import SKUS_PER_READING, PendingRead
from sellerflow.feeds.readback.readings import read, search_groups
from sellerflow.feeds.readback.report_file import ReportedPrices, read_prices
from sellerflow.feeds.store.price_floor import mark_prices_below_floor
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.transactions import account_transaction
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_TYPE = "GET_MERCHANT_LISTINGS_ALL_DATA"
_CACHE_PERIOD = timedelta(hours=6)
"""The longest that Amazon documents. A second request within it could bring the same file."""
_DOWNLOAD_TIME = timedelta(minutes=1)
"""Short, because the sender sends nothing meanwhile."""
_SAMPLE_SIZE = 100
_MAX_ERRORS = 3
"""For each marketplace in a run. The orders share the rates of the Reports API."""
_ROWS_PER_TRANSACTION = 5000


class _Unusable(Exception):
    """Asking for the same report again would not help."""


@dataclass
class ListingReports:
    runtime: Runtime
    api: SpApi
    outcome: SendOutcome
    _requests: dict[str, Any] = field(default_factory=dict)
    """For each marketplace that this run has considered, its open request or None."""
    _errors: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._client = ReportsClient(self.api, "Product Listing")

    async def request(self, queue: Queue, unread: Iterable[PendingRead]) -> None:
        """Ask for each report that is worth having, so that Amazon prepares them all while SKUs are read."""
        for each in unread:
            if self._would_help(each) and each.marketplace not in self._requests:
                self._requests[each.marketplace] = None
                with self._falling_back(each.marketplace, tries=1):
                    self._requests[each.marketplace] = await self._resume_or_request(queue, each)

    async def use_if_ready(self, queue: Queue, step: PendingRead, unread: Iterable[PendingRead]) -> bool:
        """Store what one finished report shows, if `step` can wait. Returns False if the queue is as it was.

        It need not be that marketplace's turn. By then, our own stock may have changed every listing.
        """
        if step.sellouts_to_read or step.to_read <= SKUS_PER_READING:
            return False
        for each in unread:
            if self._would_help(each) and await self._use(queue, each.marketplace):
                return True
        return False

    async def _use(self, queue: Queue, code: str) -> bool:
        if not (request := self._requests.get(code)):
            return False
        with self._falling_back(code, tries=_MAX_ERRORS):
            try:
                if (report := await self._fetch_prices(code, request.report_id)) is None:
                    return False
                oldest = request.requested_at - _CACHE_PERIOD
                rows = await self._harmless_prices(queue, code, await self._unchanged(code, report, oldest))
                await self._compare_sample(code, rows)
                await self._store(code, rows, oldest)
            except _Unusable as cause:
                self._warn(code, cause)
            self._requests[code] = None
            where = {"account": self.api.account, "marketplace": code}
            await self.runtime.warehouse.execute(_SQL["end"], **where, report_id=request.report_id)
            return True
        return False

    def _would_help(self, unread: PendingRead) -> bool:
        is_on = self.runtime.settings.feeds.report_from > 0
        return is_on and unread.kind == "price" and unread.to_read > SKUS_PER_READING

    async def _resume_or_request(self, queue: Queue, unread: PendingRead) -> Any:
        warehouse, now, code = self.runtime.warehouse, self.runtime.clock.now(), unread.marketplace
        where = {"account": self.api.account, "marketplace": code}
        if recent := await warehouse.fetch_one(_SQL["recent"], **where, since=now - _CACHE_PERIOD):
            return None if recent.ended else recent
        (found,) = await queue.fetch(_SQL["candidates"] + _SQL["count"], marketplace=code)
        if found.prices < self.runtime.settings.feeds.report_from:
            return None
        # One marketplace for each request, because a report for several holds only one of them.
        report_id = await self._client.create(
            _TYPE, [code], options={"preferredReportDocumentLocale": "en_US"}
        )
        return await warehouse.fetch_one(_SQL["store_request"], **where, report_id=report_id, now=now)

    async def _fetch_prices(self, code: str, report_id: str) -> ReportedPrices | None:
        """None while the report is queued."""
        if (state := await self._client.state(report_id)) is None:
            raise _Unusable("Amazon no longer has it")
        if state.status == "queued":
            return None
        if state.status != "done":
            raise _Unusable(state.failure or "Amazon cancelled it")
        with TemporaryFile() as file:
            try:
                link = state.links[0]
                charset = await download(
                    self.api.http, link, file, limit=MAX_FILE_BYTES, within=_DOWNLOAD_TIME
                )
                return await asyncio.to_thread(read_prices, file, charset, MARKETPLACES[code].currency)
            except MalformedReport as error:
                raise _Unusable(str(error)) from None

    async def _unchanged(self, code: str, report: ReportedPrices, since: datetime) -> dict[str, Decimal]:
        """The reported prices of the listings that have been neither changed nor deleted."""
        if (changed := await changed_since(self.api, code, since)) is None:
            raise _Unusable(f"too many listings have changed lately: Amazon names at most {MAX_RESULTS:,}")
        # No search finds a deleted listing, so only the count shows that there is one.
        expected = report.listings - len(changed & report.by_sku.keys())
        if expected > await count_unchanged_since(self.api, code, since):
            raise _Unusable("it has listings that Amazon no longer has")
        return {sku: price for sku, price in report.by_sku.items() if price and sku not in changed}

    async def _harmless_prices(
        self, queue: Queue, code: str, prices: dict[str, Decimal]
    ) -> list[dict[str, Any]]:
        """The reported prices of the SKUs whose wanted price is above its floor, and neither a jump nor a move."""
        async with account_transaction(self.runtime, self.api.account) as session:
            # A price below its floor passes if Amazon has it already, and a report cannot show that it still does.
            await mark_prices_below_floor(self.runtime, session, self.api.account, code, dry_run=True)
            rows = await queue.fetch(_SQL["candidates"] + _SQL["above_floor"], session, marketplace=code)
        settings = self.runtime.settings.feeds
        share, factor = Decimal(str(settings.hold_moved_by)), Decimal(str(settings.hold_price_factor))
        harmless = [
            {"sku": row.sku, "revision": row.revision, "price": str(shown)}
            for row in rows
            if (shown := prices.get(row.sku))
            and abs(row.price - shown) < shown * share
            and max(row.price, shown) < min(row.price, shown) * factor
        ]
        if not harmless:
            raise _Unusable("it shows none of these SKUs unchanged and at a price near the one you want")
        return harmless

    async def _compare_sample(self, code: str, rows: list[dict[str, Any]]) -> None:
        size = min(_SAMPLE_SIZE, len(rows))
        spread = (rows[number * len(rows) // size] for number in range(size))
        sample = {row["sku"]: Decimal(row["price"]) for row in spread}
        for group in search_groups(list(sample)):
            _, listings = await read(self.runtime, self.api, code, group)
            for sku, listing in listings.items():
                if (live := listing and listing.price) != sample[sku]:
                    raise _Unusable(
                        f"it is out of date: it has {sample[sku]} for {quote(sku)}, and Amazon has {live or 'no price'}"
                    )

    async def _store(self, code: str, rows: list[dict[str, Any]], read_at: datetime) -> None:
        for start in range(0, len(rows), _ROWS_PER_TRANSACTION):
            async with account_transaction(self.runtime, self.api.account) as session:
                await session.execute(
                    _SQL["store_prices"],
                    account=self.api.account,
                    marketplace=code,
                    prices=encode(rows[start : start + _ROWS_PER_TRANSACTION]).decode(),
                    read_at=read_at,
                )

    @contextmanager
    def _falling_back(self, code: str, *, tries: int) -> Iterator[None]:
        """A call that fails is no failure of the run. After so many, the report is left for the next run."""
        try:
            yield
        except (*CALL_ERRORS, ReportFailed) as error:
            self._errors[code] += 1
            if self._errors[code] >= tries:
                self._requests[code] = None
                self._warn(code, error)

    def _warn(self, code: str, cause: Exception) -> None:
        self.outcome.warn(
            f"{code} price: new SKUs are read more slowly, without the listings report: {cause}"
        )

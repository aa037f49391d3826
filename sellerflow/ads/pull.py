"""One report, from request to table. Every attempt starts from what the warehouse remembers."""

import tempfile
from contextlib import ExitStack
from datetime import datetime

from sellerflow.ads import requests
from sellerflow.ads.desk import Desk, Reporting
from sellerflow.ads.load import Loaded, load_report
from sellerflow.ads.parse import LARGEST_DOWNLOAD
from sellerflow.ads.requests import Order, Request, RequestOutcome
from sellerflow.amazon.ads import ReportState
from sellerflow.amazon.tokens import TokenRefused
from sellerflow.amazon.transport import LinkRefused, download
from sellerflow.backoff import Backoff
from sellerflow.days import Window
from sellerflow.errors import (
    AnswerLost,
    AuthRejected,
    EmptyReport,
    MalformedReport,
    Refused,
    ReportFailed,
    ReportPending,
    SellerflowError,
    Unreachable,
    WarehouseUnavailable,
)
from sellerflow.pulls import Policy, Pulled
from sellerflow.warehouse.coverage import days_read_since, record_error

_MOST_MISSED_POLLS = 5
_MOST_BAD_DOWNLOADS = 2
_NOT_BELIEVED = (
    "Amazon's report is empty where the warehouse holds spend, so the stored rows were kept. It is asked for "
    "at most twice a day. If the spend is really gone, run `sellerflow backfill --start DATE --end DATE`"
)


class ReportPull:
    def __init__(
        self,
        desk: Desk,
        api: Reporting,
        order: Order,
        *,
        enough_since: datetime | None = None,
        request: Request | None = None,
    ) -> None:
        """Days whose report was requested at `enough_since` or later need no pull. `request` is one to resume."""
        self.order = order
        self.name = order.name
        self.policy = desk.policy
        self.finished = False
        self._desk = desk
        self._api = api
        self._warehouse = desk.runtime.warehouse
        self._clock = desk.runtime.clock
        self._enough_since = enough_since
        self._inherited = request
        self._cancelled: set[str] = set()
        self._polls = Backoff(self._clock, desk.settings.poll_interval)

    async def run(self) -> Pulled:
        try:
            pulled = await self._attempt(self._clock.now() + self._desk.settings.max_wait)
        except WarehouseUnavailable:
            raise
        except SellerflowError as error:
            await record_error(self._warehouse, self.order.source_ids, str(error), self._clock.now())
            raise
        self.finished = True
        return pulled

    async def request(self, deadline: datetime) -> Request | None:
        """The open request for these days, made now if there is none. None if nothing is left to ask for."""
        request, self._inherited = self._inherited, None
        if request is None:
            if not (window := self._askable()):
                return None
            request = await requests.resume_request(self._warehouse, self.order, window)
            if request is None and not await self._is_done(window):
                request = await self._submit(window, deadline)
        if request:
            # If another worker loads this very report, there is nothing left to do here.
            self._enough_since = min(request.requested_at, self._enough_since or request.requested_at)
        return request

    async def _attempt(self, deadline: datetime) -> Pulled:
        forgotten = False
        while request := await self.request(deadline):
            ending = await self._follow(request, deadline)
            if isinstance(ending, Loaded):
                return self._conclude(ending)
            await requests.close_request(self._warehouse, request, ending, self._clock.now())
            if ending == "superseded":
                break
            if ending == "gone" and forgotten:
                raise ReportFailed("Amazon answers 404 for a report that it has just accepted")
            forgotten = ending == "gone"
        return Pulled()

    def _askable(self) -> Window:
        now = self._clock.now()
        oldest = min(source.available(now).start for source in self.order.sources)
        return self.order.window & Window(oldest, self.order.window.end)

    async def _is_done(self, window: Window) -> bool:
        if self._enough_since is None:
            return False
        for source in self.order.sources:
            days = window & source.available(self.order.planned_at)
            if len(await days_read_since(self._warehouse, source.id, days, self._enough_since)) < len(days):
                return False
        return True

    async def _submit(self, window: Window, deadline: datetime) -> Request | None:
        order = self.order
        if not order.overrule and set(order.source_ids) <= await requests.doubted_twice(
            self._warehouse, self._clock.now()
        ):
            raise EmptyReport(_NOT_BELIEVED)
        try:
            return await self._api.submit(order, window, deadline)
        except (Refused, AuthRejected) as error:
            # What Amazon answers a seller who may not use a product is not documented, so nothing is guessed.
            (source, *others) = order.sources
            if others or source.product == "SP" or source.coverage.covered or isinstance(error, TokenRefused):
                raise
            raise type(error)(
                f"{error}. If the seller cannot use {source.product} there (it needs Brand Registry), add "
                f'"{source.product}" or "{source.profile.marketplace}:{source.product}" to '
                f"accounts.{order.account}.ads.skip"
            ) from None

    async def _follow(self, request: Request, deadline: datetime) -> Loaded | RequestOutcome:
        """Poll until the report is loaded, or is to be given up."""
        settings = self._desk.settings
        missed = 0
        while True:
            try:
                if ending := await self._look(request, deadline):
                    return ending
                missed = 0
            except (AnswerLost, Unreachable, LinkRefused):
                missed += 1
                if missed >= _MOST_MISSED_POLLS or self._clock.now() >= deadline:
                    raise
            if (left := deadline - self._clock.now()).total_seconds() <= 0:
                raise ReportPending(requests.STILL_QUEUED)
            await self._clock.sleep(min(settings.poll_interval, left))

    async def _look(self, request: Request, deadline: datetime) -> Loaded | RequestOutcome | None:
        state = await self._polls.call(lambda: self._api.state(self.order, request), deadline)
        now = self._clock.now()
        if state is None:
            return "gone"
        if state.status == "done":
            await requests.record_queue_time(
                self._warehouse, request, (state.finished_at or now) - state.created_at
            )
            return await self._collect(request, state)
        if state.status == "failed":
            await requests.close_request(self._warehouse, request, "failed", now)
            raise ReportFailed(f"Amazon could not produce the report: {state.failure}")
        if request.report_id not in self._cancelled and request.is_stuck(
            self._desk.settings.stuck_after, now
        ):
            await self._polls.call(lambda: self._api.delete(self.order, request), deadline)
            self._cancelled.add(request.report_id)
            return "superseded" if await self._is_done(request.window) else "stuck"
        return None

    async def _collect(self, request: Request, state: ReportState) -> Loaded:
        try:
            async with self._desk.fetching:
                with ExitStack() as stack:
                    files = [stack.enter_context(tempfile.TemporaryFile()) for _ in state.links]
                    for link, file in zip(state.links, files, strict=True):
                        await download(self._desk.runtime.http, link, file, limit=LARGEST_DOWNLOAD)
                        file.seek(0)
                    async with self._desk.loading:
                        rows = self._api.rows(self.order, files)
                        return await load_report(
                            self._warehouse, self.order, request, rows, self._clock.now()
                        )
        except MalformedReport as error:
            # One bad download may be the network's fault. After two, the file itself is suspect.
            if await requests.count_bad_download(self._warehouse, request) >= _MOST_BAD_DOWNLOADS:
                await requests.close_request(self._warehouse, request, "damaged", self._clock.now())
            raise MalformedReport(
                f"{error}. Nothing stored was changed, and it will be fetched again"
            ) from None

    def _conclude(self, loaded: Loaded) -> Pulled:
        if loaded.doubted:
            raise EmptyReport(_NOT_BELIEVED)
        note = f"{self.name}: the report is empty, so {loaded.overruled:,} stored rows were removed"
        return Pulled(loaded.rows, loaded.days, note if loaded.overruled else "")


class RequestAhead:
    """Puts a report into Amazon's queue now, for a later step to collect."""

    def __init__(self, desk: Desk, pull: ReportPull) -> None:
        self.name = f"request {pull.name}"
        self.policy = Policy(0, desk.policy.retry_delay, desk.policy.timeout)
        self._desk = desk
        self._pull = pull

    async def run(self) -> Pulled:
        await self._pull.request(self._desk.runtime.clock.now() + self._desk.settings.max_wait)
        return Pulled()

"""The pull of one order report, which is the shared report runner on the SP-API's Reports API."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache

from sellerflow.amazon.report_state import ReportState
from sellerflow.amazon.reports import MAX_FILE_BYTES, ReportsClient
from sellerflow.core.backoff import Backoff
from sellerflow.core.days import DAY, Window, start_of
from sellerflow.errors import EmptyReport, ReportFailed, ReportPending, SellerflowError, WarehouseUnavailable
from sellerflow.ingest.pulls import PullResult, RetryPolicy, record_failure
from sellerflow.ingest.reports.requests import ReportSpec, Request, store_request
from sellerflow.ingest.reports.runner import Download, Limits, ReportApi, ReportRunner
from sellerflow.ingest.totals import describe_rows
from sellerflow.runtime import Runtime
from sellerflow.sources.orders.load import load_report
from sellerflow.sources.orders.streams import API, NAME, ROLE, Stream
from sellerflow.warehouse.coverage import register

Spec = ReportSpec[Stream]


class OrderReports(ReportApi[Stream]):
    """The runner's side of the Reports API, and all else that the order pulls of one run share."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, settings = runtime, runtime.settings.orders
        self._client = cache(lambda account: ReportsClient(runtime.sp_api(account), ROLE))
        # A link lasts five minutes and a new one is rationed, so downloads do not wait for loads.
        self.limits = Limits(
            settings.poll_interval,
            settings.stuck_after,
            settings.load_timeout,
            MAX_FILE_BYTES,
            asyncio.Semaphore(48),
        )
        self.load_slots = asyncio.Semaphore(2)

    async def create(self, spec: Spec, window: Window, deadline: datetime) -> Request:
        runtime, (stream,) = self.runtime, spec.sources
        start, end = start_of(window.start, UTC), start_of(window.end + DAY, UTC)
        marketplaces = runtime.settings.accounts[spec.account].marketplaces

        async def request() -> Request:
            now, client = runtime.clock.now(), self._client(spec.account)
            report_id = await client.create(
                stream.report.type, marketplaces, start, end if end <= now else None
            )
            return await store_request(runtime.warehouse, spec, window, report_id, now)

        # Each request has its own backoff, because Amazon can throttle one type of report and not the other.
        return await Backoff(runtime.clock, self.limits.poll_interval).call(request, deadline)

    async def state(self, spec: Spec, request: Request) -> ReportState | None:
        return await self._client(spec.account).state(request.report_id)

    async def cancel(self, spec: Spec, request: Request) -> None:
        await self._client(spec.account).cancel(request.report_id)


class OrderPull:
    def __init__(
        self,
        reports: OrderReports,
        stream: Stream,
        window: Window,
        *,
        explicit: bool = False,
        resume: Request | None = None,
    ) -> None:
        self._runtime = runtime = reports.runtime
        settings = runtime.settings.orders
        self.name = f"{stream.account} {stream.report.name} {window}"
        self.policy = RetryPolicy(
            settings.retries, settings.retry_delay, settings.max_wait + settings.load_timeout
        )
        self.result = PullResult()
        self._stream, self._load_slots = stream, reports.load_slots
        self._asked_again = False
        explicit = resume.explicit if resume else explicit
        spec = ReportSpec(self.name, API, stream.account, (stream,), window, runtime.clock.now(), explicit)
        self._runner = ReportRunner(runtime, reports, spec, reports.limits, self._load, resume=resume)

    async def run(self) -> PullResult:
        runtime = self._runtime
        try:
            self.result = await self._runner.run(runtime.clock.now() + runtime.settings.orders.max_wait)
        except WarehouseUnavailable:
            raise
        except SellerflowError as error:
            await record_failure(runtime, [self._stream.id], error)
            if not isinstance(error, ReportPending) and not self._runner.spec.explicit:
                # Old days become due only now. A check would otherwise alert while their report is in the queue.
                oldest = {self._stream.key: self._runner.spec.window.start}
                await register(runtime.warehouse, NAME, oldest, runtime.clock.now())
            raise
        return self.result

    async def _load(self, request: Request, parts: Sequence[Download]) -> PullResult:
        try:
            async with self._load_slots:
                result = await load_report(self._runtime, self._stream, request, parts)
        except EmptyReport:
            if parts or self._asked_again:
                raise
            self._asked_again = True
            raise ReportFailed("Amazon cancelled the report, although the warehouse holds orders") from None
        self._runner.log(f"is loaded: {describe_rows(result.rows, result.changed)}", request)
        return result

"""One report, from request to table. Every attempt starts from what the warehouse remembers."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from sellerflow.amazon.ads import ReportState
from sellerflow.amazon.transport import LinkRefused
from sellerflow.core.backoff import Backoff
from sellerflow.core.days import Window, plan_windows
from sellerflow.core.durations import rough_duration
from sellerflow.core.text import quote
from sellerflow.errors import (
    AnswerLost,
    EmptyReport,
    MalformedReport,
    Refused,
    ReportFailed,
    ReportPending,
    SellerflowError,
    Unreachable,
    WaitingForSlot,
    WarehouseUnavailable,
)
from sellerflow.ingest.pulls import PullResult, RetryPolicy, log
from sellerflow.ingest.totals import rows_read
from sellerflow.sources.ads.eligibility import NotEligible, record_refusal
from sellerflow.sources.ads.reporting import requests
from sellerflow.sources.ads.reporting.context import AdsContext, Reporting
from sellerflow.sources.ads.reporting.fetch import fetched
from sellerflow.sources.ads.reporting.load import load_report
from sellerflow.sources.ads.reporting.requests import ReportSpec, Request, RequestOutcome
from sellerflow.sources.ads.reporting.staging import Rows
from sellerflow.warehouse.coverage import days_read_since, record_error

_MAX_MISSED_POLLS = 5
_MAX_BAD_DOWNLOADS = 2
_NOT_BELIEVED = (
    "Amazon's report is empty where the warehouse holds spend{}, so the stored rows were kept. It is asked for "
    "at most twice a day. If the spend is really gone, run `sellerflow backfill --start DATE --end DATE`"
)
_EXPIRED = PullResult(unread="Amazon no longer keeps these days")
_GIVEN_UP = {
    "gone": "is unknown to Amazon, so it is requested again",
    "stuck": "was stuck in Amazon's queue, so it was cancelled and is requested again",
    "superseded": "was stuck in Amazon's queue, and another run has loaded its days",
}


class ReportPull:
    def __init__(
        self,
        desk: AdsContext,
        api: Reporting,
        order: ReportSpec,
        *,
        enough_since: datetime | None = None,
        request: Request | None = None,
    ) -> None:
        """Days whose report was requested at `enough_since` or later need no pull. `request` is one to resume."""
        self.order = order
        self.name = order.name
        self.policy = desk.policy
        self.failed = False
        self.pulled = PullResult()
        self._desk = desk
        self._api = api
        self._warehouse = desk.runtime.warehouse
        self._clock = desk.runtime.clock
        self._enough_since = enough_since
        self._inherited = request
        self._attempts = 0
        self._stood_in_line = False
        self._blameless: tuple[int, ...] = ()
        self._cancelled: set[str] = set()
        self._polls = Backoff(self._clock, desk.poll_interval(order.api))

    def join_line(self) -> "ReportPull":
        """Take a place before any pull starts, so that the order of starting plays no part."""
        self._api.join(self.order)
        return self

    async def run(self) -> PullResult:
        self._attempts += 1
        self.failed, keep_place = True, False
        try:
            self.pulled = await self._attempt(self._clock.now() + self._desk.settings.max_wait)
        except WarehouseUnavailable:
            raise
        except NotEligible as error:
            await self._note(error)
            self._log(f"refused, as for a seller who is not eligible. The next run asks again. {error}")
            self.pulled = PullResult(unread=str(error), refused=True)
        except SellerflowError as error:
            await self._note(error)
            pending = isinstance(error, ReportPending)
            keep_place = pending and self._attempts <= self.policy.retries
            if keep_place or not (pending and (self._stood_in_line or isinstance(error, WaitingForSlot))):
                raise
            # The time went on other reports' turns. The request stays open for the next backfill.
            self._log("still waiting its turn, so the next backfill takes it over")
            self.pulled = PullResult(waiting=True)
        finally:
            if not keep_place:
                self._api.leave(self.order)
        self.failed = False
        return self.pulled

    async def request(self, deadline: datetime) -> Request | None:
        """The open request for these days, made now if there is none. None if nothing is left to ask for."""
        request, self._inherited = self._inherited, None
        if request is None:
            if not (window := self.order.within_retention(self._clock.now())):
                self.pulled = _EXPIRED
                return None
            request = await requests.resume_request(self._warehouse, self.order, window)
            if request is None and not await self._is_done(window):
                request = await self._submit(window, deadline)
                if request is None:
                    self.pulled = _EXPIRED
        if request:
            # If another worker loads this very report, there is nothing left to do here.
            self._enough_since = min(request.requested_at, self._enough_since or request.requested_at)
        return request

    async def _attempt(self, deadline: datetime) -> PullResult:
        forgotten = False
        while stored := await self.request(deadline):
            began = self._clock.now()
            if not stored.report_id:
                self._log("waiting its turn, since Amazon runs one v1 report at a time")
            if not (request := await self._api.take_turn(self.order, stored, deadline)):
                continue
            self._stood_in_line |= self._clock.now() - began >= self._desk.settings.poll_interval
            self._log(f"was requested at {request.requested_at.astimezone(UTC):%F %T} UTC", request)
            try:
                ending = await self._follow(request, deadline)
            except (AnswerLost, Refused):
                # A report that cannot even be polled must not hold its days for ever.
                if request.is_stuck(self._desk.settings.stuck_after, self._clock.now()):
                    await requests.close_request(self._warehouse, request, "stuck", self._clock.now())
                    with suppress(SellerflowError):
                        await self._api.delete(self.order, request)
                raise
            if isinstance(ending, PullResult):
                return ending
            await requests.close_request(self._warehouse, request, ending, self._clock.now())
            self._log(_GIVEN_UP[ending], request)
            if ending == "superseded":
                break
            if ending == "gone" and forgotten:
                raise ReportFailed("Amazon answers 404 for a report that it has just accepted")
            forgotten = ending == "gone"
        self._log(self.pulled.unread or "another run has read these days")
        return self.pulled

    async def _is_done(self, window: Window) -> bool:
        if self._enough_since is None:
            return False
        for source in self.order.sources:
            days = window & source.available(self.order.planned_at)
            if len(await days_read_since(self._warehouse, source.id, days, self._enough_since)) < len(days):
                return False
        return True

    async def _submit(self, window: Window, deadline: datetime) -> Request | None:
        resting = await requests.doubted_twice(self._warehouse, self._clock.now())
        if not self.order.overrule and resting.issuperset(self.order.source_ids):
            raise EmptyReport(_NOT_BELIEVED.format(""))
        return await self._api.submit(self.order, window, deadline)

    async def _follow(self, request: Request, deadline: datetime) -> PullResult | RequestOutcome:
        """Poll until the report is loaded, or is to be given up."""
        missed = 0
        while True:
            try:
                if ending := await self._look(request, deadline):
                    return ending
                missed = 0
            except (AnswerLost, Unreachable):
                missed += 1
                if missed >= _MAX_MISSED_POLLS or self._clock.now() >= deadline:
                    raise
            if (left := deadline - self._clock.now()).total_seconds() <= 0:
                waited = rough_duration(self._clock.now() - request.requested_at)
                self._log(f"is still in Amazon's queue after {waited}", request)
                raise ReportPending(requests.STILL_QUEUED)
            await self._clock.sleep(min(self._desk.poll_interval(request.api), left))

    async def _look(self, request: Request, deadline: datetime) -> PullResult | RequestOutcome | None:
        poll = partial(self._polls.call, partial(self._api.state, self.order, request), deadline)
        state, now = await poll(), self._clock.now()
        if state is None:
            return "gone"
        if state.status == "done":
            await requests.record_queue_time(self._warehouse, request, state.queue_time(now))
            self._log(
                f"is ready after a wait of {rough_duration(state.queue_time(now))} in Amazon's queue", request
            )
            try:
                async with fetched(self._desk, state, poll) as files, self._desk.loading:
                    return await self._store(request, self._api.rows(self.order, files))
            except (MalformedReport, LinkRefused) as error:
                # One bad download may be the network's fault. After two, the file itself is suspect.
                if await requests.count_bad_download(self._warehouse, request) >= _MAX_BAD_DOWNLOADS:
                    await requests.close_request(self._warehouse, request, "damaged", self._clock.now())
                raise MalformedReport(
                    f"{error}. Nothing stored was changed, and it will be fetched again"
                ) from None
        if state.status != "queued":
            return await self._give_up(request, state, deadline)
        if request.report_id not in self._cancelled and request.is_stuck(
            self._desk.settings.stuck_after, now
        ):
            await self._polls.call(partial(self._api.delete, self.order, request), deadline)
            self._cancelled.add(request.report_id)
            return "superseded" if await self._is_done(request.window) else "stuck"
        return None

    async def _give_up(self, request: Request, state: ReportState, deadline: datetime) -> PullResult:
        """Amazon has failed the report. One that is too large goes back in line as two halves."""
        too_large = state.status == "too large"
        await requests.close_request(
            self._warehouse, request, "too large" if too_large else "failed", self._clock.now()
        )
        if not too_large:
            raise ReportFailed(f"Amazon could not produce the report: {state.failure}")
        if len(request.window) == 1:
            raise Refused(f"even one day of this report is too large for Amazon: {state.failure}")
        for half in plan_windows(request.window, (len(request.window) + 1) // 2):
            await self._api.submit(replace(self.order, window=half), half, deadline)
        return PullResult(
            waiting=True, note=f"{self.name}: too large for Amazon, so backfill will ask for it in halves"
        )

    async def _store(self, request: Request, rows: Rows) -> PullResult:
        loaded = await load_report(self._warehouse, self.order, request, rows, self._clock.now())
        self.pulled = PullResult(loaded.rows, loaded.days, changed=loaded.changed)
        if loaded.days or not loaded.doubted:
            self._log(f"is loaded: {rows_read(loaded.rows, loaded.changed)}", request)
        if loaded.doubted:
            self._blameless = tuple(
                source.id for source in self.order.sources if source not in loaded.doubted
            )
            which = ", ".join(f"{source.profile.marketplace} {source.product}" for source in loaded.doubted)
            raise EmptyReport(_NOT_BELIEVED.format(f" ({which})" if self._blameless else ""))
        note = f"{self.name}: the report is empty, so {loaded.overruled:,} stored rows were removed"
        return replace(self.pulled, note=note if loaded.overruled else "")

    def _log(self, text: str, request: Request | None = None) -> None:
        log.info("%s: %s%s", self.name, f"report {quote(request.report_id)} " if request else "", text)

    async def _note(self, error: SellerflowError) -> None:
        """Keep the error where freshness will find it."""
        if isinstance(error, NotEligible):
            await record_refusal(self._desk.runtime, self.order.sources[0], error)
            return
        struck = [id for id in self.order.source_ids if id not in self._blameless]
        await record_error(self._warehouse, struck, str(error), self._clock.now())


class RequestAhead:
    """Requests a report now, for a later step to collect."""

    def __init__(self, desk: AdsContext, pull: ReportPull) -> None:
        self.name = f"request {pull.name}"
        self.policy = RetryPolicy(0, desk.policy.retry_delay, desk.policy.timeout)
        self.pulled = PullResult()
        self._desk = desk
        self._pull = pull

    async def run(self) -> PullResult:
        # The night's own pull of the source reports that refusal.
        with suppress(NotEligible):
            await self._pull.request(self._desk.runtime.clock.now() + self._desk.settings.max_wait)
        return PullResult()

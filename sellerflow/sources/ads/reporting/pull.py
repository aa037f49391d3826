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
_SUSPECT_EMPTY = (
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
        context: AdsContext,
        api: Reporting,
        spec: ReportSpec,
        *,
        fresh_since: datetime | None = None,
        request: Request | None = None,
    ) -> None:
        """Days whose report was requested at `enough_since` or later need no pull. `request` is one to resume."""
        self.spec = spec
        self.name = spec.name
        self.policy = context.policy
        self.failed = False
        self.pulled = PullResult()
        self._context = context
        self._api = api
        self._warehouse = context.runtime.warehouse
        self._clock = context.runtime.clock
        self._fresh_since = fresh_since
        self._resumed_request = request
        self._attempts = 0
        self._waited_for_slot = False
        self._loaded_source_ids: tuple[int, ...] = ()
        self._cancelled: set[str] = set()
        self._polls = Backoff(self._clock, context.poll_interval(spec.api))

    def enqueue(self) -> "ReportPull":
        """Take a place before any pull starts, so that the order of starting plays no part."""
        self._api.join(self.spec)
        return self

    async def run(self) -> PullResult:
        self._attempts += 1
        self.failed, keep_place = True, False
        try:
            self.pulled = await self._attempt(self._clock.now() + self._context.settings.max_wait)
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
            if keep_place or not (pending and (self._waited_for_slot or isinstance(error, WaitingForSlot))):
                raise
            # The time went on other reports' turns. The request stays open for the next backfill.
            self._log("still waiting its turn, so the next backfill takes it over")
            self.pulled = PullResult(waiting=True)
        finally:
            if not keep_place:
                self._api.leave(self.spec)
        self.failed = False
        return self.pulled

    async def request(self, deadline: datetime) -> Request | None:
        """The open request for these days, made now if there is none. None if nothing is left to ask for."""
        request, self._resumed_request = self._resumed_request, None
        if request is None:
            if not (window := self.spec.within_retention(self._clock.now())):
                self.pulled = _EXPIRED
                return None
            request = await requests.resume_request(self._warehouse, self.spec, window)
            if request is None and not await self._is_done(window):
                request = await self._submit(window, deadline)
                if request is None:
                    self.pulled = _EXPIRED
        if request:
            # If another worker loads this very report, there is nothing left to do here.
            self._fresh_since = min(request.requested_at, self._fresh_since or request.requested_at)
        return request

    async def _attempt(self, deadline: datetime) -> PullResult:
        was_404 = False
        while stored := await self.request(deadline):
            began = self._clock.now()
            if not stored.report_id:
                self._log("waiting its turn, since Amazon runs one v1 report at a time")
            if not (request := await self._api.wait_for_slot(self.spec, stored, deadline)):
                continue
            self._waited_for_slot |= self._clock.now() - began >= self._context.settings.poll_interval
            self._log(f"was requested at {request.requested_at.astimezone(UTC):%F %T} UTC", request)
            try:
                ending = await self._follow(request, deadline)
            except (AnswerLost, Refused):
                # A report that cannot even be polled must not hold its days for ever.
                if request.is_stuck(self._context.settings.stuck_after, self._clock.now()):
                    await requests.close_request(self._warehouse, request, "stuck", self._clock.now())
                    with suppress(SellerflowError):
                        await self._api.delete(self.spec, request)
                raise
            if isinstance(ending, PullResult):
                return ending
            await requests.close_request(self._warehouse, request, ending, self._clock.now())
            self._log(_GIVEN_UP[ending], request)
            if ending == "superseded":
                break
            if ending == "gone" and was_404:
                raise ReportFailed("Amazon answers 404 for a report that it has just accepted")
            was_404 = ending == "gone"
        self._log(self.pulled.unread or "another run has read these days")
        return self.pulled

    async def _is_done(self, window: Window) -> bool:
        if self._fresh_since is None:
            return False
        for source in self.spec.sources:
            days = window & source.available(self.spec.planned_at)
            if len(await days_read_since(self._warehouse, source.id, days, self._fresh_since)) < len(days):
                return False
        return True

    async def _submit(self, window: Window, deadline: datetime) -> Request | None:
        empty_twice = await requests.sources_empty_twice(self._warehouse, self._clock.now())
        if not self.spec.overrule and empty_twice.issuperset(self.spec.source_ids):
            raise EmptyReport(_SUSPECT_EMPTY.format(""))
        return await self._api.submit(self.spec, window, deadline)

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
            await self._clock.sleep(min(self._context.poll_interval(request.api), left))

    async def _look(self, request: Request, deadline: datetime) -> PullResult | RequestOutcome | None:
        poll = partial(self._polls.call, partial(self._api.state, self.spec, request), deadline)
        state, now = await poll(), self._clock.now()
        if state is None:
            return "gone"
        if state.status == "done":
            await requests.record_queue_time(self._warehouse, request, state.queue_time(now))
            self._log(
                f"is ready after a wait of {rough_duration(state.queue_time(now))} in Amazon's queue", request
            )
            try:
                async with fetched(self._context, state, poll) as files, self._context.load_slots:
                    return await self._store(request, self._api.rows(self.spec, files))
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
            self._context.settings.stuck_after, now
        ):
            await self._polls.call(partial(self._api.delete, self.spec, request), deadline)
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
            await self._api.submit(replace(self.spec, window=half), half, deadline)
        return PullResult(
            waiting=True, note=f"{self.name}: too large for Amazon, so backfill will ask for it in halves"
        )

    async def _store(self, request: Request, rows: Rows) -> PullResult:
        loaded = await load_report(self._warehouse, self.spec, request, rows, self._clock.now())
        self.pulled = PullResult(loaded.rows, loaded.days, changed=loaded.changed)
        if loaded.days or not loaded.suspect_empty:
            self._log(f"is loaded: {rows_read(loaded.rows, loaded.changed)}", request)
        if loaded.suspect_empty:
            self._loaded_source_ids = tuple(
                source.id for source in self.spec.sources if source not in loaded.suspect_empty
            )
            which = ", ".join(
                f"{source.profile.marketplace} {source.product}" for source in loaded.suspect_empty
            )
            raise EmptyReport(_SUSPECT_EMPTY.format(f" ({which})" if self._loaded_source_ids else ""))
        note = f"{self.name}: the report is empty, so {loaded.removed_by_empty:,} stored rows were removed"
        return replace(self.pulled, note=note if loaded.removed_by_empty else "")

    def _log(self, text: str, request: Request | None = None) -> None:
        log.info("%s: %s%s", self.name, f"report {quote(request.report_id)} " if request else "", text)

    async def _note(self, error: SellerflowError) -> None:
        """Keep the error where freshness will find it."""
        if isinstance(error, NotEligible):
            await record_refusal(self._context.runtime, self.spec.sources[0], error)
            return
        failed_ids = [id for id in self.spec.source_ids if id not in self._loaded_source_ids]
        message = self._context.runtime.settings.origin.add_block_hints(str(error))
        await record_error(self._warehouse, failed_ids, message, self._clock.now())


class RequestAhead:
    """Requests a report now, for a later step to collect."""

    def __init__(self, context: AdsContext, pull: ReportPull) -> None:
        self.name = f"request {pull.name}"
        self.policy = RetryPolicy(0, context.policy.retry_delay, context.policy.timeout)
        self.pulled = PullResult()
        self._context = context
        self._pull = pull

    async def run(self) -> PullResult:
        # The night's own pull of the source reports that refusal.
        with suppress(NotEligible):
            await self._pull.request(self._context.runtime.clock.now() + self._context.settings.max_wait)
        return PullResult()

"""Take one report from request to download. Every attempt first looks for a stored request to resume."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import IO, Generic, NamedTuple, Protocol

from sellerflow.amazon.report_state import ReportState
from sellerflow.amazon.transport import LinkRefused, download
from sellerflow.core.backoff import Backoff
from sellerflow.core.days import Window
from sellerflow.core.durations import rough_duration
from sellerflow.core.text import quote
from sellerflow.errors import (
    AnswerLost,
    MalformedReport,
    Refused,
    ReportFailed,
    ReportPending,
    SellerflowError,
    Unreachable,
)
from sellerflow.ingest.pulls import PullResult, log
from sellerflow.ingest.reports import requests
from sellerflow.ingest.reports.requests import ReportSpec, Request, RequestOutcome, S
from sellerflow.runtime import Runtime
from sellerflow.warehouse.coverage import days_read_since

_MAX_MISSED_POLLS = 5
_MAX_BAD_DOWNLOADS = 2
_ABANDONED = {
    "gone": "is unknown to Amazon, so it is requested again",
    "stuck": "was stuck in Amazon's queue, so it was cancelled and is requested again",
    "superseded": "was stuck in Amazon's queue, and another run has loaded its days",
}


class ReportApi(Protocol[S]):
    """An API that produces reports on request."""

    async def create(self, spec: ReportSpec[S], window: Window, deadline: datetime) -> Request | None:
        """Request `window` and return the result of `store_request`. None if Amazon keeps none of its days."""

    async def start(self, spec: ReportSpec[S], request: Request, deadline: datetime) -> Request | None:
        """Send the request if `create` only stored it. Return it with its id, or None if it was closed first."""
        return request

    async def state(self, spec: ReportSpec[S], request: Request) -> ReportState | None:
        """Poll once, for new links too. None if Amazon does not know the report."""

    async def cancel(self, spec: ReportSpec[S], request: Request) -> None: ...


class Download(NamedTuple):
    file: IO[bytes]
    charset: str | None


@dataclass(frozen=True)
class Limits:
    poll_interval: timedelta
    stuck_after: timedelta
    download_timeout: timedelta
    max_download_bytes: int
    download_slots: asyncio.Semaphore
    """A report holds one from its download until it is loaded."""


@dataclass
class ReportRunner(Generic[S]):
    runtime: Runtime
    api: ReportApi[S]
    spec: ReportSpec[S]
    limits: Limits
    load: Callable[[Request, Sequence[Download]], Awaitable[PullResult]]
    """Stores the report's parts and closes the request, in one transaction. It may raise `MalformedReport`.

    A report that Amazon has cancelled has no parts.
    """
    fresh_since: datetime | None = None
    """No report is requested if every day was loaded from one requested at this time or later."""
    resume: Request | None = None
    """An open request to start with, in place of looking for one."""

    def __post_init__(self) -> None:
        self._warehouse, self._clock = self.runtime.warehouse, self.runtime.clock
        self._backoff = Backoff(self._clock, self.limits.poll_interval)
        self._cancelled_ids: set[str] = set()
        self._unread = ""

    async def run(self, deadline: datetime) -> PullResult:
        """One attempt. It raises `ReportPending` at the deadline, and leaves the request open for the next."""
        was_404 = False
        while stored := await self.open_request(deadline):
            if not (request := await self.api.start(self.spec, stored, deadline)):
                continue
            self.log(f"was requested at {request.requested_at.astimezone(UTC):%F %T} UTC", request)
            try:
                outcome = await self._poll_until_done(request, deadline)
            except (AnswerLost, Refused):
                # Otherwise a report that can never be polled would block new requests for its days for ever.
                if request.is_stuck(self.limits.stuck_after, self._clock.now()):
                    await self._close(request, "stuck")
                    with suppress(SellerflowError):
                        await self.api.cancel(self.spec, request)
                raise
            if isinstance(outcome, PullResult):
                return outcome
            await self._close(request, outcome)
            self.log(_ABANDONED[outcome], request)
            if outcome == "superseded":
                break
            if outcome == "gone" and was_404:
                raise ReportFailed("Amazon answers 404 for a report that it has just accepted")
            was_404 = outcome == "gone"
        self.log(self._unread or "another run has read these days")
        return PullResult(unread_reason=self._unread)

    async def open_request(self, deadline: datetime) -> Request | None:
        """Find or create the open request for the spec's days. None if they are loaded, or past retention."""
        request, self.resume = self.resume, None
        if not request and (window := self.spec.within_retention(self._clock.now())):
            request = await requests.resume_request(self._warehouse, self.spec, window)
            if not request and await self._is_loaded(window):
                return None
            request = request or await self.api.create(self.spec, window, deadline)
        if not request:
            self._unread = "Amazon no longer keeps these days"
        elif self.spec.purpose == "load":
            # Another worker may load this same report, and then no new one is needed.
            self.fresh_since = min(request.requested_at, self.fresh_since or request.requested_at)
        return request

    def log(self, text: str, request: Request | None = None) -> None:
        log.info("%s: %s%s", self.spec.name, f"report {quote(request.report_id)} " if request else "", text)

    async def _is_loaded(self, window: Window) -> bool:
        if self.fresh_since is None:
            return False
        for source in self.spec.sources:
            days = window & source.available(self.spec.planned_at)
            if len(await days_read_since(self._warehouse, source.id, days, self.fresh_since)) < len(days):
                return False
        return True

    async def _poll_until_done(self, request: Request, deadline: datetime) -> PullResult | RequestOutcome:
        """Return the result of loading the report, or the reason to abandon it."""
        missed = 0
        while True:
            try:
                if outcome := await self._poll_and_load(request, deadline):
                    return outcome
                missed = 0
            except (AnswerLost, Unreachable):
                missed += 1
                if missed >= _MAX_MISSED_POLLS or self._clock.now() >= deadline:
                    raise
            if (now := self._clock.now()) >= deadline:
                waited = rough_duration(now - request.requested_at)
                self.log(f"is still in Amazon's queue after {waited}", request)
                await requests.record_still_queued(self._warehouse, request, now)
                raise ReportPending("the report is still in Amazon's queue; a later run will collect it")
            await self._clock.sleep(min(self.limits.poll_interval, deadline - now))

    async def _poll_and_load(
        self, request: Request, deadline: datetime
    ) -> PullResult | RequestOutcome | None:
        poll = partial(self._backoff.call, partial(self.api.state, self.spec, request), deadline)
        state, now = await poll(), self._clock.now()
        if state is None:
            return "gone"
        if state.status == "done":
            queue_time = state.queue_time(now)
            await requests.record_queue_time(self._warehouse, request, queue_time)
            self.log(f"is ready after a wait of {rough_duration(queue_time)} in Amazon's queue", request)
            try:
                return await self._download_and_load(request, state.links, poll)
            except (MalformedReport, LinkRefused) as error:
                # One bad download may be the network's fault. After two, a new report is requested.
                if await requests.count_bad_download(self._warehouse, request) >= _MAX_BAD_DOWNLOADS:
                    await self._close(request, "damaged")
                message = f"{error}. Nothing stored was changed, and it will be fetched again"
                raise MalformedReport(message) from None
        is_stuck = request.is_stuck(self.limits.stuck_after, now)
        if state.status == "cancelled":
            # A run may have cancelled one this old itself, and lost the answer or died. That does not mean "no data".
            return await self._outcome_of_stuck(request) if is_stuck else await self.load(request, ())
        if state.status != "queued":
            await self._close(request, "failed")
            raise ReportFailed(f"Amazon could not produce the report: {state.failure}")
        if request.report_id not in self._cancelled_ids and is_stuck:
            await self._backoff.call(partial(self.api.cancel, self.spec, request), deadline)
            # If Amazon would not cancel it, the next request returns the same id, which is then waited for.
            self._cancelled_ids.add(request.report_id)
            return await self._outcome_of_stuck(request)
        return None

    async def _outcome_of_stuck(self, request: Request) -> RequestOutcome:
        return "superseded" if await self._is_loaded(request.window) else "stuck"

    async def _download_and_load(
        self, request: Request, links: Sequence[str], poll: Callable[[], Awaitable[ReportState | None]]
    ) -> PullResult:
        """A link can expire while earlier parts download, so each part may poll once for new links."""
        limits, parts = self.limits, []
        fetch = partial(
            download, self.runtime.http, limit=limits.max_download_bytes, within=limits.download_timeout
        )
        async with limits.download_slots:
            with ExitStack() as stack:
                for index in range(len(links)):
                    file = stack.enter_context(tempfile.TemporaryFile())
                    try:
                        charset = await fetch(links[index], file)
                    except LinkRefused:
                        if not (state := await poll()) or len(state.links) != len(links):
                            raise
                        links = state.links
                        charset = await fetch(links[index], file)
                    file.seek(0)
                    parts.append(Download(file, charset))
                return await self.load(request, parts)

    async def _close(self, request: Request, outcome: RequestOutcome) -> None:
        await requests.close_request(self._warehouse, request, outcome, self._clock.now())

"""The pull of one ad report: the shared report runner, plus v1's queue, refusals and empty reports."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Self

from sellerflow.errors import ReportPending, SellerflowError, WaitingForSlot, WarehouseUnavailable
from sellerflow.ingest.pulls import PullResult, record_failure
from sellerflow.ingest.reports.requests import Request
from sellerflow.ingest.reports.runner import Download, ReportRunner
from sellerflow.ingest.totals import describe_rows
from sellerflow.sources.ads.eligibility import NotEligible, record_refusal
from sellerflow.sources.ads.reporting.load import empty_report_error, load_report
from sellerflow.sources.ads.reporting.specs import AdsSpec
from sellerflow.sources.ads.reporting.staging import Rows
from sellerflow.sources.ads.reporting.v1 import AdsV1, SplitInHalves
from sellerflow.sources.ads.reporting.v3 import AdsV3


class ReportPull:
    def __init__(
        self, api: AdsV1 | AdsV3, spec: AdsSpec, since: datetime | None = None, resume: Request | None = None
    ) -> None:
        """`since` and `resume` are the runner's `fresh_since` and `resume`."""
        self.spec, self.name, self.policy = spec, spec.name, api.context.policy
        self.failed = False
        self.result = PullResult()
        self._api, self._runtime = api, api.context.runtime
        self._queue = api.queues[spec.account] if isinstance(api, AdsV1) else None
        limits = api.context.limits(spec.api)
        self._runner = ReportRunner(self._runtime, api, spec, limits, self._load, since, resume)
        self._attempts = 0
        self._loaded_source_ids: list[int] = []

    def enqueue(self) -> Self:
        """Join v1's queue while planning, so that the order in which tasks start does not decide who goes first."""
        if self._queue:
            self._queue.add(self.spec)
        return self

    async def run(self) -> PullResult:
        self._attempts += 1
        self.failed, stays_queued = True, False
        try:
            self.result = await self._runner.run(self._deadline())
        except WarehouseUnavailable:
            raise
        except SplitInHalves as split:
            self.result = PullResult(waiting=True, note=f"{self.name}: {split}")
        except NotEligible as error:
            await self._record_error(error)
            self._runner.log(
                f"refused, as for a seller who is not eligible. The next run asks again. {error}"
            )
            self.result = PullResult(unread_reason=str(error), refused=True)
        except SellerflowError as error:
            await self._record_error(error)
            pending = isinstance(error, ReportPending)
            stays_queued = pending and self._attempts <= self.policy.retries
            delayed = isinstance(error, WaitingForSlot) or (self._queue and self.spec in self._queue.delayed)
            if stays_queued or not (pending and delayed):
                raise
            # It ran out of time because other reports held the slot, which is no failure. The request stays open.
            self._runner.log("still waiting its turn, so the next backfill takes it over")
            self.result = PullResult(waiting=True)
        finally:
            if self._queue and not stays_queued:
                self._queue.remove(self.spec)
        self.failed = False
        return self.result

    async def request_only(self) -> None:
        """Request the report now, for the backfill that follows to collect."""
        # The nightly pull of the same source meets the same refusal, and records it.
        with suppress(NotEligible):
            await self._runner.open_request(self._deadline())

    def _deadline(self) -> datetime:
        return self._runtime.clock.now() + self._runtime.settings.ads.max_wait

    async def _load(self, request: Request, parts: Sequence[Download]) -> PullResult:
        async with self._api.context.load_slots:
            return await self._store(request, self._api.rows(self.spec, [part.file for part in parts]))

    async def _store(self, request: Request, rows: Rows) -> PullResult:
        loaded = await load_report(
            self._runtime.warehouse, self.spec, request, rows, self._runtime.clock.now()
        )
        self.result = PullResult(loaded.rows, loaded.days, changed=loaded.changed)
        if loaded.days or not loaded.suspect_empty:
            self._runner.log(f"is loaded: {describe_rows(loaded.rows, loaded.changed)}", request)
        if empty := loaded.suspect_empty:
            self._loaded_source_ids = [source.id for source in self.spec.sources if source not in empty]
            raise empty_report_error(empty if self._loaded_source_ids else ())
        note = f"{self.name}: the report is empty, so {loaded.removed_by_empty:,} stored rows were removed"
        return replace(self.result, note=note if loaded.removed_by_empty else "")

    async def _record_error(self, error: SellerflowError) -> None:
        """Store the error for the freshness check, unless this pull only compares the two APIs."""
        runtime = self._runtime
        if self.spec.purpose == "compare":
            return
        if isinstance(error, NotEligible):
            await record_refusal(runtime, self.spec.sources[0], error)
        else:
            failed_ids = [id for id in self.spec.source_ids if id not in self._loaded_source_ids]
            await record_failure(runtime, failed_ids, error)

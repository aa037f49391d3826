"""Orders in the terms of Reporting v3, where a request covers one source."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import IO

from msgspec.structs import astuple

from sellerflow.amazon.ads import ReportState, Unauthorized
from sellerflow.amazon.reporting_v3 import ReportingV3, oldest_kept_day
from sellerflow.amazon.tokens import TokenRefused
from sellerflow.core.backoff import Backoff
from sellerflow.core.days import Window
from sellerflow.errors import AuthRejected, Refused
from sellerflow.sources.ads.eligibility import NotEligible, may_be_ineligible
from sellerflow.sources.ads.reporting.context import AdsContext
from sellerflow.sources.ads.reporting.parse import read_rows, row_decoder
from sellerflow.sources.ads.reporting.requests import ReportSpec, Request, store_request
from sellerflow.sources.ads.reporting.staging import Rows
from sellerflow.sources.ads.sources import AdsSource, amazon_today
from sellerflow.warehouse.coverage import record_retention


def amazon_columns(source: AdsSource) -> dict[str, str]:
    """Our columns to Amazon's, with conversions in the attribution window that Amazon's console shows."""
    days = 7 if source.profile.advertiser_type == "seller" else 14
    return {
        ours: theirs.format(days=days) for ours, theirs in source.report.v3[source.product].columns.items()
    }


def v3_rows(source: AdsSource, files: Sequence[IO[bytes]]) -> Rows:
    report, columns = source.report, amazon_columns(source)
    text = set(columns) - set(report.metrics)
    decoder = row_decoder(columns, text, required={"date", report.keys[0], report.main_metric})
    batches = ((source.id, map(astuple, rows)) for file in files for rows in read_rows(file, decoder))
    return Rows(list(columns), batches)


def _describe_400_or_401(error: Exception) -> str | None:
    """The status with Amazon's words, and without our advice, which is for other causes."""
    if isinstance(error, Unauthorized):
        return f"401 ({error.detail})"
    return f"400 ({error.detail})" if isinstance(error, Refused) and error.status == 400 else None


class AdsV3:
    def __init__(self, context: AdsContext) -> None:
        self._context = context
        self._clock = context.runtime.clock
        # Amazon can throttle one product for hours while the others work, so each backs off alone.
        self._backoffs: dict[tuple[str, str], Backoff] = defaultdict(
            lambda: Backoff(self._clock, context.settings.poll_interval)
        )

    def join(self, spec: ReportSpec) -> None:
        """v3 runs any number of reports at once."""

    def leave(self, spec: ReportSpec) -> None:
        pass

    async def wait_for_slot(self, spec: ReportSpec, request: Request, deadline: datetime) -> Request:
        return request

    async def submit(self, spec: ReportSpec, window: Window, deadline: datetime) -> Request | None:
        (source,) = spec.sources
        backoff = self._backoffs[source.profile.profile_id, source.product]
        try:
            return await backoff.call(lambda: self._create(spec, window), deadline)
        except (Refused, AuthRejected, Unauthorized) as error:
            # Amazon has shortened retention before, and then names the day to start from.
            if isinstance(error, Refused) and (oldest := oldest_kept_day(error)) and oldest > window.start:
                kept = amazon_today(source.profile, self._clock.now()) - oldest
                await record_retention(self._context.runtime.warehouse, source.id, kept.days)
                return await backoff.call(lambda: self._create(spec, Window(oldest, window.end)), deadline)
            if (answer := _describe_400_or_401(error)) and await may_be_ineligible(
                self._context.runtime, source
            ):
                raise NotEligible(f"Amazon answered {answer}") from None
            if source.product == "SP" or source.coverage.covered or isinstance(error, TokenRefused):
                raise
            raise type(error)(
                f"{error}. If the seller cannot use {source.product} there (it needs Brand Registry), add "
                f'"{source.product}" or "{source.profile.marketplace}:{source.product}" to '
                f"accounts.{spec.account}.ads.skip"
            ) from None

    async def _create(self, spec: ReportSpec, window: Window) -> Request | None:
        (source,) = spec.sources
        now = self._clock.now()
        if not (window := window & source.available(now)):
            return None
        kind = source.report.v3[source.product]
        columns = list(amazon_columns(source).values())
        created = await self._api(spec).create(window, source.product, kind.id, kind.group_by, columns)
        requested_at = min(now, created.first_requested_at or now)
        return await store_request(
            self._context.runtime.warehouse, spec, window, created.report_id, requested_at
        )

    async def state(self, spec: ReportSpec, request: Request) -> ReportState | None:
        return await self._api(spec).state(request.report_id)

    async def delete(self, spec: ReportSpec, request: Request) -> None:
        await self._api(spec).delete(request.report_id)

    def rows(self, spec: ReportSpec, files: Sequence[IO[bytes]]) -> Rows:
        return v3_rows(spec.sources[0], files)

    def _api(self, spec: ReportSpec) -> ReportingV3:
        return ReportingV3(self._context.clients[spec.account], spec.sources[0].profile.profile_id)

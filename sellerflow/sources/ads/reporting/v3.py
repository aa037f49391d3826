"""Ad reports on Reporting v3, where a request covers one source."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import IO

from msgspec.structs import astuple

from sellerflow.amazon.ads import Unauthorized
from sellerflow.amazon.report_state import ReportState
from sellerflow.amazon.reporting_v3 import ReportingV3, oldest_kept_day
from sellerflow.amazon.tokens import TokenRefused
from sellerflow.core.backoff import Backoff
from sellerflow.core.days import Window
from sellerflow.errors import AuthRejected, Refused
from sellerflow.ingest.reports.requests import Request, store_request
from sellerflow.ingest.reports.runner import ReportApi
from sellerflow.sources.ads.eligibility import NotEligible, may_be_ineligible
from sellerflow.sources.ads.reporting.context import AdsContext
from sellerflow.sources.ads.reporting.load import refuse_if_empty_twice
from sellerflow.sources.ads.reporting.parse import read_rows, row_decoder
from sellerflow.sources.ads.reporting.specs import AdsSpec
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
    text = set(columns) - report.numbers
    decoder = row_decoder(columns, text, required={"date", report.keys[0], report.main_metric})
    batches = ((source.id, map(astuple, rows)) for file in files for rows in read_rows(file, decoder))
    return Rows(list(columns), batches)


def _describe_400_or_401(error: Exception) -> str | None:
    """The status and Amazon's reason. The error's own message is not used, since its advice is for other causes."""
    if isinstance(error, Unauthorized):
        return f"401 ({error.detail})"
    return f"400 ({error.detail})" if isinstance(error, Refused) and error.status == 400 else None


class AdsV3(ReportApi[AdsSource]):
    def __init__(self, context: AdsContext) -> None:
        self.context = context
        self._warehouse, self._clock = context.runtime.warehouse, context.runtime.clock
        # Amazon can throttle one product for hours while the others work, so each backs off alone.
        self._backoffs: dict[tuple[str, str], Backoff] = defaultdict(
            lambda: Backoff(self._clock, context.settings.poll_interval)
        )
        # An account's calls take turns. New requests join that line a few at a time, or polls would wait for them all.
        self._request_slots = {
            account: asyncio.Semaphore(context.settings.concurrent_requests) for account in context.clients
        }

    async def create(self, spec: AdsSpec, window: Window, deadline: datetime) -> Request | None:
        await refuse_if_empty_twice(self._warehouse, spec, self._clock.now())
        (source,) = spec.sources
        backoff = self._backoffs[source.profile.profile_id, source.product]
        try:
            return await backoff.call(lambda: self._send(spec, window), deadline)
        except (Refused, AuthRejected, Unauthorized) as error:
            # Amazon may keep fewer days than it documents. Its refusal then names the oldest, so ask again from there.
            if isinstance(error, Refused) and (oldest := oldest_kept_day(error)) and oldest > window.start:
                kept = amazon_today(source.profile, self._clock.now()) - oldest
                await record_retention(self._warehouse, source.id, kept.days)
                return await backoff.call(lambda: self._send(spec, Window(oldest, window.end)), deadline)
            answer = _describe_400_or_401(error)
            if answer and await may_be_ineligible(self.context.runtime, source):
                raise NotEligible(f"Amazon answered {answer}") from None
            if source.product == "SP" or source.coverage.covered or isinstance(error, TokenRefused):
                raise
            raise type(error)(
                f"{error}. If the seller cannot use {source.product} there (it needs Brand Registry), add "
                f'"{source.product}" or "{source.profile.marketplace}:{source.product}" to '
                f"accounts.{spec.account}.ads.skip"
            ) from None

    async def _send(self, spec: AdsSpec, window: Window) -> Request | None:
        (source,) = spec.sources
        kind = source.report.v3[source.product]
        columns = list(amazon_columns(source).values())
        async with self._request_slots[spec.account]:
            now = self._clock.now()
            if not (window := window & source.available(now)):
                return None
            id, earlier = await self._api(spec).create(
                window, source.product, kind.id, kind.group_by, columns
            )
        return await store_request(self._warehouse, spec, window, id, min(now, earlier or now))

    async def state(self, spec: AdsSpec, request: Request) -> ReportState | None:
        return await self._api(spec).state(request.report_id)

    async def cancel(self, spec: AdsSpec, request: Request) -> None:
        await self._api(spec).delete(request.report_id)

    def rows(self, spec: AdsSpec, files: Sequence[IO[bytes]]) -> Rows:
        return v3_rows(spec.sources[0], files)

    def _api(self, spec: AdsSpec) -> ReportingV3:
        return ReportingV3(self.context.clients[spec.account], spec.sources[0].profile.profile_id)

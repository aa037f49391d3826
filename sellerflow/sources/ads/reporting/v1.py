"""Ad reports on Reporting v1, where a request covers every country and product of an advertiser account."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import IO, Any

from msgspec.structs import astuple

from sellerflow.amazon.report_state import ReportState
from sellerflow.amazon.reporting_v1 import ReportingV1
from sellerflow.amazon.reporting_v3 import AD_PRODUCTS
from sellerflow.core.days import Window, plan_windows
from sellerflow.core.marketplaces import country_code
from sellerflow.errors import MalformedReport, Permanent, Refused
from sellerflow.ingest.pulls import log
from sellerflow.ingest.reports import requests
from sellerflow.ingest.reports.requests import Request, close_request
from sellerflow.ingest.reports.runner import ReportApi
from sellerflow.sources.ads.reporting.context import AdsContext
from sellerflow.sources.ads.reporting.load import refuse_if_empty_twice
from sellerflow.sources.ads.reporting.parse import read_rows, row_decoder
from sellerflow.sources.ads.reporting.specs import AdsSpec
from sellerflow.sources.ads.reporting.staging import Batch, Rows
from sellerflow.sources.ads.reporting.v1_queue import V1Queue
from sellerflow.sources.ads.reports import V1_COMPANIONS, V1_FIELDS, ReportType
from sellerflow.sources.ads.sources import AdsSource
from sellerflow.warehouse.connection import Session

_ROUTING = {
    "country": "campaign.country",
    "product": "adProduct.value",
    "entity": "advertiserAccount.entityId",
}
_PRODUCTS = {name: product for product, name in AD_PRODUCTS.items()}


def amazon_fields(report: ReportType) -> list[str]:
    companions = [V1_COMPANIONS[column] for column in report.columns if column in V1_COMPANIONS]
    return [*(V1_FIELDS[c] for c in report.columns), *companions, *_ROUTING.values(), "advertiserAccount.id"]


class SplitInHalves(Exception):
    """A report was too large, and requests for its two halves have been stored."""


class AdsV1(ReportApi[AdsSource]):
    def __init__(self, context: AdsContext) -> None:
        self.context = context
        self._warehouse, self._clock = context.runtime.warehouse, context.runtime.clock
        self._apis = {account: ReportingV1(client) for account, client in context.clients.items()}
        client_ids = {account: client.client_id for account, client in context.clients.items()}
        queues = {id: V1Queue(context, id, self._apis) for id in client_ids.values()}
        self.queues = {account: queues[id] for account, id in client_ids.items()}

    async def create(self, spec: AdsSpec, window: Window, deadline: datetime) -> Request:
        await refuse_if_empty_twice(self._warehouse, spec, self._clock.now())
        return await self._store_unsent(spec, window)

    async def _store_unsent(self, spec: AdsSpec, window: Window) -> Request:
        if not spec.sources[0].profile.advertiser:
            raise Refused("Amazon lists this profile under no advertiser account, which Reporting v1 needs")
        async with self._warehouse.transaction() as session:
            await session.lock(f"sellerflow v1 order {spec.source_ids}")
            stored = await requests.resume_request(session, spec, window)
            return stored or await requests.store_request(session, spec, window, None, self._clock.now())

    async def start(self, spec: AdsSpec, request: Request, deadline: datetime) -> Request | None:
        if not request.report_id:
            log.info("%s: waiting its turn, since Amazon runs one v1 report at a time", spec.name)
        queue = self.queues[spec.account]
        try:
            return await queue.wait_for_slot(spec, request, partial(self._send, spec), deadline)
        except Permanent:
            await close_request(self._warehouse, request, "failed", self._clock.now())
            raise

    async def _send(self, spec: AdsSpec, session: Session, request: Request) -> Request | None:
        now, advertiser = self._clock.now(), spec.sources[0].profile.advertiser
        # Days may have passed out of Amazon's retention while the request waited.
        if not (window := spec.within_retention(now) & request.window) or not advertiser:
            await close_request(session, request, "superseded", now)
            return None
        fields = amazon_fields(spec.sources[0].report)
        report_id = await self._apis[request.account].create(advertiser.id, window, fields)
        return await requests.record_sent(session, request, window.start, report_id, now)

    async def state(self, spec: AdsSpec, request: Request) -> ReportState | None:
        """Raises if the report is too large, or if Amazon withholds a field without which it must not be loaded."""
        state = await self._apis[request.account].state(request.report_id)
        if state and state.status == "too large":
            await close_request(self._warehouse, request, "too large", self._clock.now())
            if len(request.window) == 1:
                raise Refused(f"even one day of this report is too large for Amazon: {state.failure}")
            for half in plan_windows(request.window, (len(request.window) + 1) // 2):
                await self._store_unsent(spec, half)
            raise SplitInHalves("too large for Amazon, so backfill will ask for it in halves")
        report = spec.sources[0].report
        required = {*(V1_FIELDS[c] for c in ("date", *report.keys, *report.metrics)), *_ROUTING.values()}
        fixes = {
            "NO_PERMISSION": f"Check the rights of the login in accounts.{request.account}.ads",
            "DATE_LIMITED": "Lower ads.history_days",
        }
        for field, code in state.warnings if state else ():
            if field in required and code in fixes:
                await close_request(self._warehouse, request, "failed", self._clock.now())
                cause = f"Amazon withholds {field} from the report ({code}), so it was not loaded"
                raise Refused(f"{cause}. {fixes[code]}")
        return state

    async def cancel(self, spec: AdsSpec, request: Request) -> None:
        await self._apis[request.account].delete(request.report_id)

    def rows(self, spec: AdsSpec, files: Sequence[IO[bytes]]) -> Rows:
        return Rows(spec.sources[0].report.columns, _batches(spec, files))


def _batches(spec: AdsSpec, files: Sequence[IO[bytes]]) -> Iterator[Batch]:
    report = spec.sources[0].report
    fields = {column: V1_FIELDS[column] for column in report.columns} | _ROUTING
    decoder = row_decoder(fields, set(fields) - report.numbers, required={"date", report.main_metric})
    width = len(report.columns)
    for file in files:
        for rows in read_rows(file, decoder):
            rows_by_origin: dict[tuple[Any, ...], list[tuple[Any, ...]]] = defaultdict(list)
            for row in map(astuple, rows):
                rows_by_origin[row[width:]].append(row[:width])
            for origin, source_rows in rows_by_origin.items():
                if source := _source_of(spec.sources, *(str(value or "") for value in origin)):
                    yield source.id, source_rows


def _source_of(
    sources: Sequence[AdsSource], country: str, product_name: str, entity: str
) -> AdsSource | None:
    """The source that a row belongs to. None for DSP, and for countries and profiles that were not asked for."""
    product = _PRODUCTS.get(product_name.upper().replace(" ", "_"))
    if not product_name or (product and len(country) != 2):
        raise MalformedReport("a row of the downloaded report names no country code or no ad product")
    for source in sources:
        if (source.profile.marketplace, source.product) == (country_code(country), product):
            wanted = source.profile.advertiser.entity_id if source.profile.advertiser else None
            if wanted is not None and not (wanted and entity):
                raise MalformedReport(f"the report does not tell the advertising profiles in {country} apart")
            if wanted in (None, entity):
                return source
    return None

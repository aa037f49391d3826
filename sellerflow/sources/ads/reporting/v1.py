"""Orders in the terms of Reporting v1, where a request covers every country and product of an advertiser account."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import IO, Any

from msgspec.structs import astuple

from sellerflow.amazon.ads import ReportState
from sellerflow.amazon.reporting_v1 import ReportingV1
from sellerflow.amazon.reporting_v3 import AD_PRODUCTS
from sellerflow.core.days import Window
from sellerflow.core.marketplaces import country_code
from sellerflow.errors import MalformedReport, Permanent, Refused
from sellerflow.sources.ads.reporting import requests
from sellerflow.sources.ads.reporting.context import AdsContext
from sellerflow.sources.ads.reporting.parse import read_rows, row_decoder
from sellerflow.sources.ads.reporting.requests import ReportSpec, Request
from sellerflow.sources.ads.reporting.staging import Batch, Rows
from sellerflow.sources.ads.reporting.v1_queue import V1Queue
from sellerflow.sources.ads.reports import V1_COMPANIONS, V1_FIELDS, ReportType
from sellerflow.sources.ads.sources import AdsSource
from sellerflow.warehouse.connection import Session

MAX_DAYS = 120

_ROUTING = {
    "country": "campaign.country",
    "product": "adProduct.value",
    "entity": "advertiserAccount.entityId",
}
_PRODUCTS = {name: product for product, name in AD_PRODUCTS.items()}


def amazon_fields(report: ReportType) -> list[str]:
    companions = [V1_COMPANIONS[column] for column in report.columns if column in V1_COMPANIONS]
    return [*(V1_FIELDS[c] for c in report.columns), *companions, *_ROUTING.values(), "advertiserAccount.id"]


class AdsV1:
    def __init__(self, context: AdsContext) -> None:
        self._context = context
        self._clock = context.runtime.clock
        self._apis = {name: ReportingV1(client) for name, client in context.clients.items()}
        sharing: dict[str, dict[str, ReportingV1]] = defaultdict(dict)
        for name, api in self._apis.items():
            sharing[api.client.client_id][name] = api
        queues = {client_id: V1Queue(context, client_id, apis) for client_id, apis in sharing.items()}
        self._queues = {name: queues[api.client.client_id] for name, api in self._apis.items()}

    def join(self, spec: ReportSpec) -> None:
        self._queues[spec.account].add(spec)

    def leave(self, spec: ReportSpec) -> None:
        self._queues[spec.account].remove(spec)

    async def submit(self, spec: ReportSpec, window: Window, deadline: datetime) -> Request:
        if not spec.sources[0].profile.advertiser:
            raise Refused("Amazon lists this profile under no advertiser account, which Reporting v1 needs")
        async with self._context.runtime.warehouse.transaction() as session:
            await session.lock(f"sellerflow v1 order {spec.source_ids}")
            return await requests.resume_request(session, spec, window) or await requests.store_request(
                session, spec, window, None, self._clock.now()
            )

    async def wait_for_slot(self, spec: ReportSpec, request: Request, deadline: datetime) -> Request | None:
        try:
            return await self._queues[spec.account].wait_for_slot(
                spec, request, partial(self._start, spec), deadline
            )
        except Permanent:
            await requests.close_request(
                self._context.runtime.warehouse, request, "failed", self._clock.now()
            )
            raise

    async def _start(self, spec: ReportSpec, session: Session, request: Request) -> Request | None:
        now, advertiser = self._clock.now(), spec.sources[0].profile.advertiser
        # Retention has moved on while the request waited.
        if not (window := spec.within_retention(now) & request.window) or not advertiser:
            await requests.close_request(session, request, "superseded", now)
            return None
        report_id = await self._apis[request.account].create(
            advertiser.id, window, amazon_fields(spec.report)
        )
        return await requests.start_request(session, request, window, report_id, now)

    async def state(self, spec: ReportSpec, request: Request) -> ReportState | None:
        state = await self._apis[request.account].state(request.report_id)
        report = spec.report
        required = {*(V1_FIELDS[c] for c in ("date", *report.keys, *report.metrics)), *_ROUTING.values()}
        for field, code in state.warnings if state else ():
            if field in required and code in ("NO_PERMISSION", "DATE_LIMITED"):
                await requests.close_request(
                    self._context.runtime.warehouse, request, "failed", self._clock.now()
                )
                raise Refused(
                    f"Amazon withholds {field} from the report ({code}), so it was not loaded. "
                    + (
                        f"Check the rights of the login in accounts.{request.account}.ads"
                        if code == "NO_PERMISSION"
                        else "Lower ads.history_days"
                    )
                )
        return state

    async def delete(self, spec: ReportSpec, request: Request) -> None:
        await self._apis[request.account].delete(request.report_id)

    def rows(self, spec: ReportSpec, files: Sequence[IO[bytes]]) -> Rows:
        return Rows(spec.report.columns, _batches(spec, files))


def _batches(spec: ReportSpec, files: Sequence[IO[bytes]]) -> Iterator[Batch]:
    report = spec.report
    fields = {column: V1_FIELDS[column] for column in report.columns} | _ROUTING
    decoder = row_decoder(fields, set(fields) - set(report.metrics), required={"date", report.main_metric})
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
    """Whose row this is. None for DSP, and for countries and profiles that this order does not cover."""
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

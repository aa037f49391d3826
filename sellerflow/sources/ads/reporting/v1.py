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
from sellerflow.sources.ads.reporting.v1_queue import Line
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


class V1:
    def __init__(self, desk: AdsContext) -> None:
        self._desk = desk
        self._clock = desk.runtime.clock
        self._apis = {name: ReportingV1(client) for name, client in desk.clients.items()}
        sharing: dict[str, dict[str, ReportingV1]] = defaultdict(dict)
        for name, api in self._apis.items():
            sharing[api.client.client_id][name] = api
        lines = {client_id: Line(desk, client_id, apis) for client_id, apis in sharing.items()}
        self._lines = {name: lines[api.client.client_id] for name, api in self._apis.items()}

    def join(self, order: ReportSpec) -> None:
        self._lines[order.account].join(order)

    def leave(self, order: ReportSpec) -> None:
        self._lines[order.account].leave(order)

    async def submit(self, order: ReportSpec, window: Window, deadline: datetime) -> Request:
        if not order.sources[0].profile.advertiser:
            raise Refused("Amazon lists this profile under no advertiser account, which Reporting v1 needs")
        async with self._desk.runtime.warehouse.transaction() as session:
            await session.lock(f"sellerflow v1 order {order.source_ids}")
            return await requests.resume_request(session, order, window) or await requests.store_request(
                session, order, window, None, self._clock.now()
            )

    async def take_turn(self, order: ReportSpec, request: Request, deadline: datetime) -> Request | None:
        try:
            return await self._lines[order.account].take_turn(
                order, request, partial(self._start, order), deadline
            )
        except Permanent:
            await requests.close_request(self._desk.runtime.warehouse, request, "failed", self._clock.now())
            raise

    async def _start(self, order: ReportSpec, session: Session, request: Request) -> Request | None:
        now, advertiser = self._clock.now(), order.sources[0].profile.advertiser
        # Retention has moved on while the request waited.
        if not (window := order.within_retention(now) & request.window) or not advertiser:
            await requests.close_request(session, request, "superseded", now)
            return None
        report_id = await self._apis[request.account].create(
            advertiser.id, window, amazon_fields(order.report)
        )
        return await requests.start_request(session, request, window, report_id, now)

    async def state(self, order: ReportSpec, request: Request) -> ReportState | None:
        state = await self._apis[request.account].state(request.report_id)
        report = order.report
        vital = {*(V1_FIELDS[c] for c in ("date", *report.keys, *report.metrics)), *_ROUTING.values()}
        for field, code in state.warnings if state else ():
            if field in vital and code in ("NO_PERMISSION", "DATE_LIMITED"):
                await requests.close_request(
                    self._desk.runtime.warehouse, request, "failed", self._clock.now()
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

    async def delete(self, order: ReportSpec, request: Request) -> None:
        await self._apis[request.account].delete(request.report_id)

    def rows(self, order: ReportSpec, files: Sequence[IO[bytes]]) -> Rows:
        return Rows(order.report.columns, _batches(order, files))


def _batches(order: ReportSpec, files: Sequence[IO[bytes]]) -> Iterator[Batch]:
    report = order.report
    fields = {column: V1_FIELDS[column] for column in report.columns} | _ROUTING
    decoder = row_decoder(fields, set(fields) - set(report.metrics), required={"date", report.evidence})
    width = len(report.columns)
    for file in files:
        for rows in read_rows(file, decoder):
            places: dict[tuple[Any, ...], list[tuple[Any, ...]]] = defaultdict(list)
            for row in map(astuple, rows):
                places[row[width:]].append(row[:width])
            for place, its_rows in places.items():
                if source := _source_of(order.sources, *(str(value or "") for value in place)):
                    yield source.id, its_rows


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

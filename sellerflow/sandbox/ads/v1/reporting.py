"""Reporting v1: create a report, retrieve it, delete it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated
from uuid import UUID

import msgspec

from ...login import Credentials, Login
from ...storage import Storage
from ...wire import Answer, Operation, Request, Subject, json_answer, timestamp
from ...world import MARKETPLACES, World
from ..report import ReportV1
from ..state import Ads
from . import rows
from .accounts import Accounts, AdvertiserAccount
from .calls import V1_PATH, Body, Rejection, caller, error, numbered, parsed, throttled
from .fields import grain
from .order import ONE, Order, Query, check

_LINK_LIFE = timedelta(minutes=2)
_FAILURES = {
    "001": "The report failed because of an internal error. Please retry.",
    "002": "The report is too large. Ask for fewer days or fields.",
}


class _Named(Body):
    report_ids: Annotated[list[str], ONE]


class ReportingV1:
    def __init__(self, world: World, ads: Ads, login: Login, storage: Storage) -> None:
        self._world = world
        self._ads = ads
        self._login = login
        self._storage = storage
        self._accounts = Accounts(world, login, ads)
        # Both outlive a report: deleting one gives no quota back, and later calls still show its product.
        self._created: dict[str, list[datetime]] = defaultdict(list)
        self._subjects: dict[str, Subject] = {}

    def operations(self) -> list[Operation]:
        return self._accounts.operations() + [
            Operation(
                name, "POST", f"{V1_PATH}/{verb}/reports", self._subject, partial(self._answer, act), error
            )
            for name, verb, act in (
                ("create_report_v1", "create", self._create),
                ("get_report_v1", "retrieve", self._find),
                ("delete_report_v1", "delete", self._delete),
            )
        ]

    def _subject(self, request: Request) -> Subject:
        subject = self._accounts.subject(request)
        match request.json:
            case {"reportIds": [str(report_id)]}:
                return replace(self._subjects.get(report_id, subject), account=subject.account)
        try:
            order = parsed(request, Order)
            marketplaces = _marketplaces(self._granted(request, order.account_ids))
        except Rejection:
            return subject
        products = order.reports[0].query.products(self._ads.v1.filter_spelling)
        return Subject(subject.account, _only(marketplaces), _only(products))

    def _answer(self, act: Callable[[Request, Credentials], ReportV1], request: Request) -> Answer:
        credentials, options = caller(self._login, request), self._ads.v1
        envelope = options.optional(lists=["success", "error"])
        try:
            report = act(request, credentials)
        except Rejection as rejection:
            if not options.errors_in_envelope:
                raise
            envelope["error"] = [{"index": 0, "errors": [rejection.error]}]
        else:
            status = "PENDING" if act == self._create else report.status(self._world.now())
            envelope["success"] = [{"index": 0, "report": self._described(request, report, status)}]
        return json_answer(envelope, 207)

    def _granted(self, request: Request, ids: Sequence[str]) -> list[AdvertiserAccount]:
        visible = self._accounts.visible(request)
        if refused := [each for each in ids if each not in visible]:
            raise numbered(400026, f"not authorized to access accounts: ({', '.join(refused)})")
        return [visible[each] for each in ids]

    def _create(self, request: Request, credentials: Credentials) -> ReportV1:
        order, now = parsed(request, Order), self._world.now()
        accounts = self._granted(request, order.account_ids)
        marketplaces, query = _marketplaces(accounts), order.reports[0].query
        check(order, max(MARKETPLACES[code].day(now) for code in marketplaces))
        self._take_slot(credentials.client_id, now)
        products = query.products(self._ads.v1.filter_spelling)
        report = ReportV1(
            id=str(UUID(self._world.unique(32), version=4)),
            account=credentials.account,
            client_id=credentials.client_id,
            advertiser_accounts=order.account_ids,
            profile_id="",
            marketplace=_only(marketplaces) or "",
            marketplaces=marketplaces,
            product=_only(products) or "",
            products=products,
            report=grain(query.fields),
            start=order.dates.start_date,
            end=order.dates.end_date,
            created_at=now,
            name=None,
            configuration=msgspec.to_builtins(order.reports[0]),
        )
        self._ads.schedule(report)
        self._fill(report, query, accounts)
        self._ads.reports[report.id] = report
        subject = self._subjects[report.id] = Subject(report.account, _only(marketplaces), _only(products))
        for index in range(len(report.parts)):
            self._storage.put(_key(report, index), subject, partial(self._part, report.id, index))
        return report

    def _take_slot(self, client_id: str, now: datetime) -> None:
        running = sum(
            isinstance(each, ReportV1)
            and each.client_id == client_id
            and each.status(now) in ("PENDING", "PROCESSING")
            for each in list(self._ads.reports.values())
        )
        if running >= self._ads.v1.running_limit:
            raise throttled("Too many reports are running for this client")
        if sum(now - at < timedelta(days=1) for at in self._created[client_id]) >= self._ads.v1.daily_limit:
            raise throttled("This client has reached its daily number of reports")
        self._created[client_id].append(now)

    def _fill(self, report: ReportV1, query: Query, accounts: list[AdvertiserAccount]) -> None:
        ads, options = self._ads, self._ads.v1
        report.warnings = options.warn(report) if options.warn else {}
        redacted = [name for name, codes in report.warnings.items() if "NO_PERMISSION" in codes]
        table = rows.summed(query, rows.sources(ads, report, accounts, self._world.seed))
        table = rows.blanked(rows.split(table, options.split_every), redacted)
        if ads.edit_rows:
            table = ads.edit_rows(report, table)
        if options.row_limit is not None and len(table) > options.row_limit:
            report.fails = report.too_large = True
        if not report.fails:
            report.parts = rows.files(
                table, query.fields, report.configuration["format"], options.rows_per_part
            )

    def _part(self, report_id: str, index: int) -> bytes | None:
        report, edit = self._ads.reports.get(report_id), self._ads.edit_file
        if not isinstance(report, ReportV1):
            return None
        return edit(report, report.parts[index]) if edit else report.parts[index]

    def _find(self, request: Request, credentials: Credentials) -> ReportV1:
        report_id = parsed(request, _Named).report_ids[0]
        report = self._ads.reports.get(report_id)
        if (
            not isinstance(report, ReportV1)
            or report.client_id != credentials.client_id
            or not self._accounts.visible(request).keys() >= set(report.advertiser_accounts)
        ):
            raise numbered(404001, f"report {report_id} was not found")
        return report

    def _delete(self, request: Request, credentials: Credentials) -> ReportV1:
        report = self._find(request, credentials)
        del self._ads.reports[report.id]
        return report

    def _described(self, request: Request, report: ReportV1, status: str) -> dict[str, object]:
        ended_at = report.ready_at if status in ("COMPLETED", "FAILED") else None
        body = {
            **self._ads.v1.optional(
                lists=["completedReportParts", "warnings"],
                values=["completedDateTime", "failureCode", "failureReason"],
            ),
            **report.configuration,
            "reportId": report.id,
            "status": status,
            "creationDateTime": timestamp(report.created_at),
            "lastUpdatedDateTime": timestamp(ended_at or report.created_at),
        }
        if status == "FAILED":
            code = "002" if report.too_large else "001"
            body.update(failureCode=code, failureReason=_FAILURES[code])
        if status == "COMPLETED":
            body["completedDateTime"] = body["lastUpdatedDateTime"]
            if report.parts:
                body["completedReportParts"] = [
                    self._linked(request, report, index) for index in range(len(report.parts))
                ]
            if report.warnings:
                body["warnings"] = [
                    {"field": name, "warningCodes": codes} for name, codes in report.warnings.items()
                ]
        return body

    def _linked(self, request: Request, report: ReportV1, index: int) -> dict[str, object]:
        url, ends_at = self._storage.link(request, _key(report, index), _LINK_LIFE)
        size = len(report.parts[index])
        return {"url": url, "urlExpirationDateTime": timestamp(ends_at), "sizeInBytes": size}


def _marketplaces(accounts: list[AdvertiserAccount]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(profile.marketplace for each in accounts for profile in each.profiles))


def _only(values: Collection[str]) -> str | None:
    return next(iter(values)) if len(values) == 1 else None


def _key(report: ReportV1, index: int) -> str:
    ending = "csv" if report.configuration["format"].endswith("CSV") else "json.gz"
    return f"unified-report-storage/{report.id}/part-{index:05}.{ending}"
